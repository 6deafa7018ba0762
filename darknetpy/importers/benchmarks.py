"""The text files of public benchmarks: one for each image, as Darknet's are, but in pixels."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from darknetpy.dataset import problems
from darknetpy.dataset.listing import label_of
from darknetpy.errors import Place
from darknetpy.formats.text import numbered_lines
from darknetpy.importers.parts import part_by_folder, part_in
from darknetpy.importers.source import (
    DIFFICULT,
    IGNORED,
    Box,
    Item,
    Names,
    SourceDataset,
    bounds,
    class_name,
    numbers,
)
from darknetpy.importers.tree import Tree, sample_of, stem

NUMBER = r"-?\d+(?:\.\d*)?(?:e[-+]?\d+)?"
DOTA_HEADER = re.compile(r"(imagesource|gsd):")
# Numbered from 1. Category 0 is an ignored region, and 11 is any other object.
VISDRONE_CLASSES = (
    *("pedestrian", "people", "bicycle", "car", "van", "truck", "tricycle", "awning-tricycle"),
    *("bus", "motor"),
)


@dataclass(frozen=True)
class RowFormat:
    flag: str
    kind: str
    row: str  # a pattern
    box: Callable[[re.Match[str], Place], Box]
    classes: tuple[str, ...] = ()
    folder: str | None = None  # its files' folder, where a row alone would not tell

    def find(self, tree: Tree) -> Iterator[str]:
        """The first row in a folder speaks for it. Darknet's labels, where there are any, lead."""
        folders: dict[str, list[str]] = {}
        for file in tree.ending(".txt"):
            images = tree.images_called(stem(file))
            if images and not any(_has_other_labels(image, file) for image in images):
                folders.setdefault(os.path.dirname(file), []).append(file)
        for folder, files in folders.items():
            first = next((line for file in files for _, line in _rows(sample_of(file))), "")
            is_placed = self.folder in (None, os.path.basename(os.path.abspath(folder)))
            if is_placed and re.fullmatch(self.row, first):
                yield from files

    def read(self, files: list[str], tree: Tree) -> SourceDataset:
        items = []
        for file in files:
            tree.findings.meet(file)
            image = tree.image_of(file, "")
            if image and (boxes := self._boxes(file, tree)) is not None:
                top = os.path.relpath(file, tree.root).split(os.sep)[0]  # VisDrone2019-DET-val
                part = part_by_folder(file, tree.root) or part_in(top.replace("-dev", ""))
                items.append(Item(image, Place(file), part, boxes))
        names = Names(list(self.classes), self.kind) if self.classes else None
        return SourceDataset(self.kind, items, names)

    def _boxes(self, file: str, tree: Tree) -> list[Box] | None:
        if (text := tree.text(file)) is None:
            return None
        boxes = []
        for number, line in _rows(text):
            place = Place(file, number)
            try:
                if not (match := re.fullmatch(self.row, line)):
                    raise ValueError(f"{line[:60]!r} is not a row of {self.kind}")
                boxes.append(self.box(match, place))
            except ValueError as error:
                tree.findings.problems.add(problems.BAD_ANNOTATION, str(error), place)
                return None
        return boxes


def _has_other_labels(image: str, file: str) -> bool:
    return (label := label_of(image)) != file and os.path.isfile(label)


def _rows(text: str) -> Iterator[tuple[int, str]]:
    return (row for row in numbered_lines(text) if not DOTA_HEADER.match(row[1]))


def _visdrone(row: re.Match[str], place: Place) -> Box:
    left, top, width, height = numbers(row["box"].split(",")[:4])
    corners = left, top, left + width, top + height
    category = int(row["category"])
    if row["is_scored"] == "0" or not 1 <= category <= len(VISDRONE_CLASSES):
        return Box("ignored", corners, place, IGNORED)
    return Box(VISDRONE_CLASSES[category - 1], corners, place)


def _named(row: re.Match[str], place: Place) -> Box:
    reason = IGNORED if row["name"] == "DontCare" else None
    return Box(class_name(row["name"]), numbers(row["box"].split()), place, reason)


def _dota(row: re.Match[str], place: Place) -> Box:
    reason = None if row["difficult"] in (None, "0") else DIFFICULT
    return Box(class_name(row["name"]), bounds(numbers(row["points"].split())), place, reason)


def _spaced(count: int | str) -> str:
    return rf"(?:\s+{NUMBER}){{{count}}}"


FORMATS = (
    RowFormat(
        "visdrone",
        "VisDrone's labels",
        r"(?P<box>(?:-?\d+,){4})(?P<is_scored>[01]),(?P<category>\d+),-?\d,-?\d,?",
        _visdrone,
        VISDRONE_CLASSES,
    ),
    RowFormat(
        "kitti",
        "KITTI's labels",
        rf"(?P<name>[^\W\d]\S*){_spaced(3)}(?P<box>{_spaced(4)}){_spaced('7,8')}",
        _named,
    ),
    RowFormat(
        "dota",
        "DOTA's labels",
        rf"(?P<points>{NUMBER}{_spaced(7)})\s+(?P<name>[^\W\d]\S*)(?:\s+(?P<difficult>\d))?",
        _dota,
    ),
    RowFormat(
        "oid",
        "the OIDv4 ToolKit's labels",
        rf"(?P<name>[^\W\d].{{0,200}}?)(?P<box>{_spaced(4)})",
        _named,
        folder="Label",
    ),
)
