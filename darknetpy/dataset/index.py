"""An image list with its boxes, read once and checked."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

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
        found = _scan(path, listed, classes, problems, key != "difficult", decode)
        if len(problems) == before and found["usable"].all():
            memo.keep(found)
    if rotated := int(found["rotated"].sum()):
        progress.notice(
            f"{rotated} of the images in {path} have an EXIF rotation. They are turned upright, "
            "as viewers and Darknet's training do, so their boxes must be for the upright image."
        )
    images = [entry.image for entry in listed]
    dataset = Dataset(path, images, found["boxes"], np.append(0, found["counts"].cumsum()))
    return dataset if found["usable"].all() or key == "difficult" else dataset.only(found["usable"])


def _scan(
    path: str,
    listed: list[Listed],
    classes: int | None,
    problems: Problems,
    need_images: bool,
    decode: bool,
) -> dict[str, np.ndarray]:
    parts, counts = [np.empty((0, 5), np.float32)], []
    usable, rotated = np.ones(len(listed), bool), np.zeros(len(listed), bool)
    with ThreadPoolExecutor(machine.cores()) as pool, progress.bar("checking", len(listed)) as bar:
        for first in range(0, len(listed), CHUNK):
            chunk, texts = listed[first : first + CHUNK], []
            tried = [pool.submit(is_rotated, entry.image) for entry in chunk] if decode else []
            for position, entry in enumerate(chunk, start=first):
                text = _label_text(entry, path, problems, need_images)
                usable[position] = text is not None
                texts.append(text or "")
            if plain := labels.parse_plain(texts, classes):
                parts.append(plain[0])
                counts += plain[1]
            for position, text in enumerate(() if plain else texts, start=first):
                boxes, faults = labels.parse_labels(text, classes)
                for fault in faults:
                    problems.add(
                        fault.kind, repr(fault.text[:60]), Place(listed[position].label, fault.line)
                    )
                    # An object without its box would teach background. Empty boxes hide none.
                    usable[position] &= fault.kind == labels.EMPTY
                parts.append(boxes)
                counts.append(len(boxes))
            for position, attempt in enumerate(tried, start=first):
                try:
                    rotated[position] = attempt.result()
                except FileError as error:
                    usable[position] = False
                    if os.path.isfile(listed[position].image):
                        problems.add(
                            kinds.BAD_IMAGE, str(error), Place(path, listed[position].line)
                        )
            bar.advance(len(chunk))
    return {
        "boxes": np.concatenate(parts),
        "counts": np.array(counts, np.int64),
        "usable": usable,
        "rotated": rotated,
    }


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
