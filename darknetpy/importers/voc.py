"""Pascal VOC: an XML file for each image, and perhaps the split in ImageSets/Main."""

import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from darknetpy.dataset import problems
from darknetpy.errors import FileError, Place
from darknetpy.formats.media import is_image
from darknetpy.formats.paths import relative
from darknetpy.formats.text import numbered_lines, read_text
from darknetpy.importers.documents import read_xml
from darknetpy.importers.names import names_near
from darknetpy.importers.parts import WORDS, part_by_folder, part_in
from darknetpy.importers.source import (
    DIFFICULT,
    ROTATED,
    TRAIN,
    UNLISTED,
    VALID,
    Box,
    Findings,
    Item,
    SourceDataset,
    bounds,
    class_name,
    is_set,
    numbers,
    rotated,
    stated_size,
)
from darknetpy.importers.tree import Tree, stem

if TYPE_CHECKING:
    from lxml.etree import _Element as Element

KIND = "Pascal VOC XML"
# The <database> of labelImg and CVAT, of makesense, and of Label Studio. They count from 0, though
# labelImg writes 1 for a side at 0.
COUNTING_FROM_0 = ("unknown", "unspecified", "mydatabase")


def find(tree: Tree) -> Iterator[str]:
    return tree.matching(r"<annotation[\s>]", ".xml")


def read(files: list[str], tree: Tree) -> SourceDataset:
    by_database: dict[str, list[Item]] = {}
    items = []
    splits = {top: _read_split(tree, top, files) for top in dict.fromkeys(map(_top, files))}
    for file in files:
        part = part_by_folder(file, tree.root)
        if split := splits[_top(file)]:
            part = split.get(_identity(file))
            if part is None:
                tree.findings.leave_out(UNLISTED, file)
                tree.pass_over(file)
                continue
        tree.findings.parts.add(part)
        place = Place(file)
        try:
            root = read_xml(file)
            boxes = [_box(element, place, tree.findings) for element in root.iter("object")]
        except (FileError, ValueError) as error:
            text = str(error) if isinstance(error, FileError) else f"{file}: {error}"
            tree.findings.problems.add(problems.BAD_ANNOTATION, text)
            tree.pass_over(file)
            continue
        if image := tree.image_of(file, root.findtext("filename", "").strip()):
            size = stated_size(root.findtext("size/width"), root.findtext("size/height"))
            items.append(Item(image, place, part, boxes, size))
            database = root.findtext("source/database", "").strip().lower()
            by_database.setdefault(database, []).append(items[-1])
    for database, group in by_database.items():
        if _counts_from_1(database, group, tree):
            _count_from_0(group, database, tree.findings)
    return SourceDataset(KIND, items, names_near(tree, files[0]))


def _box(element: "Element", place: Place, findings: Findings) -> Box:
    """Only the object's own box: its parts, such as a person's hands, have theirs inside it."""
    name = class_name(element.findtext("name"))
    degrees = 0.0
    if element.find("bndbox") is not None:
        sides = ("xmin", "ymin", "xmax", "ymax")
        corners = numbers(element.findtext(f"bndbox/{side}") for side in sides)
        cvat = element.findtext("attributes/attribute[name='rotation']/value", "")
        degrees = numbers([cvat.strip() or 0])[0]
    elif element.find("robndbox") is not None:  # roLabelImg's
        tags = ("cx", "cy", "w", "h", "angle")
        x, y, width, height, angle = numbers(element.findtext(f"robndbox/{tag}") for tag in tags)
        corners = x - width / 2, y - height / 2, x + width / 2, y + height / 2
        degrees = math.degrees(angle)
    elif (polygon := element.find("polygon")) is not None:
        corners = bounds(numbers(x.text for x in polygon.iter("*") if x.tag[0] in "xy"))
    else:
        raise ValueError(f"the object {name} has no bndbox")
    if degrees % 180:
        corners = rotated(corners, degrees)
        findings.change(ROTATED, place)
    return Box(name, corners, place, DIFFICULT if is_set(element.findtext("difficult")) else None)


def _counts_from_1(database: str, items: list[Item], tree: Tree) -> bool:
    """VOC does, so any file is taken to, unless its tool or its numbers show otherwise."""
    if "voc20" in database or "roboflow" in database:
        return True
    is_cvat = any(os.path.basename(file) == "labelmap.txt" for file in tree.around)
    if database in COUNTING_FROM_0 or is_cvat or ROTATED in tree.findings.changes:
        return False
    return all(x >= 1 and x % 1 == 0 for item in items for box in item.boxes for x in box.corners)


def _count_from_0(items: list[Item], database: str, findings: Findings) -> None:
    """VOC's xmax is the box's last pixel, which ends at xmax. Roboflow adds 1 to every side."""
    far = 1 if "roboflow" in database else 0
    for item in items:
        for position, box in enumerate(item.boxes):
            left, top, right, bottom = box.corners
            if left < right and top < bottom:  # a stray click stays a zero-size box
                corners = left - 1, top - 1, right - far, bottom - far
                item.boxes[position] = box._replace(corners=corners)
    findings.notes.append(f"Pixels count from 1 in files such as {items[0].place}, as in VOC.")


def _top(file: str) -> Path:
    """The folder that Annotations is in."""
    path = Path(os.path.abspath(file))
    return next((up for up in path.parents if up.name.lower() == "annotations"), path.parent).parent


def _identity(file: str) -> str:
    """As ImageSets names it."""
    return "/".join(Path(os.path.abspath(file)).relative_to(_top(file)).with_suffix("").parts[1:])


def _read_split(tree: Tree, top: Path, files: list[str]) -> dict[str, str]:
    folder = relative(top / "ImageSets" / "Main")
    lists: dict[str, list[str]] = {}
    for path in sorted(Path(folder).glob("*.txt")):
        lines = (line for _, line in numbered_lines(read_text(str(path), "list of a split")))
        lists[stem(path.name).lower()] = [
            os.path.splitext(x)[0] if is_image(x) else x for x in lines
        ]
    # VOC2012 lists test images without publishing their boxes, and a class's list has two columns.
    known = {_identity(file) for file in files if _top(file) == top}
    lists = {name: ids for name, ids in lists.items() if known.intersection(ids)}
    parts = {name: WORDS[name] for name in lists if name in WORDS}
    if not parts:
        return {}
    if {"trainval", "test"} <= set(lists):
        parts = {"trainval": TRAIN, "test": VALID}
        tree.findings.notes.append(
            f"As VOC does, this trains on trainval.txt and scores test.txt, in {folder}."
        )
    elif "train" in lists:
        parts.pop("trainval", None)
    # Where lists overlap, as trainval and val do, the training list gives way.
    ordered = sorted(parts, key=lambda name: (parts[name] != TRAIN, parts[name] == VALID))
    split = {identity: parts[name] for name in ordered for identity in lists[name]}
    for name, ids in lists.items():
        if name not in WORDS and split.keys().isdisjoint(ids):  # CVAT's subsets have any names
            part = part_in(name) or TRAIN
            split |= dict.fromkeys(ids, part)
            tree.findings.notes.append(f"The subset {name} joins the {part} part of the split.")
    return split
