"""Label files: a row of class, x, y, w, h per box, relative to the image."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from darknetpy import limits
from darknetpy.formats.keypoints import is_surely_pose
from darknetpy.formats.text import numbered_lines

Boxes = NDArray[np.float32]
# Rounding leaves real labels a little over the edge; pixel coordinates are far over it.
OVERHANG = 0.1
LONG_ROWS = 2000  # enough to tell polygons from poses

MALFORMED, CLASS, NOT_FINITE, EMPTY, PIXELS = (
    "lines that are not boxes",
    "classes out of range",
    "non-finite boxes",
    "empty boxes",
    "boxes outside 0 to 1",
)


class LabelFault(NamedTuple):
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


def parse_labels(
    text: str, classes: int | None, is_pose: bool = False
) -> tuple[Boxes, list[LabelFault]]:
    """One file's sound boxes, in any of the forms that people and their tools write."""
    lines = _lines(text)
    rows = [_box(_numbers(line), is_pose) for _, line in lines]
    boxes = _table([row or [0] * 5 for row in rows])
    masks = {MALFORMED: np.array([row is None for row in rows], bool), **_faulty(boxes, classes)}
    kinds = [next((kind for kind in masks if masks[kind][i]), None) for i in range(len(rows))]
    faults = [LabelFault(kind, *line) for kind, line in zip(kinds, lines, strict=True) if kind]
    return boxes.compress([kind is None for kind in kinds], axis=0), faults


def label_lines(boxes: Boxes) -> Iterator[str]:
    return ("{:.0f} {:.6f} {:.6f} {:.6f} {:.6f}".format(*box) for box in boxes.tolist())


def box_lines(text: str) -> list[int]:
    """The line of each box that `parse_labels` gives."""
    faulty = {fault.line for fault in parse_labels(text, None)[1]}
    return [number for number, _ in _lines(text) if number not in faulty]


def renumbered(text: str, targets: Sequence[int | None]) -> str:
    """With each box's class replaced by its target, or deleted for None. All else stays."""
    lines = text.splitlines(keepends=True)
    for number, line in _lines(text):
        target = targets[int(_numbers(line)[0])]
        new = re.sub(r"\d+(\.\d*)?([eE][-+]?\d+)?", str(target), lines[number - 1], count=1)
        lines[number - 1] = "" if target is None else new
    return "".join(lines)


def long_rows(texts: Iterable[str]) -> list[list[float]]:
    """The first rows of these files that have more than a box, without their classes."""
    rows: list[list[float]] = []
    for text in texts:
        if len(rows) >= LONG_ROWS:
            break
        if re.search(r"\d(?:[ \t,;]+[^\s,;]+){6}", text):  # spares most files the parsing
            rows += [row[1:] for _, line in _lines(text) if len(row := _numbers(line)) > 6]
    return rows


def have_same_boxes(first: str, second: str) -> bool:
    """Whether two files' texts agree, whatever their order and their rounding."""
    ours, theirs = (parse_labels(text, None)[0] for text in (first, second))
    is_near = np.asarray((abs(ours[:, None] - theirs) < 1e-3).all(axis=2))
    return bool(is_near.any(axis=0).all() and is_near.any(axis=1).all())


def _lines(text: str) -> list[tuple[int, str]]:
    lines = [(number, line.partition("#")[0].strip()) for number, line in numbered_lines(text)]
    lines = [(number, line) for number, line in lines if line]
    return lines[1:] if lines and _is_header(lines[0][1]) else lines


def _table(rows: list[list[float]]) -> Boxes:
    with np.errstate(over="ignore"):
        return np.array(rows, np.float32).reshape(-1, 5)


def _is_header(line: str) -> bool:
    """Only a header that agrees with Darknet's columns. Any other is reported, not guessed at."""
    words = line.lower()
    is_other_layout = re.search(r"min|max|left|x_?[01]\b|^\W*(c?x|cent)", words)
    return not is_other_layout and not re.search(r"(?<!\w)\d|\b(nan|inf)\b", words)


def _numbers(line: str) -> list[float]:
    """Empty if the line holds anything else."""
    line = line.replace('"', " ")
    fields = [field.strip(",") for field in re.split(r"[\s;]+", line) if field.strip(",")]
    # Between spaces or semicolons a comma is a decimal one. With neither, it separates.
    if len(fields) < 5:
        fields = line.strip(", ").split(",")
        if len(fields) > 5 and "." not in line:
            return []  # decimal commas between commas
    try:
        return [float(field.replace(",", ".")) for field in fields]
    except ValueError:
        return []


def _box(row: list[float], is_pose: bool) -> list[float] | None:
    if len(row) < 5:
        return None
    label, *numbers = row
    if len(numbers) == 4 or is_pose or is_surely_pose(numbers):
        return row[:5]
    if len(numbers) < 6 or len(numbers) % 2:
        return None
    with np.errstate(all="ignore"):
        corners = np.reshape(numbers, (-1, 2))  # of a polygon
        low = corners.min(axis=0)
        high = corners.max(axis=0)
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
