"""Label files: a row of class, x, y, w, h per box, relative to the image."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from darknetpy.errors import FileError, Place
from darknetpy.formats.text import numbered_lines, read_text

Boxes = NDArray[np.float32]
# Rounding leaves real labels a little over the edge; pixel coordinates are far over it.
LARGEST_SIZE = 1.1


def read_labels(paths: Sequence[str], classes: int | None) -> tuple[Boxes, list[int]]:
    """The boxes of several files, and how many each has. They are parsed together for speed."""
    texts = [read_text(path, "label file") for path in paths]
    rows = [[line for line in text.split("\n") if line.strip()] for text in texts]
    boxes = _parse([line for lines in rows for line in lines])
    if boxes is None or _fault(boxes, classes):
        for path, text in zip(paths, texts, strict=True):
            _check_lines(path, text, classes)
    assert boxes is not None
    return boxes, [len(lines) for lines in rows]


def _parse(lines: list[str]) -> Boxes | None:
    if not lines:
        return np.empty((0, 5), np.float32)
    try:
        boxes = np.loadtxt(lines, np.float32, comments=None, ndmin=2)
    except ValueError:
        return None
    return boxes if boxes.shape[1] == 5 else None


def _fault(boxes: Boxes, classes: int | None) -> str | None:
    labels, centres, sizes = boxes[:, 0], boxes[:, 1:3], boxes[:, 3:]
    if not np.isfinite(boxes).all():
        return "a value is not a finite number. Correct the line or delete it."
    if (labels != np.floor(labels)).any() or (labels < 0).any():
        return "the class must be a whole number from 0 up. The order is class x y width height."
    if classes is not None and (labels >= classes).any():
        return (
            f"the class must be from 0 to {classes - 1}, since classes={classes}. "
            "Correct the label, or raise classes."
        )
    if (sizes <= 0).any():
        return "the box has no width or no height. Correct the line or delete it."
    if (centres < 0).any() or (centres > 1).any() or (sizes > LARGEST_SIZE).any():
        return (
            "x, y, width and height must be from 0 to 1. "
            "If they are pixels, divide them by the image's width and height."
        )
    return None


def _check_lines(path: str, text: str, classes: int | None) -> None:
    for number, line in numbered_lines(text):
        box = _parse([line])
        if box is None:
            fault: str | None = "expected five numbers between spaces: class x y width height."
        else:
            fault = _fault(box, classes)
        if fault:
            raise FileError(Place(path, number), f"in {line[:60]!r}, {fault}")
