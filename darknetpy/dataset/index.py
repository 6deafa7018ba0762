"""An image list with its boxes. Paths stay strings here: pathlib would triple the time."""

import os
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from darknetpy import progress
from darknetpy.errors import FileError, Place
from darknetpy.formats.cfg import Entry
from darknetpy.formats.labels import Boxes, read_labels
from darknetpy.formats.text import read_list

IMAGE_FOLDERS = ("images", "JPEGImages")
FILES_PER_PARSE = 500


@dataclass(frozen=True)
class Dataset:
    """A line of the list is an image here, so a repeated line is a repeated image."""

    path: str
    images: list[str]
    boxes: Boxes  # of all images: class, x, y, w, h
    starts: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.images)

    def boxes_of(self, image: int) -> Boxes:
        return self.boxes[self.starts[image] : self.starts[image + 1]]


def index_list(entry: Entry, classes: int | None, need_images: bool = True) -> Dataset:
    """Indexes the list that an entry of the .data file names."""
    lines = read_list(entry.value, "image list", entry.place)
    parts, counts = [], [0]
    with progress.bar("reading labels", len(lines)) as bar:
        for first in range(0, len(lines), FILES_PER_PARSE):
            labels = [
                _find_label(image, entry.value, number, need_images)
                for number, image in lines[first : first + FILES_PER_PARSE]
            ]
            boxes, sizes = read_labels(labels, classes)
            parts.append(boxes)
            counts += sizes
            bar.advance(len(labels))
    images = [image for _, image in lines]
    return Dataset(entry.value, images, np.concatenate(parts), np.cumsum(counts, dtype=np.int64))


def _label_twin(beside: str) -> str | None:
    """The same file under labels/, for the last folder on its path that holds images."""
    parts = beside.split("/")
    for position in reversed(range(len(parts) - 1)):
        if parts[position] in IMAGE_FOLDERS:
            return "/".join([*parts[:position], "labels", *parts[position + 1 :]])
    return None


def _find_label(image: str, list_path: str, line: int, need_image: bool) -> str:
    if need_image and not os.path.isfile(image):
        raise FileError(
            Place(list_path, line),
            f"there is no image {image}. Correct the line or delete it; "
            "a relative path starts from the current folder.",
        )
    beside = os.path.splitext(image)[0] + ".txt"
    if os.path.isfile(beside):
        return beside
    twin = _label_twin(beside) or _label_twin(os.path.abspath(beside))
    if twin and os.path.isfile(twin):
        return twin
    raise FileError(
        Place(list_path, line),
        f"{image} has no label file: there is no {' or '.join(filter(None, (beside, twin)))}. "
        "Label it, or create an empty file there if it shows only background.",
    )
