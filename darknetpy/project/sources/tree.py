"""A source's files, and finding those that its annotations name from another machine."""

import math
import os
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from darknetpy.dataset import problems
from darknetpy.dataset.listing import IMAGE_FOLDERS
from darknetpy.errors import FileError, Place
from darknetpy.formats.image import SUFFIXES
from darknetpy.formats.paths import existing, surroundings, tidy
from darknetpy.formats.text import read_text
from darknetpy.project.sources.parts import part_by_folder, part_of_set
from darknetpy.project.sources.source import Findings

PROJECT_MARK = ".darknetpy-project"  # so that a project inside its source is not read as more of it
NEAR = 3  # folders down, where the search is outside the source and may be in a home folder
HALVES = (*IMAGE_FOLDERS, "annotations", "labels")  # folders whose other half is beside them


def is_image(path: str) -> bool:
    return path.lower().endswith(SUFFIXES)


def stem(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0]


def walk(root: str, depth: float = math.inf) -> list[str]:
    """The shallowest first. Hidden files are passed over, with the copies that macOS zips."""
    files, seen = [], set()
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


class Tree:
    def __init__(self, source: str, findings: Findings) -> None:
        if not os.path.exists(source):
            raise FileError(source, "there is no such file or folder. Check the name.")
        self.source, self.findings = os.path.normpath(source), findings
        self.is_file = not os.path.isdir(source)
        self.root = (os.path.dirname(self.source) or ".") if self.is_file else self.source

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
        return (file for file in self.ending(*endings) if re.search(pattern, self.text(file)))

    def text(self, file: str) -> str:
        try:
            return read_text(file, "annotation file")
        except FileError as error:
            self.findings.problems.add(problems.BAD_ANNOTATION, str(error))
            return ""

    @cached_property
    def around(self) -> list[str]:
        """Every file of the dataset, which starts a folder higher if the source is half of it."""
        is_half = os.path.basename(os.path.abspath(self.root)).lower() in HALVES
        above = surroundings(f"{self.root}/.")[1]
        if os.path.abspath(above) != os.sep and (
            is_half or not any(map(is_image, self._under_root))
        ):
            return list(
                {os.path.abspath(x): x for x in walk(above, NEAR) + self._under_root}.values()
            )
        return self._under_root

    @cached_property
    def images(self) -> dict[str, list[str]]:
        """By their stems, in lower case."""
        images: dict[str, list[str]] = {}
        for image in filter(is_image, self.around):
            images.setdefault(stem(image).lower(), []).append(image)
        return images

    def locate(self, written: str, named_in: str, folder_too: bool = False) -> str | None:
        """The longest end of a path that exists near the file that names it."""
        steps = tidy(written).split("/")
        bases = dict.fromkeys([*surroundings(named_in), self.root])
        for dropped in range(len(steps)):
            rest = "/".join(steps[dropped:])
            if dropped and rest.startswith("/"):
                continue
            for base in bases:
                path = os.path.normpath(os.path.join(base, rest))
                if found := path if folder_too and os.path.isdir(path) else existing(path):
                    return found
        return None

    def image_named(self, written: str, place: Place) -> str | None:
        """None if there is no one such image, which is then among the problems."""
        if found := self.locate(written, place.file):
            return found
        name = os.path.basename(tidy(written)).lower()
        alike = self.images.get(stem(name) if is_image(name) else name, [])
        named = [image for image in alike if os.path.basename(image).lower() == name]
        return self._nearest(named if is_image(name) else alike, written, place)

    def image_of(self, annotation: str, written: str) -> str | None:
        """The name inside a file goes stale when both are renamed, so its own name comes first."""
        beside = os.path.splitext(annotation)[0] + os.path.splitext(written)[1]
        if is_image(beside) and os.path.isfile(beside):
            return beside
        if alike := self.images.get(stem(annotation).lower()):
            return self._nearest(alike, written or stem(annotation), Place(annotation))
        return self.image_named(written or stem(annotation), Place(annotation))

    def _nearest(self, images: list[str], written: str, place: Place) -> str | None:
        if len(images) == 1:
            return images[0]
        named, folders = Path(tidy(written)), Path(place.file).parent.parts
        part = part_of_set(place.file, self.root)

        def likeness(image: str) -> tuple[int, ...]:
            path = Path(image)
            return (
                path.parent.parts == folders,
                len(set(path.parent.parts) & {*folders, *named.parent.parts}),
                part_by_folder(image, self.root) == part,
                path.parent.name.lower() in IMAGE_FOLDERS,  # rather than its segmentation mask
                path.name == named.name,
            )

        ranked = sorted(images, key=likeness, reverse=True)
        if not ranked:
            self.findings.problems.add(problems.LOST_IMAGE, written, place)
        elif likeness(ranked[0]) == likeness(ranked[1]):
            text = f"{written} could be {ranked[0]} or {ranked[1]}"
            self.findings.problems.add(problems.LOST_IMAGE, text, place)
        else:
            return ranked[0]
        return None
