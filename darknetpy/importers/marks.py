"""Which of a source's images still have the labels that a model gave them."""

import os
from functools import cache
from typing import NamedTuple

import numpy as np

from darknetpy.formats.labels import parse_labels
from darknetpy.formats.model_labelled import read_model_labelled
from darknetpy.importers.names import read_class_names
from darknetpy.importers.source import Item, Names, SourceDataset

FOLDERS_UP = 3
# As a share of the image. A tool that saves a box untouched still rounds it to whole pixels.
ROUNDING = 1e-3


class Mark(NamedTuple):
    """What the model wrote for an image."""

    text: str
    names: Names | None


def marks_of(dataset: SourceDataset) -> dict[str, Mark]:
    """By image, from the nearest model-labelled.json above it."""

    @cache
    def nearest(folder: str, steps: int) -> dict[str, Mark]:
        if texts := read_model_labelled(folder):
            beside = os.path.join(folder, "obj.names")
            names = read_class_names(beside) if os.path.isfile(beside) else dataset.names
            return {name: Mark(text, names) for name, text in texts.items()}
        return nearest(os.path.dirname(folder), steps - 1) if steps else {}

    marks = {}
    for item in dataset.items:
        folder, name = os.path.split(os.path.abspath(item.image))
        if mark := nearest(folder, FOLDERS_UP).get(name):
            marks[item.image] = mark
    return marks


def is_as_marked(item: Item, mark: Mark, names: Names | None) -> bool:
    """Whether it has the model's boxes, given the `names` that its numbers count through."""
    rows = parse_labels(mark.text, None)[0]
    if len(rows) != len(item.boxes) or not len(rows):
        return len(rows) == len(item.boxes)
    size = (1, 1) if item.is_relative else item.size
    if size is None:
        return False
    ours = np.array([box.corners for box in item.boxes]) / (*size, *size)
    theirs = np.hstack([rows[:, 1:3] - rows[:, 3:] / 2, rows[:, 1:3] + rows[:, 3:] / 2])
    our_classes = np.array([_name(box.label, names) for box in item.boxes])
    their_classes = np.array([_name(int(label), mark.names) for label in rows[:, 0]])
    slack = ROUNDING if item.is_relative else max(ROUNDING, 1 / min(size))
    is_same = (abs(ours[:, None] - theirs) <= slack).all(axis=2)
    is_same &= our_classes[:, None] == their_classes
    return bool(is_same.any(axis=0).all() and is_same.any(axis=1).all())


def _name(label: str | int, names: Names | None) -> str:
    is_named = isinstance(label, int) and names and label < len(names.names)
    return names.names[int(label)] if is_named and names else str(label)
