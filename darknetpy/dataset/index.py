"""An image list with its boxes, read once and checked."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from darknetpy import progress
from darknetpy.dataset import problems as kinds
from darknetpy.dataset.ambiguities import warn_of_poses, warn_of_rivals
from darknetpy.dataset.listing import Listed, label_places, read_listing
from darknetpy.dataset.memo import Memo
from darknetpy.dataset.problems import Problems
from darknetpy.errors import FileError, Place
from darknetpy.formats import labels
from darknetpy.formats.datafile import DataFile
from darknetpy.formats.depth import Levels
from darknetpy.formats.image import Probe, probe
from darknetpy.formats.labels import Boxes
from darknetpy.formats.text import read_text
from darknetpy.system import machine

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
    sizes: NDArray[np.int64] | None = None  # upright width and height, if the images were decoded
    levels: NDArray[np.float64] | None = None  # likewise, each one's Levels, or NaN for 8 bits
    labelled: NDArray[np.bool_] | None = None  # images x classes; None if all are labelled in all
    # For each class, a number that it shares with those labelled in the same images. Each such
    # group gets an equal share of the windows that are placed on a box.
    groups: NDArray[np.intp] | None = None

    def __len__(self) -> int:
        return len(self.images)

    def boxes_of(self, image: int) -> Boxes:
        return self.boxes[self.starts[image] : self.starts[image + 1]]

    def deep_images(self) -> list[tuple[str, Levels]]:
        """Those of more than 8 bits."""
        if self.levels is None:
            return []
        rows = np.flatnonzero(~np.isnan(self.levels[:, 0])).tolist()
        return [
            (self.images[row], Levels(low, high, bool(is_16_bit)))
            for row, (low, high, is_16_bit) in zip(rows, self.levels[rows].tolist(), strict=True)
        ]

    def only(self, keep: NDArray[np.bool_]) -> "Dataset":
        counts = np.diff(self.starts)
        return replace(
            self,
            images=[image for image, kept in zip(self.images, keep, strict=True) if kept],
            boxes=self.boxes[keep.repeat(counts)],
            starts=np.cumsum([0, *counts[keep]], dtype=np.int64),
            usable=keep,
            sizes=None if self.sizes is None else self.sizes[keep],
            levels=None if self.levels is None else self.levels[keep],
            labelled=None if self.labelled is None else self.labelled[keep],
        )


def index_list(
    data: DataFile, key: str, classes: int | None, problems: Problems, decode: bool = True
) -> Dataset:
    """The list that a key names, less what is added to `problems`. `decode` tries each image."""
    path, listed = read_listing(data, key)
    memo = Memo(path, listed, f"{classes} {decode} sizes levels")
    found = memo.recall()
    if found is None:
        before = len(problems)
        found = _scan_labels(path, listed, classes, problems, need_images=key != "difficult")
        if decode:
            found |= _try_images(path, listed, problems, found["usable"])
        if len(problems) == before and found["usable"].all():
            memo.keep(found)
    if rotated := int(found.get("rotated", 0)):
        progress.notice(
            f"{rotated} of the images in {path} have an EXIF rotation. They are turned upright, "
            "as viewers and Darknet's training do, so their boxes must be for the upright image."
        )
    images = [entry.image for entry in listed]
    starts = np.append(0, found["counts"].cumsum())
    dataset = Dataset(
        path, images, found["boxes"], starts, sizes=found.get("sizes"), levels=found.get("levels")
    )
    return dataset if found["usable"].all() or key == "difficult" else dataset.only(found["usable"])


def _scan_labels(
    path: str, listed: list[Listed], classes: int | None, problems: Problems, need_images: bool
) -> dict[str, np.ndarray]:
    parts, counts, usable = [np.empty((0, 5), np.float32)], [], np.ones(len(listed), bool)
    long_rows: list[list[float]] = []
    with progress.bar("reading labels", len(listed)) as bar:
        for first in range(0, len(listed), CHUNK):
            chunk = listed[first : first + CHUNK]
            read = [_label_text(entry, path, problems, need_images) for entry in chunk]
            usable[first : first + CHUNK] = [text is not None for text in read]
            texts = [text or "" for text in read]
            if plain := labels.parse_plain(texts, classes):
                parts.append(plain[0])
                counts += plain[1]
            elif len(long_rows) < labels.LONG_ROWS:
                long_rows += labels.long_rows(texts)
            for position, text in enumerate(() if plain else texts, start=first):
                boxes, faults = labels.parse_labels(text, classes)
                for kind, line, words in faults:
                    problems.add(kind, repr(words[:60]), Place(listed[position].label, line))
                    # An object without its box would teach background. Empty boxes hide none.
                    usable[position] &= kind == labels.EMPTY
                parts.append(boxes)
                counts.append(len(boxes))
            bar.advance(len(chunk))
    warn_of_poses(path, long_rows)
    warn_of_rivals(listed)
    return {"boxes": np.concatenate(parts), "counts": np.array(counts, np.int64), "usable": usable}


def _try_images(
    path: str, listed: list[Listed], problems: Problems, usable: np.ndarray
) -> dict[str, np.ndarray]:
    """Clears `usable` for each that cannot be decoded. Returns what the others' probes found."""
    levels = np.full((len(listed), len(Levels._fields)), np.nan)
    rotated, sizes = 0, np.zeros((len(listed), 2), np.int64)
    for position, result in enumerate(probe_images([entry.image for entry in listed])):
        if isinstance(result, Probe):
            rotated += any(result.turn)
            sizes[position] = result.width, result.height
            levels[position] = result.levels or np.nan
        elif os.path.isfile(listed[position].image):
            usable[position] = False
            problems.add(kinds.BAD_IMAGE, str(result), Place(path, listed[position].line))
    return {"rotated": np.array(rotated), "sizes": sizes, "levels": levels}


def probe_images(images: Sequence[str]) -> list[Probe | FileError]:
    def attempt(first: int) -> list[Probe | FileError]:
        results: list[Probe | FileError] = []
        for image in images[first : first + IMAGES_PER_JOB]:
            try:
                results.append(probe(image))
            except FileError as error:
                results.append(error.with_traceback(None))
        return results

    results = []
    with (
        ThreadPoolExecutor(machine.cores()) as pool,
        progress.bar("trying images", len(images)) as bar,
    ):
        for job in pool.map(attempt, range(0, len(images), IMAGES_PER_JOB)):
            results += job
            bar.advance(len(job))
    return results


def _label_text(entry: Listed, path: str, problems: Problems, need_image: bool) -> str | None:
    if need_image and not os.path.isfile(entry.image):
        problems.add_missing(entry.image, Place(path, entry.line))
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
