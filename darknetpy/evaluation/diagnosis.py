"""Each false and each missed box, sorted by what went wrong.

The kinds follow TIDE (Bolya et al., 2020), at one threshold.
"""

from dataclasses import dataclass
from enum import Enum

import numpy as np
from numpy.typing import NDArray

from darknetpy.dataset.lists import ValidationSet
from darknetpy.evaluation.matching import match_image
from darknetpy.formats.labels import Boxes
from darknetpy.inference.found import Found, ious

NEAR = 0.1  # the IoU from which a box is taken to be of that object


class Cause(Enum):
    MISSED = "missed"
    BACKGROUND = "background"
    WRONG_CLASS = "wrong class"
    MISPLACED = "misplaced"
    TWIN = "twin"


@dataclass(frozen=True, eq=False)
class Mistake:
    """A false box, a missed one, or a false box together with the object that it failed on."""

    cause: Cause
    image: int  # its place in the list
    score: float = 0
    detected: Boxes | None = None  # class, x, y, w, h
    labelled: Boxes | None = None


def diagnose(
    images: ValidationSet, image: int, found: Found, iou_thresh: float
) -> tuple[list[Mistake], NDArray[np.bool_]]:
    """An image's mistakes, and which of its labelled boxes were found."""
    truths = images.truths.boxes_of(image)
    spared = images.difficult.boxes_of(image) if images.difficult else truths[:0]
    matches, counts = match_image(found, truths, spared, iou_thresh)
    is_found = np.zeros(len(truths), bool)
    is_found[matches["truth"][matches["hit"]]] = True
    false = found.only(counts & ~matches["hit"])
    false = false.only(np.argsort(-false.scores, kind="stable"))

    is_open = ~is_found  # and not yet explained by a false box
    rows = np.column_stack([false.classes, false.boxes]).astype(np.float32)
    table = ious(false.boxes, truths[:, 1:])
    mistakes = []
    for row, score, overlaps in zip(rows, false.scores.tolist(), table, strict=True):
        is_own = truths[:, 0] == row[0]
        fits = overlaps > iou_thresh
        is_near = is_own & (overlaps > NEAR)
        for cause, suspects in (
            (Cause.WRONG_CLASS, is_open & fits & ~is_own),
            (Cause.TWIN, ~is_open & fits),
            (Cause.MISPLACED, is_open & is_near),
            (Cause.TWIN, is_near & (_share_within(row, truths) > 0.5)),
        ):
            if suspects.any():
                truth = (overlaps * suspects).argmax()
                is_open[truth] = False
                mistakes.append(Mistake(cause, image, score, row, truths[truth]))
                break
        else:
            mistakes.append(Mistake(Cause.BACKGROUND, image, score, row))
    mistakes += [Mistake(Cause.MISSED, image, labelled=truth) for truth in truths[is_open]]
    return mistakes, is_found


def _share_within(row: Boxes, truths: Boxes) -> NDArray[np.float64]:
    """How much of the smaller box of each pair lies within the other."""
    overlaps = ious(row[None, 1:], truths[:, 1:])[0].astype(np.float64)
    with np.errstate(all="ignore"):  # an untrained net's boxes can be infinite
        own = row[3] * row[4]
        areas = truths[:, 3] * truths[:, 4]
        return np.asarray(overlaps * (own + areas) / (1 + overlaps) / np.minimum(own, areas))
