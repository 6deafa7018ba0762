"""Which part of a split a file belongs to, by its name and its folders' names."""

import os
import re

from darknetpy.importers.source import TEST, TRAIN, VALID

WORDS = {
    **dict.fromkeys(("train", "training", "trainval"), TRAIN),
    **dict.fromkeys(("val", "valid", "validation", "validate", "eval", "dev"), VALID),
    **dict.fromkeys(("test", "testing"), TEST),
}
# obj_train_data and val_images are parts. test_tubes is not.
FILLERS = {
    *("obj", "data", "dataset", "set", "split", "voc", "coco", "yolo", "list"),
    *("image", "images", "img", "imgs", "label", "labels", "annotation", "annotations"),
}


def words_of(name: str) -> list[str]:
    return re.findall("[a-z]+", name.lower())


def part_named(name: str) -> str | None:
    words = [word for word in words_of(name) if word not in FILLERS]
    return WORDS.get(words[0]) if len(words) == 1 else None


def part_by_folder(path: str, root: str) -> str | None:
    folders = os.path.relpath(path, root).split(os.sep)[:-1]
    return next(filter(None, map(part_named, reversed(folders))), None)


def part_in(name: str) -> str | None:
    """For a name that has other words too, such as instances_val2017.json."""
    return next(filter(None, map(WORDS.get, reversed(words_of(name)))), None)


def part_of_set(path: str, root: str) -> str | None:
    """For a file of many images' boxes."""
    return part_in(os.path.basename(path)) or part_by_folder(path, root)
