"""Label files: a row of class, x, y, w, h per box, relative to the image."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from darknetpy import limits
from darknetpy.formats.text import numbered_lines

Boxes = NDArray[np.float32]
# Rounding leaves real labels a little over the edge; pixel coordinates are far over it.
OVERHANG = 0.1

MALFORMED, CLASS, NOT_FINITE, EMPTY, PIXELS = (
    "lines that are not boxes",
    "classes out of range",
    "non-finite boxes",
    "empty boxes",
    "boxes outside 0 to 1",
)


class Fault(NamedTuple):
    kind: str
    line: int
    text: str


def parse_plain(texts: Sequence[str], classes: int | None) -> tuple[Boxes, list[int]] | None:
    """The boxes of many faultless files in Darknet's own form, and each one's count."""
    rows = [[line for line in text.splitlines() if line.strip()] for text in texts]
    lines = [line for file in rows for line in file]
    try:
        boxes = np.loadtxt(lines, np.float32, comments=None, ndmin=2) if lines else _table([])
    except ValueError:
        return None
    if boxes.shape[1] != 5 or any(mask.any() for mask in _faulty(boxes, classes).values()):
        return None
    return boxes, list(map(len, rows))


def parse_labels(text: str, classes: int | None) -> tuple[Boxes, list[Fault]]:
    """One file's sound boxes, in any of the forms that people and their tools write."""
    lines = [(number, line.partition("#")[0].strip()) for number, line in numbered_lines(text)]
    lines = [(number, line) for number, line in lines if line]
    if lines and _is_header(lines[0][1]):
        del lines[0]
    rows = [_parse_line(line) for _, line in lines]
    boxes = _table([row or [0] * 5 for row in rows])
    masks = {MALFORMED: np.array([row is None for row in rows], bool), **_faulty(boxes, classes)}
    kinds = [next((kind for kind in masks if masks[kind][i]), None) for i in range(len(rows))]
    faults = [Fault(kind, *line) for kind, line in zip(kinds, lines, strict=True) if kind]
    return boxes.compress([kind is None for kind in kinds], axis=0), faults


def _table(rows: list[list[float]]) -> Boxes:
    with np.errstate(over="ignore"):
        return np.array(rows, np.float32).reshape(-1, 5)


def _is_header(line: str) -> bool:
    """Only a header that agrees with Darknet's columns. Any other is reported, not guessed at."""
    words = line.lower()
    is_other_layout = re.search(r"min|max|left|x_?[01]\b|^\W*(c?x|cent)", words)
    return not is_other_layout and not re.search(r"(?<!\w)\d|\b(nan|inf)\b", words)


def _parse_line(line: str) -> list[float] | None:
    line = line.replace('"', " ")
    fields = [field.strip(",") for field in re.split(r"[\s;]+", line) if field.strip(",")]
    # Between spaces or semicolons a comma is a decimal one. With neither, it separates.
    if len(fields) < 5:
        fields = line.strip(", ").split(",")
        if len(fields) > 5 and "." not in line:
            return None  # decimal commas between commas
    try:
        label, *numbers = (float(field.replace(",", ".")) for field in fields)
    except ValueError:
        return None
    if len(numbers) == 4:
        return [label, *numbers]
    if len(numbers) < 6 or len(numbers) % 2:
        return None
    with np.errstate(all="ignore"):
        corners = np.reshape(numbers, (-1, 2))  # of a polygon
        low, high = corners.min(axis=0), corners.max(axis=0)
        return [label, *((low + high) / 2).tolist(), *(high - low).tolist()]


def _faulty(boxes: Boxes, classes: int | None) -> dict[str, NDArray[np.bool_]]:
    """The rows with each fault. A row's first is the one to report."""
    label, x, y, w, h = boxes.T
    return {
        NOT_FINITE: np.asarray(~np.isfinite(boxes).all(axis=1)),
        CLASS: (label != np.floor(label)) | (label < 0) | (label >= (classes or limits.CHANNELS)),
        PIXELS: (np.minimum(x, y) < -OVERHANG / 2)
        | (boxes[:, 1:].max(axis=1, initial=0) > 1 + OVERHANG),
        EMPTY: (w <= 0) | (h <= 0),
    }
