"""Darknet's own format, as Yolo_mark, labelImg, CVAT and Roboflow write it too."""

import os
import re
from collections.abc import Iterator

from darknetpy.dataset import problems
from darknetpy.dataset.listing import label_of, label_places, path_on
from darknetpy.errors import FileError, Place
from darknetpy.formats import labels
from darknetpy.formats.datafile import read_entries
from darknetpy.formats.text import numbered_lines
from darknetpy.project.sources.names import names_near, read_class_names
from darknetpy.project.sources.parts import part_by_folder, part_named
from darknetpy.project.sources.source import TRAIN, ZERO_SIZE, Box, Item, Source
from darknetpy.project.sources.tree import Tree, is_image, stem

KIND = "Darknet labels"


def find_data(tree: Tree) -> Iterator[str]:
    return tree.matching(r"(?im)^\s*(train|names)\s*=", ".data")


def find(tree: Tree) -> Iterator[str]:
    """A list that was given as the source, or else the label files."""
    if tree.is_file:
        yield from (file for file in tree.ending(".txt") if _is_list(tree, file))
        return
    yield from (label for _, label in _pairs(tree))
    yield from _strays(tree)


def read_data(files: list[str], tree: Tree) -> Source:
    path = the_one(files, "obj.data")
    entries, names = read_entries(path).entries, None
    lists: dict[str, str | None] = {}
    for key, entry in entries.items():
        # CVAT writes a key for each subset, by the subset's own name.
        if not entry.value or not (part_named(key) or key == "names"):
            continue
        found = tree.locate(entry.value, path)
        if found is None:
            tree.findings.notes.append(f"{entry.place} names {entry.value}, which is not there.")
        elif key == "names":
            count = entries["classes"].value if "classes" in entries else ""
            names = read_class_names(found, int(count) if count.isdecimal() else None)
        else:
            lists[found] = lists.get(found) or part_named(key)
    if TRAIN not in lists.values():
        folder = Tree(os.path.dirname(path) or ".", tree.findings)
        source = read(list(find(folder)), folder)
        return Source(source.kind, source.items, names or source.names)
    items = [item for file, part in lists.items() for item in _read_list(tree, file, part)]
    return Source(_kind(tree, items), items, names or names_near(tree, path))


def read(files: list[str], tree: Tree) -> Source:
    named = (file for file in tree.ending(".txt") if tree.is_file or part_named(stem(file)))
    lists = {file: part_named(stem(file)) for file in named if _is_list(tree, file)}
    if tree.is_file or TRAIN in lists.values():
        items = [item for file, part in lists.items() for item in _read_list(tree, file, part)]
    else:
        pairs = list(_pairs(tree)) or [
            (image, label) for label in _strays(tree) if (image := tree.image_of(label, ""))
        ]
        found = (read_item(tree, *pair, part_by_folder(pair[0], tree.root)) for pair in pairs)
        items = [item for item in found if item]
    return Source(_kind(tree, items), items, names_near(tree, (files or [tree.source])[0]))


def the_one(files: list[str], usual_name: str) -> str:
    """Of files that each describe a whole dataset."""
    top = [file for file in files if file.count(os.sep) == files[0].count(os.sep)]
    top = [file for file in top if os.path.basename(file) == usual_name] or top
    if len(top) > 1:
        problem = f"{top[1]} describes a dataset too. Give the one that you mean as the source."
        raise FileError(top[0], problem)
    return top[0]


def listed_images(tree: Tree, path: str) -> Iterator[tuple[str, Place]]:
    for number, line in numbered_lines(tree.text(path)):
        place = Place(path, number)
        if (written := path_on(line)) and (image := tree.image_named(written, place)):
            yield image, place


def read_item(
    tree: Tree, image: str, label: str, part: str | None, has_keypoints: bool = False
) -> Item | None:
    findings, before = tree.findings, len(tree.findings.problems)
    text, place = tree.text(label), Place(label)
    if has_keypoints:
        text = "\n".join(" ".join(line.split()[:5]) for line in text.splitlines())
    plain = labels.parse_plain([text], None)
    rows, faults = (plain[0], []) if plain else labels.parse_labels(text, None)
    for kind, line, words in faults:
        if kind == labels.EMPTY:
            findings.leave_out(ZERO_SIZE, Place(label, line))
        else:
            findings.problems.add(kind, repr(words[:60]), Place(label, line))
    if len(findings.problems) > before or any(fault.kind != labels.EMPTY for fault in faults):
        return None
    boxes = [
        Box(int(number), (x - w / 2, y - h / 2, x + w / 2, y + h / 2), place)
        for number, x, y, w, h in rows.tolist()
    ]
    return Item(image, place, part, boxes, is_relative=True)


def _read_list(tree: Tree, path: str, part: str | None) -> Iterator[Item]:
    for image, place in listed_images(tree, path):
        if not os.path.isfile(label := label_of(image)):
            places = " or ".join(label_places(image))
            tree.findings.problems.add(problems.MISSING_LABELS, f"there is no {places}", place)
        elif item := read_item(tree, image, label, part):
            yield item


def _is_list(tree: Tree, file: str) -> bool:
    return any(is_image(path_on(line)) for _, line in numbered_lines(tree.text(file)))


def _pairs(tree: Tree) -> Iterator[tuple[str, str]]:
    pairs = ((image, label_of(image)) for image in tree.files if is_image(image))
    return (pair for pair in pairs if os.path.isfile(pair[1]))


def _strays(tree: Tree) -> Iterator[str]:
    """Label files that are named as images are, in whatever folder."""
    return (file for file in tree.ending(".txt") if stem(file).lower() in tree.images)


def _kind(tree: Tree, items: list[Item]) -> str:
    if tree.ending("_darknet.labels"):
        return "Roboflow's Darknet export"
    if items and re.search(r"\bobj_\w+_data\b", items[0].image):
        return "CVAT's Darknet export"
    if items and re.search(r"\bdata/img/", os.path.abspath(items[0].image)):
        return "Yolo_mark's Darknet labels"
    return KIND
