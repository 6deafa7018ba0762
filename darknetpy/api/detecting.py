"""A run of `detect`: a detector over its sources, into every file that is asked for."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path

import numpy as np

from darknetpy import progress
from darknetpy.api.detector import Detector, class_numbers
from darknetpy.drawing.captions import class_captions
from darknetpy.errors import FileError, UsageError
from darknetpy.formats import outputs
from darknetpy.formats.image import Image
from darknetpy.formats.media import is_video
from darknetpy.formats.names import match_classes
from darknetpy.formats.video import VIDEO, codec_for
from darknetpy.inference.counting import Line, Zone
from darknetpy.inference.darknet_output import HIDDEN, json_frame, json_frames, shown
from darknetpy.inference.picture import draw
from darknetpy.inference.results import COLUMNS, Detections
from darknetpy.inference.sources import is_folder, is_moving
from darknetpy.inference.writers import tables
from darknetpy.inference.writers.crossings import Crossings
from darknetpy.inference.writers.labels import LabelFiles
from darknetpy.inference.writers.pictures import DRAWN, PictureFiles, drawn_video

OTHER_TABLES = (".xlsx", ".xls", ".ods", ".tsv", ".parquet")

Writer = Callable[[Detections], None]


@dataclass(frozen=True)
class DetectOptions:
    """Each field is the flag that has its name."""

    out: str | None = None
    json_file_output: str | None = None
    counts: str | None = None
    crops: str | None = None
    pictures: str | None = None
    prefix: str | None = None
    out_filename: str | None = None
    dontdraw_bbox: bool = False
    save_labels: bool = False
    overwrite: bool = False
    classes: Sequence[str] | None = None
    track: bool = False
    line: Sequence[Line] = ()
    zone: Sequence[Zone] = ()
    skip_bad: bool = False

    @property
    def csv(self) -> str | None:
        return self.out if self.out and self.out.lower().endswith(".csv") else None

    @property
    def gives_answers(self) -> bool:
        """Whether it asks for more than Darknet's lines and pictures."""
        return any((self.csv, self.counts, self.crops, self.line, self.zone, self.out_filename))

    def prepare(self, sources: Sequence[str | int], inputs: Callable[[], Iterator[str]]) -> None:
        """Raises if some file must not be written. Call it before the work."""
        if self.overwrite and not self.save_labels:
            raise UsageError("-overwrite goes with -save_labels.")
        if self.out and (self.out.lower().endswith(OTHER_TABLES) or is_video(self.out)):
            raise UsageError("-out writes .csv or .json. For a video, use -out_filename.")
        if self.counts and Path(self.counts).suffix.lower() not in (".csv", ""):
            raise UsageError("-counts writes a table. Give it a name that ends in .csv.")
        if self.out_filename and sum(map(is_moving, sources)) > 1:
            raise UsageError(
                "-out_filename saves one video, but there are several. Run each alone."
            )
        files = [
            (self.out, outputs.ROWS if self.csv else outputs.DETECTIONS),
            (self.json_file_output, outputs.DETECTIONS),
            (self.counts, outputs.COUNTS),
            (self.out_filename, VIDEO),
            (self.prefix and _frame_name(self.prefix, 1), outputs.PICTURE),
        ]
        paths = [os.path.realpath(name) for name, _ in files if name]
        for name, kind in files:
            if name and paths.count(os.path.realpath(name)) > 1:
                raise FileError(name, "two flags would write this file. Give each its own.")
            if name:
                outputs.prepare_output(name, kind, chain(map(str, sources), inputs()))
        if self.out_filename:
            codec_for(self.out_filename)
        if self.crops and os.listdir(outputs.make_folder(self.crops)):
            progress.notice(f"{self.crops} is not empty, and its earlier crops stay among the new.")
        if self.pictures:
            outputs.make_folder(self.pictures)


class DetectionRun(ExitStack):
    """Leaving it closes its files, which are whole however the run ended."""

    def __init__(
        self,
        detector: Detector,
        options: DetectOptions,
        sources: Sequence[str | int] = (),
        named_files: Sequence[str] = (),
    ) -> None:
        """`sources` are those that are known so far. No label may replace one of `named_files`."""
        super().__init__()
        self.detector = detector
        self.options = options
        self.images = 0  # and frames
        self.objects: Counter[str] = Counter()
        self.pictures = self.enter_context(closing(PictureFiles()))
        self.crossings: Crossings | None = None
        self._has_video = any(map(is_moving, sources))
        self._tracks = bool(options.track or options.line or (options.zone and self._has_video))
        self._classes = options.classes
        whole = ",".join(map(str, options.classes or ()))
        if "," in whole and match_classes(detector.names, [whole]) != [None]:
            self._classes = [whole]  # one name, which has a comma
        labels = class_numbers(detector.names, self._classes or range(len(detector.names)))
        names = (detector.names[label] for label in labels)
        self._names = list(dict.fromkeys(x for x in names if not x.startswith(HIDDEN)))
        files = (x for folder in filter(is_folder, sources) for x in Path(str(folder)).rglob("*"))
        self._is_ascii = all(str(text).isascii() for text in chain(self._names, sources, files))
        self._drawn: tuple[Detections, Image] | None = None
        self._writers = [*self._tables(), *self._files(named_files)]

    def results(
        self, sources: Sequence[str | int], should_stop: Callable[[], bool] = lambda: False
    ) -> Iterator[Detections]:
        """Each image's or frame's, once they are written."""
        options = self.options
        self.pictures.inputs = {os.path.realpath(x) for x in sources if isinstance(x, str)}
        results = self.detector.stream(
            sources,
            classes=self._classes,
            track=self._tracks,
            skip_bad=options.skip_bad,
            should_stop=should_stop,
        )
        with closing(results):
            for found in results:
                self.images += 1
                self.objects.update(_visible(found).names)
                for write in self._writers:
                    write(found)
                yield found
                if should_stop():
                    return

    def picture(self, found: Detections) -> Image:
        """In RGB, with the boxes, lines and zones."""
        if self.options.dontdraw_bbox:
            return found.image
        if self._drawn is None or self._drawn[0] is not found:
            self._drawn = found, draw(shown(found), found.image, self._captions)
            if self.crossings:
                self.crossings.draw(self._drawn[1])
        return self._drawn[1]

    @cached_property
    def _captions(self) -> list[str]:
        return class_captions(self.detector.names)

    def _tables(self) -> Iterator[Writer]:
        options = self.options
        if options.csv:
            add_rows = self._table(options.csv, COLUMNS)
            yield lambda found: add_rows(list(row.values()) for row in _visible(found).rows())
        if options.line or options.zone:
            add = self._table(options.counts, tables.CROSSING_COLUMNS)
            crossings = Crossings(options.line, options.zone, self._names, add)
            self.crossings = self.enter_context(closing(crossings))
            yield lambda found: crossings(_visible(found))
        elif options.counts:
            add_counts = self._table(options.counts, tables.COUNT_COLUMNS)
            yield lambda found: add_counts(tables.count_rows(_visible(found), self._names))

    def _table(self, path: str | None, columns: tables.Row) -> tables.AddRows:
        if path is None:
            return lambda rows: None
        return self.enter_context(tables.table(Path(path), columns, self._is_ascii))

    def _files(self, named_files: Sequence[str]) -> Iterator[Writer]:
        options = self.options
        if options.out and not options.csv:
            add = self.enter_context(json_frames(Path(options.out)))
            yield lambda x: add(json_frame(shown(x), x.frame or self.images, x.source))
        if options.json_file_output:
            add_frame = self.enter_context(json_frames(Path(options.json_file_output)))
            yield lambda found: add_frame(json_frame(shown(found), found.frame or self.images))
        if options.save_labels:
            yield self.enter_context(closing(LabelFiles(options.overwrite, named_files)))
        if crops := options.crops:
            yield lambda found: self.pictures.write_crops(Path(crops), _visible(found))
        if folder := options.pictures:
            yield lambda x: self._save(Path(folder, self.pictures.stem(x) + DRAWN), x)
        if prefix := options.prefix:
            yield lambda x: self._save(Path(_frame_name(prefix, x.frame or self.images)), x)
        if options.out_filename:
            add_picture = self.enter_context(drawn_video(options.out_filename))

            def add_to_video(found: Detections) -> None:
                if found.video or not self._has_video:
                    add_picture(found, self.picture(found))

            yield add_to_video

    def _save(self, path: Path, found: Detections) -> None:
        self.pictures.write(path, self.picture(found))


def _frame_name(prefix: str, number: int) -> str:
    return f"{prefix}_{number:08}.jpg"


def _visible(found: Detections) -> Detections:
    """Without the classes that Darknet hides, and the boxes that lie in a letter box's padding."""
    is_inside = ((found.boxes[:, 2:] > 0) & (found.boxes[:, :2] < found.size)).all(axis=1)
    is_kept = is_inside & np.array([not name.startswith(HIDDEN) for name in found.names], bool)
    return found if is_kept.all() else found[is_kept]
