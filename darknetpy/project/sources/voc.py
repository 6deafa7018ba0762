"""Pascal VOC: an XML file for each image, and perhaps the split in ImageSets/Main."""

import os
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from darknetpy.dataset import problems
from darknetpy.errors import Place
from darknetpy.formats.text import numbered_lines
from darknetpy.project.sources.names import names_near
from darknetpy.project.sources.parts import WORDS, part_by_folder
from darknetpy.project.sources.source import (
    DIFFICULT,
    TRAIN,
    UNLISTED,
    VALID,
    Box,
    Item,
    Source,
    bounds,
    class_name,
    is_set,
    numbers,
    stated_size,
)
from darknetpy.project.sources.tree import Tree, is_image, stem

KIND = "Pascal VOC XML"


def find(tree: Tree) -> Iterator[str]:
    return tree.matching(r"<annotation[\s>]", ".xml")


def read(files: list[str], tree: Tree) -> Source:
    items = []
    splits = {top: _read_split(tree, top, files) for top in dict.fromkeys(map(_top, files))}
    for file in files:
        part = part_by_folder(file, tree.root)
        if split := splits[_top(file)]:
            part = split.get(_identity(file))
            if part is None:
                tree.findings.leave_out(UNLISTED, file)
                continue
        try:
            root = ElementTree.fromstring(tree.text(file).lstrip())
            boxes = [_box(element, Place(file)) for element in root.iter("object")]
        except (ElementTree.ParseError, ValueError) as error:
            tree.findings.problems.add(problems.BAD_ANNOTATION, str(error), Place(file))
            continue
        if image := tree.image_of(file, root.findtext("filename", "").strip()):
            size = stated_size(root.findtext("size/width"), root.findtext("size/height"))
            items.append(Item(image, Place(file), part, boxes, size))
    return Source(KIND, items, names_near(tree, files[0]))


def _box(element: ElementTree.Element, place: Place) -> Box:
    """Only the object's own box: its parts, such as a person's hands, have theirs inside it."""
    name = class_name(element.findtext("name"))
    if element.find("bndbox") is None and (polygon := element.find("polygon")) is not None:
        points = (side.text for side in polygon.iter() if side.tag[0] in "xy")
        corners = bounds(numbers(points))
    elif element.find("bndbox") is None:
        raise ValueError(f"the object {name} has no bndbox")
    else:
        sides = ("xmin", "ymin", "xmax", "ymax")
        corners = numbers(element.findtext(f"bndbox/{side}") for side in sides)
    return Box(name, corners, place, DIFFICULT if is_set(element.findtext("difficult")) else None)


def _top(file: str) -> Path:
    """The folder that Annotations is in."""
    path = Path(os.path.abspath(file))
    return next((up for up in path.parents if up.name.lower() == "annotations"), path.parent).parent


def _identity(file: str) -> str:
    """As ImageSets names it."""
    return "/".join(Path(os.path.abspath(file)).relative_to(_top(file)).with_suffix("").parts[1:])


def _read_split(tree: Tree, top: Path, files: list[str]) -> dict[str, str]:
    folder = os.path.relpath(top / "ImageSets" / "Main")
    lists: dict[str, list[str]] = {}
    for path in sorted(Path(folder).glob("*.txt")):
        if (name := stem(path.name).lower()) in WORDS:
            lines = (line for _, line in numbered_lines(tree.text(str(path))))
            lists[name] = [os.path.splitext(x)[0] if is_image(x) else x for x in lines]
    if not lists:
        return {}
    # VOC2012 lists test images without publishing their boxes.
    known = {_identity(file) for file in files if _top(file) == top}
    lists = {name: ids for name, ids in lists.items() if known.intersection(ids)}
    parts = {name: WORDS[name] for name in lists}
    if {"trainval", "test"} <= set(lists):
        parts = {"trainval": TRAIN, "test": VALID}
        tree.findings.notes.append(
            f"As VOC does, this trains on trainval.txt and scores test.txt, in {folder}."
        )
    elif "train" in lists:
        parts.pop("trainval", None)
    # Where lists overlap, as trainval and val do, the training list gives way.
    ordered = sorted(parts, key=lambda name: (parts[name] != TRAIN, parts[name] == VALID))
    return {identity: parts[name] for name in ordered for identity in lists[name]}
