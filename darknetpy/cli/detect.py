"""darknetpy detector test, and darknetpy detect"""

import os
import sys
import time
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from pathlib import Path

from darknetpy import progress
from darknetpy.api.detector import Detector
from darknetpy.api.inputs import ModelFacts, read_names
from darknetpy.cli import images as sources
from darknetpy.cli.compute import open_detector
from darknetpy.cli.inputs import class_names, output_file, peek_model, read_data
from darknetpy.cli.window import Window, why_no_window
from darknetpy.dataset.files import named_by
from darknetpy.dataset.listing import label_of, label_places
from darknetpy.drawing.captions import class_captions
from darknetpy.errors import FileError, UsageError
from darknetpy.formats import outputs
from darknetpy.formats.atomic import write_atomically
from darknetpy.formats.image import Image, ImageReader, write_image
from darknetpy.formats.paths import surroundings
from darknetpy.inference import results
from darknetpy.inference.picture import draw
from darknetpy.inference.prefetch import prefetch

PICTURE = Path("predictions.jpg")
COCO_NAMES = "data/coco.names"
BATCH = 8


def run(values: Namespace) -> None:
    if values.overwrite and not values.save_labels:
        raise UsageError("-overwrite goes with -save_labels.")
    if "data" in values:
        data, model = read_data(values), peek_model(values)
        names, folders = class_names(data, model), [data.base.folder, *surroundings(data.path)]
        named_files = list(named_by(data))
    else:
        model = peek_model(values)
        names, folders = _names_without_data(values.names, model), []
        named_files = [values.names or COCO_NAMES]
    finder = sources.Finder(folders, filter(None, (str(PICTURE), values.pictures)))
    piped = None if values.image else sources.redirected_file()
    paths = finder.listed(piped) if piped else finder.images(values.image)
    if values.out:
        output_file(values, values.out, outputs.DETECTIONS)

    with results.json_frames(values.out) as add_frame:
        reader = ImageReader(model.framing.channels, model.framing.pixel_range, progress.warn)
        reader.is_strict = True
        detector = open_detector(values, names)
        inputs = [*named_files, *finder.lists]
        session = _Session(values, detector, model.thresh, reader, add_frame, inputs)
        try:
            if values.image:
                session.detect(paths)
            elif piped:
                session.detect(paths, sources.PROMPT)
                progress.say(sources.PROMPT)
            else:
                _converse(session, finder)
        finally:
            session.finish()
    if session.shown is None:
        progress.warn("no image was read. Name some, or give their paths on standard input.")
    elif not values.dont_show and progress.on_terminal() and not why_no_window():
        with closing(Window("predictions")) as window:
            window.show(session.shown[..., ::-1])
            window.wait_for_key()


def _names_without_data(given: str | None, model: ModelFacts) -> list[str]:
    if given or model.names[0] != "0":  # an export has names of its own
        return read_names(given, model)
    try:
        return read_names(COCO_NAMES, model)
    except FileError:
        progress.notice(
            f"there is no {COCO_NAMES} with {len(model.names)} names, so each class is "
            "shown by its number. Add -names FILE for their names."
        )
        return read_names(None, model)


def _converse(session: "_Session", finder: sources.Finder) -> None:
    """Whoever writes a path may wait for its answer, and for its picture, before the next."""
    for line in sources.asked_lines():
        try:
            session.detect(finder.images([line]))
        except FileError as error:
            if not sys.stdin.isatty():
                raise
            progress.error(str(error))  # a slip of the finger should not cost the loaded network
        session.draw_last()


class _Session:
    def __init__(
        self,
        values: Namespace,
        detector: Detector,
        thresh: float,
        reader: ImageReader,
        add_frame: Callable[[str], None],
        named_files: Iterable[str],
    ) -> None:
        self.values = values
        self.detector = detector
        self.thresh = thresh
        self.reader = reader
        self.captions = class_captions(detector.names)
        self.add_frame, self.count = add_frame, 0
        self.folder = outputs.make_folder(values.pictures) if values.pictures else None
        self.undrawn: tuple[results.Detections, Image] | None = None
        self.pictures: set[str] = set()
        self.named_files = set(map(os.path.realpath, named_files))
        self.labelled: set[str] = set()
        self.kept: list[str] = []
        self.inputs: set[str] = set()  # the real paths of the images in hand
        self.spared: list[Path] = []  # pictures that were not drawn, being among those
        self.shown: Image | None = None

    def detect(self, paths: list[str], prompt: str = "") -> None:
        self.inputs = set(map(os.path.realpath, paths))
        for batch in self._read(paths):
            start = time.perf_counter()
            found = self.detector([image for _, image in batch])
            taken = 1000 * (time.perf_counter() - start) / max(len(batch), 1)
            for (path, image), objects in zip(batch, found, strict=True):
                progress.say(f"{prompt}{path}: Predicted in {taken:f} milli-seconds.")
                self._report(path, image, objects)

    def draw_last(self) -> None:
        last, self.undrawn = self.undrawn, None
        if last:
            self.shown = draw(*last, self.captions)
            self._write_picture(PICTURE, self.shown)

    def finish(self) -> None:
        if self.values.save_labels:
            progress.notice(
                f"wrote {len(self.labelled)} label file{'s' * (len(self.labelled) != 1)}."
            )
        if self.kept:
            progress.warn(
                f"{len(self.kept)} of the images had a label file, such as {self.kept[0]}, which "
                "stays as it was. Add -overwrite to replace such files."
            )
        self.draw_last()
        if self.spared:
            progress.warn(
                f"{self.spared[0]} is one of the images, so no picture is drawn over it, nor over "
                "any other. Leave it out, or add -pictures with a new folder."
            )

    def _write_picture(self, path: Path, picture: Image) -> None:
        if os.path.realpath(path) in self.inputs:
            self.spared.append(path)
        else:
            write_image(outputs.prepare_output(path, outputs.PICTURE), picture)

    def _read(self, paths: list[str]) -> Iterator[list[tuple[str, Image]]]:
        """In batches. A bad image ends the command, after the results of those before it."""

        def load(path: str) -> tuple[str, Image]:
            return path, self.reader.read(path)

        for loaded in prefetch(load, paths, BATCH, self.values.threads or BATCH):
            batch = []
            for item in loaded:
                if not isinstance(item, FileError):
                    batch.append(item)
                elif self.values.skip_bad:
                    progress.warn(f"{item} It is left out, because of -skip_bad.")
                else:
                    yield batch
                    raise item
            yield batch

    def _report(self, path: str, image: Image, objects: results.Detections) -> None:
        found, (name, score) = results.shown(objects), objects.highest
        if len(found):
            progress.say("\n".join(results.text_lines(found, self.values.ext_output)))
        elif not len(objects):
            outvoted = ", before box voting" if score > self.thresh else ""
            progress.aside(
                f"No detections above -thresh {self.thresh:g} in {path}. "
                f"The highest score is {score:.3g}, for {name}{outvoted}."
            )
        self.count, self.undrawn = self.count + 1, (found, image)
        self.add_frame(results.json_frame(found, self.count, path))
        if self.values.save_labels:
            self._save_labels(path, objects)
        if self.folder:
            stem = Path(path).stem
            stem += f"_{self.count}" * (stem in self.pictures)
            self.pictures.add(stem)
            picture = draw(found, image, self.captions)
            self._write_picture(self.folder / f"{stem}{sources.DRAWN}", picture)

    def _save_labels(self, image: str, found: results.Detections) -> None:
        """Where training looks for them: under labels/ if there is such a folder, else beside."""
        path, twin = label_of(image), label_places(image)[-1]
        if not os.path.lexists(path):
            path = twin if os.path.isdir(os.path.dirname(twin) or ".") else path
        elif not self.values.overwrite:
            self.kept += [path] * (path not in self.labelled)
            return
        elif os.path.realpath(path) in self.named_files:
            raise FileError(path, f"this is one of the command's inputs. Rename it or {image}.")
        write_atomically(Path(path), results.label_text(found).encode())
        self.labelled.add(path)
