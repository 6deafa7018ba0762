"""An image list with its boxes, read once and checked."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from darknetpy import machine, progress
from darknetpy.dataset import problems as kinds
from darknetpy.dataset.listing import Listed, label_places, read_listing
from darknetpy.dataset.memo import Memo
from darknetpy.dataset.problems import Problems
from darknetpy.errors import FileError, Place
from darknetpy.formats import labels
from darknetpy.formats.datafile import DataFile
from darknetpy.formats.image import is_rotated
from darknetpy.formats.labels import Boxes
from darknetpy.formats.text import read_text

CHUNK = 256  # files that are read and parsed together
IMAGES_PER_JOB = 16


@dataclass(frozen=True)
class Dataset:
    """A line of the list is an image here, so a repeated line is a repeated image."""

    path: str
    images: list[str]
    boxes: Boxes  # of all images: class, x, y, w, h
    starts: NDArray[np.int64]
    usable: NDArray[np.bool_] | None = None  # which of the list's entries these are; None is all

    def __len__(self) -> int:
        return len(self.images)

    def boxes_of(self, image: int) -> Boxes:
        return self.boxes[self.starts[image] : self.starts[image + 1]]

    def only(self, keep: NDArray[np.bool_]) -> "Dataset":
        counts = np.diff(self.starts)
        return replace(
            self,
            images=[image for image, kept in zip(self.images, keep, strict=True) if kept],
            boxes=self.boxes[keep.repeat(counts)],
            starts=np.cumsum([0, *counts[keep]], dtype=np.int64),
            usable=keep,
        )


def index_list(
    data: DataFile, key: str, classes: int | None, problems: Problems, decode: bool = True
) -> Dataset:
    """The list that a key names, less what is added to `problems`. `decode` tries each image."""
    path, listed = read_listing(data, key)
    memo = Memo(path, listed, f"{classes} {decode}")
    found = memo.recall()
    if found is None:
        before = len(problems)
        found = _scan_labels(path, listed, classes, problems, need_images=key != "difficult")
        rotated = _try_images(path, listed, problems, found["usable"]) if decode else 0
        found["rotated"] = np.array(rotated)
        if len(problems) == before and found["usable"].all():
            memo.keep(found)
    if rotated := int(found["rotated"]):
        progress.notice(
            f"{rotated} of the images in {path} have an EXIF rotation. They are turned upright, "
            "as viewers and Darknet's training do, so their boxes must be for the upright image."
        )
    images = [entry.image for entry in listed]
    dataset = Dataset(path, images, found["boxes"], np.append(0, found["counts"].cumsum()))
    return dataset if found["usable"].all() or key == "difficult" else dataset.only(found["usable"])


def _scan_labels(
    path: str, listed: list[Listed], classes: int | None, problems: Problems, need_images: bool
) -> dict[str, np.ndarray]:
    parts, counts, usable = [np.empty((0, 5), np.float32)], [], np.ones(len(listed), bool)
    with progress.bar("reading labels", len(listed)) as bar:
        for first in range(0, len(listed), CHUNK):
            chunk = listed[first : first + CHUNK]
            read = [_label_text(entry, path, problems, need_images) for entry in chunk]
            usable[first : first + CHUNK] = [text is not None for text in read]
            texts = [text or "" for text in read]
            if plain := labels.parse_plain(texts, classes):
                parts.append(plain[0])
                counts += plain[1]
            for position, text in enumerate(() if plain else texts, start=first):
                boxes, faults = labels.parse_labels(text, classes)
                for kind, line, words in faults:
                    problems.add(kind, repr(words[:60]), Place(listed[position].label, line))
                    # An object without its box would teach background. Empty boxes hide none.
                    usable[position] &= kind == labels.EMPTY
                parts.append(boxes)
                counts.append(len(boxes))
            bar.advance(len(chunk))
    return {"boxes": np.concatenate(parts), "counts": np.array(counts, np.int64), "usable": usable}


def _try_images(path: str, listed: list[Listed], problems: Problems, usable: np.ndarray) -> int:
    """Clears `usable` for each that cannot be decoded. Returns how many EXIF turns."""

    def attempt(first: int) -> list[bool | FileError]:
        results: list[bool | FileError] = []
        for entry in listed[first : first + IMAGES_PER_JOB]:
            try:
                results.append(is_rotated(entry.image))
            except FileError as error:
                results.append(error)
        return results

    rotated = 0
    with (
        ThreadPoolExecutor(machine.cores()) as pool,
        progress.bar("trying images", len(listed)) as bar,
    ):
        jobs = pool.map(attempt, range(0, len(listed), IMAGES_PER_JOB))
        for position, result in enumerate(chain.from_iterable(jobs)):
            rotated += result is True
            if isinstance(result, FileError) and os.path.isfile(listed[position].image):
                usable[position] = False
                problems.add(kinds.BAD_IMAGE, str(result), Place(path, listed[position].line))
            bar.advance()
    return rotated


def _label_text(entry: Listed, path: str, problems: Problems, need_image: bool) -> str | None:
    if need_image and not os.path.isfile(entry.image):
        problems.add(kinds.MISSING_IMAGE, entry.image, Place(path, entry.line))
        return None
    try:
        return read_text(entry.label, "label file")
    except FileError as error:
        if os.path.isfile(entry.label):
            problems.add(kinds.BAD_LABELS, str(error))
        else:
            places = " or ".join(label_places(entry.image))
            problems.add(kinds.MISSING_LABELS, f"there is no {places}", Place(path, entry.line))
        return None
