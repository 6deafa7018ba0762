"""A source's files, and finding those that its annotations name from another machine."""

import math
import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from darknetpy.dataset import problems
from darknetpy.dataset.listing import IMAGE_FOLDERS
from darknetpy.errors import FileError, Place
from darknetpy.formats.datafile import PROJECT_MARK
from darknetpy.formats.media import is_decodable, is_image
from darknetpy.formats.paths import SAMPLE, existing, surroundings, tidy
from darknetpy.formats.text import read_text
from darknetpy.importers.parts import part_by_folder, part_named, part_of_set, words_of
from darknetpy.importers.source import (
    TEST,
    TRAIN,
    VALID,
    Findings,
    ImportOptions,
)

NEAR = 3  # folders down, where the search is outside the source and may be in a home folder
SAMPLE_BYTES = 1 << 20
# The words in the names of a dataset's two halves.
LABEL_WORDS = re.compile(r"ann(o|ot|otation)?s?|labels?|(xml|json|txt|csv|output|split)s?")
IMAGE_WORDS = re.compile(r"(jpeg)?images?|(img|jpe?g|png|photo|pic|picture|frame)s?")


def is_mask(image: str) -> bool:
    """VOC's segmentation masks have their photos' names."""
    return bool(re.search(r"(^|/)Segmentation(Class|Object)\w*/", image))


def stem(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0]


def without_upload_prefix(name: str) -> str:
    """Label Studio puts eight hex digits before the name of each file that it is given."""
    return re.sub(r"^[0-9a-f]{8}(-|__)(?=.)", "", name)


def _as_uploaded(name: str) -> str:
    """What Label Studio's web framework leaves of a name."""
    return re.sub(r"[^-\w.]", "", name.strip().replace(" ", "_"))


def sample_of(file: str) -> str:
    """The ASCII in a file's start and end, which tells its format at any size or encoding."""
    with suppress(OSError):
        if os.path.isfile(file):
            with open(file, "rb") as opened:
                content = opened.read(SAMPLE_BYTES)
                opened.seek(max(len(content), os.path.getsize(file) - SAMPLE_BYTES))
                content += opened.read(SAMPLE_BYTES)
            return content.replace(b"\0", b"").decode("ascii", "ignore")
    return ""


def walk(root: str, depth: float = math.inf) -> list[str]:
    """The shallowest first. Hidden files are passed over, with the copies that macOS zips."""
    files = []
    seen = set()
    for folder, folders, names in os.walk(root, followlinks=True):
        real = os.path.realpath(folder)
        if real in seen or (PROJECT_MARK in names and folder != root):
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        if len(Path(folder).relative_to(root).parts) >= depth:
            folders.clear()
        files += [os.path.normpath(f"{folder}/{name}") for name in names if name[0] != "."]
    return sorted(files, key=lambda file: (file.count(os.sep), file))


def is_within(path: str, folder: str) -> bool:
    inner, outer = (os.path.normcase(os.path.abspath(x)) for x in (path, folder))
    return os.path.join(inner, "").startswith(os.path.join(outer, ""))


def _key(name: str) -> str:
    """macOS stores an accent apart from its letter, and Windows ignores letter case."""
    return unicodedata.normalize("NFC", name).lower()


class Tree:
    """A file outside the dataset is found only by a whole path, never by a shortened one."""

    def __init__(self, source: str, options: ImportOptions, findings: Findings) -> None:
        if not os.path.exists(source):
            raise FileError(source, "there is no such file or folder. Check the name.")
        self.source = os.path.normpath(source)
        self.options = options
        self.findings = findings
        self.is_file = not os.path.isdir(source)
        self.root = (os.path.dirname(self.source) or ".") if self.is_file else self.source
        # What an archive's files name must be in the archive.
        self._is_sealed = is_within(self.source, str(options.store.folder))
        self._above = os.path.normpath(f"{self.root}/..")
        self._outer_starts: set[str] = set()

    def of_folder(self, folder: str) -> "Tree":
        return Tree(folder, self.options, self.findings)

    @cached_property
    def _under_root(self) -> list[str]:
        return walk(self.root, NEAR if self.is_file else math.inf)

    @property
    def files(self) -> list[str]:
        """Those that may be read as annotations."""
        return [self.source] if self.is_file else self._under_root

    def ending(self, *endings: str) -> list[str]:
        return [file for file in self.files if file.lower().endswith(endings)]

    def matching(self, pattern: str, *endings: str) -> Iterator[str]:
        """By their text, so that a file which is cut off is still found, and then reported."""
        return (file for file in self.ending(*endings) if re.search(pattern, sample_of(file)))

    def text(self, file: str) -> str | None:
        """For a file of one image, whose loss -skip_bad can excuse."""
        try:
            return read_text(file, "annotation file")
        except FileError as error:
            self.findings.problems.add(problems.BAD_ANNOTATION, str(error))
            return None

    @cached_property
    def _can_look_above(self) -> bool:
        return not self._is_sealed and os.path.abspath(self._above) != os.sep

    @cached_property
    def _lacks_images(self) -> bool:
        return self._can_look_above and not any(map(is_image, self._under_root))

    @cached_property
    def top(self) -> str:
        """The dataset's folder, which is one higher if the source is its labels without images."""
        words = words_of(os.path.basename(os.path.abspath(self.root)))
        is_half = self._lacks_images and any(map(LABEL_WORDS.fullmatch, words))
        return self._above if is_half else self.root

    @cached_property
    def around(self) -> list[str]:
        """Every file that may be part of the dataset."""
        outer = []
        if self.top != self.root:
            outer = walk(self.top, NEAR)
        elif self._lacks_images:
            outer = walk(self._above, 0)
            for name in sorted(next(os.walk(self._above), ("", [], []))[1]):
                if part_named(name) or any(map(IMAGE_WORDS.fullmatch, words_of(name))):
                    outer += walk(os.path.join(self._above, name), NEAR - 1)
        elif self._can_look_above:
            name = os.path.basename(os.path.abspath(self.root)).lower()
            if name in (*IMAGE_FOLDERS, "annotations", "labels"):  # the names file may be above
                outer = [file for file in walk(self._above, 0) if not is_image(file)]
        return list({os.path.abspath(x): x for x in outer + self._under_root}.values())

    @cached_property
    def _images(self) -> dict[str, list[str]]:
        images: dict[str, list[str]] = {}
        for image in filter(is_image, self.around):
            if not is_mask(image):
                images.setdefault(_key(stem(image)), []).append(image)
        return images

    def images_called(self, name: str) -> list[str]:
        """By a name without its ending."""
        key = _key(name)
        if key in self._images or (bare := without_upload_prefix(key)) == key:
            return self._images.get(key, [])
        return self._images.get(bare) or self._uploads.get(_as_uploaded(unquote(bare)), [])

    @cached_property
    def _uploads(self) -> dict[str, list[str]]:
        uploads: dict[str, list[str]] = {}
        for key, images in self._images.items():
            uploads.setdefault(_as_uploaded(key), []).extend(images)
        return uploads

    def pass_over(self, name: str) -> None:
        """For the image of an annotation that is reported, so that it is not counted again."""
        self.findings.meet(*self.images_called(stem(name)))

    def allow_start(self, paths: Sequence[str], named_in: str, part: str | None) -> None:
        """Darknet's paths start where it is run, which is often above the files that hold them.

        Such a start is believed if it finds most of the training paths, and the dataset has none.
        """
        sample = [tidy(path) for path in paths[:: max(len(paths) // SAMPLE, 1)]]
        if self._is_sealed or (part in (VALID, TEST) and named_in != self.source):
            return
        if any(self.locate(x, named_in, folder_too=True) or self._alike(x) for x in sample):
            return
        for start in surroundings(named_in)[1:]:
            found = sum("/" in x and os.path.exists(os.path.join(start, x)) for x in sample)
            if 2 * found > len(sample):
                self._outer_starts.add(os.path.abspath(start))
                return

    def locate(self, written: str, named_in: str, folder_too: bool = False) -> str | None:
        """A path as it is written, or else its longest end that exists in the dataset."""
        steps = os.path.normpath(tidy(written)).split(os.sep)
        own = os.path.normpath(os.path.dirname(named_in))
        starts = dict.fromkeys([*surroundings(named_in), self.root])
        for dropped in range(len(steps)):
            # Without its part's name, valid/images would be taken for all the images.
            if dropped == len(steps) - 1 > 0 and part_named(steps[-2]) not in (None, TRAIN):
                break
            for start in starts:
                path = os.path.normpath(os.path.join(start, "/".join(steps[dropped:])))
                found = path if folder_too and os.path.isdir(path) else existing(path)
                if not found:
                    continue
                is_stated = (
                    start in (own, self.root) or os.path.abspath(start) in self._outer_starts
                )
                if is_within(found, self.top) or (is_stated and not (dropped or self._is_sealed)):
                    return found
        return None

    def image_named(self, written: str, place: Place) -> str | None:
        """None if there is no one such image, which is then among the problems."""
        if found := self.locate(written, place.file):
            self.findings.meet(found)
            return found
        return self._nearest(self._alike(written), written, place)

    def image_of(self, annotation: str, written: str) -> str | None:
        """The name inside a file goes stale when both are renamed, so its own name comes first."""
        beside = os.path.splitext(annotation)[0] + os.path.splitext(written)[1]
        if is_image(beside) and os.path.isfile(beside):
            self.findings.meet(beside)
            return beside
        if alike := self.images_called(stem(annotation)):
            return self._nearest(alike, written or stem(annotation), Place(annotation))
        return self.image_named(written or stem(annotation), Place(annotation))

    def _alike(self, written: str) -> list[str]:
        """By the file's name alone. Web tools write it as in an address: my%20cat.jpg."""
        for path in written, unquote(written.partition("?d=")[2] or written.partition("?")[0]):
            name = _key(os.path.basename(tidy(path)))
            alike = self.images_called(stem(name) if is_image(name) else name)
            if is_image(name):
                alike = [x for x in alike if x.lower().endswith(os.path.splitext(name)[1])]
            if alike:
                return alike
        return []

    def _nearest(self, images: list[str], written: str, place: Place) -> str | None:
        named = Path(tidy(written))
        folders = Path(place.file).parent.parts

        def rank(image: str) -> tuple[int, ...]:
            path = Path(image)
            return (
                path.parent.parts == folders,
                len(set(path.parent.parts) & {*folders, *named.parent.parts}),
                part_by_folder(image, self.root) == part_of_set(place.file, self.root),
                path.parent.name.lower() in IMAGE_FOLDERS,  # rather than a mask or a preview
                is_decodable(image),  # rather than the original that it was converted from
                path.name == named.name,
            )

        ranked = sorted(images, key=rank, reverse=True) if len(images) > 1 else images
        if not ranked:
            self.findings.problems.add(problems.LOST_IMAGE, written, place)
        elif len(ranked) > 1 and rank(ranked[0]) == rank(ranked[1]):
            text = f"{written} could be {ranked[0]} or {ranked[1]}"
            self.findings.problems.add(problems.LOST_IMAGE, text, place)
            self.findings.meet(*ranked[:2])
        else:
            self.findings.meet(ranked[0])
            return ranked[0]
        return None
