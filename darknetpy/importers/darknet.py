"""Darknet's own format, as Yolo_mark, labelImg, CVAT and Roboflow write it too."""

import os
import re
from collections.abc import Iterator

from darknetpy.dataset import problems
from darknetpy.dataset.listing import label_of, label_places, path_on
from darknetpy.errors import FileError, Place
from darknetpy.formats.cfg import Entry
from darknetpy.formats.coco_ids import place_of, read_coco_ids
from darknetpy.formats.datafile import KEYS, read_entries
from darknetpy.formats.media import is_image
from darknetpy.formats.text import numbered_lines, read_text
from darknetpy.formats.unlabelled import read_unlabelled
from darknetpy.importers.label_files import with_boxes, without_unlabelled_parts
from darknetpy.importers.names import names_near, read_class_names
from darknetpy.importers.parts import part_by_folder, part_in, part_named
from darknetpy.importers.source import (
    DIFFICULT,
    TRAIN,
    VALID,
    CocoOrigin,
    Item,
    Names,
    SourceDataset,
)
from darknetpy.importers.subsets import read_subsets
from darknetpy.importers.tree import Tree, sample_of, stem, without_upload_prefix

KIND = "Darknet labels"
LINES_TO_RECOGNISE = 200


def find_data(tree: Tree) -> Iterator[str]:
    return tree.matching(r"(?i)(^|[\r\n])\W*(train|names)\W*=", ".data")


def find(tree: Tree) -> Iterator[str]:
    """A list that was given as the source, or else the label files."""
    if tree.is_file:
        yield from filter(is_list, tree.ending(".txt"))
        return
    yield from (label for _, label in label_pairs(tree))
    yield from _namesakes(tree)


def read_data(files: list[str], tree: Tree) -> SourceDataset:
    path = the_one(files, "obj.data")
    entries = {key: entry for key, entry in read_entries(path).entries.items() if entry.value}
    if TRAIN in entries:
        tree.allow_start([entries[TRAIN].value], path, TRAIN)
    names = None
    if "names" in entries and (found := _located(tree, entries["names"])):
        count = entries["classes"].value if "classes" in entries else ""
        names = read_class_names(found, int(count) if count.isdecimal() else None)
    lists: dict[str, str | None] = {}
    for key, entry in entries.items():
        # CVAT writes a key for each subset, by the subset's own name.
        is_subset = part_named(key) or (key not in KEYS and entry.value.lower().endswith(".txt"))
        if is_subset and (found := _located(tree, entry)):
            lists[found] = lists.get(found) or part_named(key)
    if not {TRAIN, None} & set(lists.values()):
        folder = tree.of_folder(os.path.dirname(path) or ".")
        dataset = read(list(find(folder)), folder)
        return SourceDataset(dataset.kind, dataset.items, names or dataset.names)
    items = _read_lists(tree, _lists_beside(path, lists) | lists)
    names = names or names_near(tree, path)
    if "difficult" in entries and (found := _located(tree, entries["difficult"])):
        _add_difficult(tree, items, found)
    if names and "coco_ids" in entries and (found := _located(tree, entries["coco_ids"])):
        _add_coco_ids(items, names, found)
    if names and "unlabelled" in entries and (found := _located(tree, entries["unlabelled"])):
        gaps = read_unlabelled(found, names.names)
        for item in items:
            place = place_of(item.image)
            item.unlabelled = frozenset(name for name, images in gaps.items() if place in images)
    return SourceDataset(_kind(tree, items), items, names)


def read(files: list[str], tree: Tree) -> SourceDataset:
    # A list with no part in its name may well be of rejects. Its images are counted as unlisted.
    named = (file for file in tree.ending(".txt") if tree.is_file or part_in(stem(file)))
    lists = {file: _part(file) for file in named if is_list(file)}
    if tree.is_file or TRAIN in lists.values():
        items = _read_lists(tree, lists)
    else:
        pairs = list(label_pairs(tree))
        paired = {image for image, _ in pairs}
        for label in _namesakes(tree):
            is_upload = without_upload_prefix(stem(label)) != stem(label)
            is_spare = not paired.intersection(tree.images_called(stem(label)))
            if (not paired or (is_upload and is_spare)) and (image := tree.image_of(label, "")):
                pairs.append((image, label))
        images = [(Item(x, Place(x), part_by_folder(x, tree.root)), label) for x, label in pairs]
        items = with_boxes(tree, images)
        _apply_lists(tree, items, lists)
    return SourceDataset(_kind(tree, items), items, names_near(tree, (files or [tree.source])[0]))


def the_one(files: list[str], usual_name: str) -> str:
    """Of files that each describe a whole dataset."""
    top = [file for file in files if file.count(os.sep) == files[0].count(os.sep)]
    top = [file for file in top if os.path.basename(file) == usual_name] or top
    if len(top) > 1:
        problem = f"{top[1]} describes a dataset too. Give the one that you mean as the source."
        raise FileError(top[0], problem)
    return top[0]


def is_list(file: str) -> bool:
    lines = sample_of(file).splitlines()[:LINES_TO_RECOGNISE]
    return any(is_image(path_on(line.strip())) for line in lines)


def listed_images(tree: Tree, path: str, part: str | None) -> list[Item]:
    lines = numbered_lines(read_text(path, "image list"))
    written = {Place(path, number): image for number, line in lines if (image := path_on(line))}
    tree.allow_start(list(written.values()), path, part)
    found = ((tree.image_named(image, place), place) for place, image in written.items())
    return [Item(image, place, part) for image, place in found if image]


def _part(file: str) -> str | None:
    return part_named(stem(file))


def _located(tree: Tree, entry: Entry) -> str | None:
    found = tree.locate(entry.value, entry.place.file)
    if found is None:
        tree.findings.notes.append(f"{entry.place} names {entry.value}, which is not there.")
    return found


def _lists_beside(data: str, named: dict[str, str | None]) -> dict[str, str | None]:
    """A test list, for which a .data file has no key. It is tried as any other subset is."""
    folder = os.path.dirname(data)
    files = (os.path.normpath(os.path.join(folder, x)) for x in sorted(os.listdir(folder or ".")))
    known = set(map(os.path.abspath, named))
    lists = (x for x in files if x.lower().endswith(".txt") and _part(x) not in (None, TRAIN))
    return dict.fromkeys(x for x in lists if os.path.abspath(x) not in known and is_list(x))


def _read_lists(tree: Tree, lists: dict[str, str | None]) -> list[Item]:
    items = read_subsets(lists, tree, lambda path, part: listed_images(tree, path, part))
    pairs = []
    for item, label in without_unlabelled_parts(tree, [(x, label_of(x.image)) for x in items]):
        if os.path.isfile(label):
            pairs.append((item, label))
        else:
            text = f"there is no {' or '.join(label_places(item.image))}"
            tree.findings.problems.add(problems.MISSING_LABELS, text, item.place)
    return with_boxes(tree, pairs)


def _apply_lists(tree: Tree, items: list[Item], lists: dict[str, str | None]) -> None:
    """With no training list, a validation or test list still sets its images apart."""
    parts: dict[str | None, str] = {}
    for path, part in lists.items():
        for _, line in numbered_lines(tree.text(path) or "") if part else ():
            parts[tree.locate(path_on(line), path)] = part or TRAIN
    if any(item.image in parts for item in items):
        for item in items:
            item.part = parts.get(item.image) or item.part or TRAIN


def _add_difficult(tree: Tree, items: list[Item], path: str) -> None:
    """The list's lines stand for label files, which are named as the validation images are."""
    written = (path_on(line) for _, line in numbered_lines(read_text(path, "difficult list")))
    files = {stem(x): tree.locate(f"{os.path.splitext(x)[0]}.txt", path) for x in written}
    for item in items:
        if item.part == VALID and (label := files.get(stem(item.image))):
            for marked in with_boxes(tree, [(item, label)]):
                item.boxes += [box._replace(left_out=DIFFICULT) for box in marked.boxes]
    tree.findings.meet(*filter(None, files.values()))


def _add_coco_ids(items: list[Item], names: Names, path: str) -> None:
    origins: dict[str, CocoOrigin] = {}
    for file in read_coco_ids(path, len(names.names)):
        categories = dict(zip(names.names, file.category_ids, strict=True))
        origins |= {x: CocoOrigin(file.name, i, categories) for x, i in file.image_ids.items()}
    for item in items:
        item.coco = origins.get(place_of(item.image))


def label_pairs(tree: Tree) -> Iterator[tuple[str, str]]:
    pairs = ((image, label_of(image)) for image in tree.files if is_image(image))
    return (pair for pair in pairs if os.path.isfile(pair[1]))


def _namesakes(tree: Tree) -> Iterator[str]:
    """Label files that are named as images are, in whatever folder."""
    return (file for file in tree.ending(".txt") if tree.images_called(stem(file)))


def _kind(tree: Tree, items: list[Item]) -> str:
    if tree.ending("_darknet.labels"):
        return "Roboflow's Darknet export"
    if items and re.search(r"\bobj_\w+_data\b", items[0].image):
        return "CVAT's Darknet export"
    if items and re.search(r"\bdata/img/", os.path.abspath(items[0].image)):
        return "Yolo_mark's Darknet labels"
    return KIND
