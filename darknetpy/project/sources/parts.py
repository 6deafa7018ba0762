"""Which part of a split a file belongs to, by its name and its folders' names."""

import os
import re

from darknetpy.project.sources.source import TEST, TRAIN, VALID, Findings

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


def _words(name: str) -> list[str]:
    return re.findall("[a-z]+", name.lower())


def part_named(name: str) -> str | None:
    words = [word for word in _words(name) if word not in FILLERS]
    return WORDS.get(words[0]) if len(words) == 1 else None


def part_by_folder(path: str, root: str) -> str | None:
    folders = os.path.relpath(path, root).split(os.sep)[:-1]
    return next(filter(None, map(part_named, reversed(folders))), None)


def part_of_set(path: str, root: str) -> str | None:
    """For a file of many images' boxes, such as instances_val2017.json."""
    named = (WORDS.get(word) for word in reversed(_words(os.path.basename(path))))
    return next(filter(None, named), None) or part_by_folder(path, root)


def parted_sets(files: list[str], root: str, findings: Findings) -> list[tuple[str, str | None]]:
    """Beside the files of a split, another is most likely the whole that they were cut from."""
    sets = [(file, part_of_set(file, root)) for file in files]
    if TRAIN not in (part for _, part in sets):
        return sets
    findings.notes += [
        f"{file} is not read, since its name puts it in no part of the split."
        for file, part in sets
        if part is None
    ]
    return [(file, part) for file, part in sets if part]
