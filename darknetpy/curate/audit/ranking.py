"""From a model's detections to the labels that are most likely wrong.

A label is suspect if the model sees something else there, and does not see the label itself.
Confidences are taken over the model's usual one for a labelled object, so that a shy model and a
bold one give the same scores.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from darknetpy.formats.labels import Boxes
from darknetpy.inference.found import Found, ious
from darknetpy.inference.resize import Floats

Rows = NDArray[np.intp]
Kind = Literal["wrong_class", "missing", "misplaced", "spurious"]
KINDS: tuple[Kind, ...] = ("wrong_class", "missing", "misplaced", "spurious")

SAME = 0.5  # the IoU from which two boxes are of one object
NEAR = 0.1  # and from which a label may have slipped off its object
OWN_WEIGHT = 3  # of the evidence for a label, against that for another class or place
PRIOR = 0.15  # the evidence that gives an unsupported label a score of a half
MISSING_PRIOR = 0.7  # and an unlabelled detection
FAINT = 0.1  # a detection this sure halves the suspicion that a label is on nothing
MOST_SPURIOUS = 0.8  # since the model also overlooks real objects
LEAST_SCORE = 0.1
BLOCK = 64  # labels that are compared with the detections near them at once


@dataclass(frozen=True, eq=False)
class Suspect:
    kind: Kind
    score: float  # from 0 to 1
    image: int
    row: int | None  # among the image's boxes
    proposal: Boxes | None  # class, x, y, w, h


def rank(labels: Sequence[Boxes], found: Sequence[Found]) -> list[Suspect]:
    """The likeliest first. Both have an entry for each image."""
    images = [_Image(number, *pair) for number, pair in enumerate(zip(labels, found, strict=True))]
    supports = np.concatenate([image.support() for image in images])
    usual = max(float(np.median(supports)), 0.05) if len(supports) else 1
    suspects = [suspect for image in images for suspect in image.suspects(usual)]
    return sorted(suspects, key=lambda suspect: -suspect.score)


class _Image:
    """Its arrays have an entry for each pair of a label and a detection that overlap."""

    def __init__(self, number: int, labels: Boxes, found: Found) -> None:
        self._number = number
        self._labels = labels
        self._found = found
        self._rows, self._columns, self._overlaps = _overlapping(labels[:, 1:], found.boxes)
        self._is_own = labels[self._rows, 0] == found.classes[self._columns]

    def support(self) -> Floats:
        """The model's confidence in each label."""
        agrees = (self._overlaps > SAME) & self._is_own
        return self._most(agrees * self._found.scores[self._columns])

    def suspects(self, usual: float) -> Iterator[Suspect]:
        labels = self._labels
        found = self._found
        overlaps = self._overlaps
        is_own = self._is_own
        confidence = found.scores[self._columns] / usual
        # A detection that fits another label is no evidence against this one.
        free = confidence * (1 - _ramp(self._best_of_other_labels(), 0.3, 0.55))
        growth = np.abs(np.log(found.boxes[self._columns, 2:] / labels[self._rows, 3:])).sum(axis=1)
        other_class = free * ~is_own * (overlaps > SAME)
        slipped = (overlaps > NEAR) * (1 - _ramp(overlaps, SAME, 0.7)) * np.exp(-growth / 2)
        other_place = free * is_own * slipped
        against = PRIOR + OWN_WEIGHT * self._most(confidence * is_own * _ramp(overlaps, 0.4, 0.75))
        anything = self._most(confidence * _ramp(overlaps, 0.05, SAME))
        scores: dict[Kind, Floats] = {
            "wrong_class": self._most(other_class) / (self._most(other_class) + against),
            "misplaced": self._most(other_place) / (self._most(other_place) + against),
            "spurious": MOST_SPURIOUS * FAINT / (FAINT + anything),
        }
        explained = np.maximum(_ramp(overlaps, NEAR, 0.45), is_own * self._is_within())
        covered = _largest(explained, self._columns, len(found.scores))
        likeliest = np.argmax(list(scores.values()), axis=0)
        starts = np.searchsorted(self._rows, np.arange(len(labels) + 1))
        for row, label in enumerate(labels):
            kind = list(scores)[likeliest[row]]
            if scores[kind][row] < LEAST_SCORE:
                continue
            pairs = slice(starts[row], starts[row + 1])
            proposal = None
            if kind == "wrong_class":
                best = self._columns[pairs][other_class[pairs].argmax()]
                proposal = np.append(found.classes[best], label[1:])
            elif kind == "misplaced":
                best = self._columns[pairs][other_place[pairs].argmax()]
                proposal = np.append(label[0], found.boxes[best])
                if scores[kind][row] > 0.4:  # then its object is not missing too
                    covered[ious(proposal[None, 1:], found.boxes)[0] > 0.4] = 1
            yield Suspect(kind, float(scores[kind][row]), self._number, row, proposal)
        yield from self._missing(found.scores / usual * (1 - covered))

    def _missing(self, evidence: Floats) -> Iterator[Suspect]:
        """One for each object, whatever the number of its detections."""
        found = self._found
        scores = evidence / (evidence + MISSING_PRIOR)
        while scores.max(initial=0) >= 2 * LEAST_SCORE:
            best = scores.argmax()
            proposal = np.append(found.classes[best], found.boxes[best])
            yield Suspect("missing", float(scores[best]), self._number, None, proposal)
            scores[ious(found.boxes[best, None], found.boxes)[0] > 0.3] = 0
            scores[best] = 0

    def _most(self, values: Floats) -> Floats:
        """For each label, the largest among its pairs."""
        return _largest(values, self._rows, len(self._labels))

    def _best_of_other_labels(self) -> Floats:
        """For each pair, its detection's largest overlap with any other label."""
        columns = self._columns
        overlaps = self._overlaps
        count = len(self._found.scores)
        first = _largest(overlaps, columns, count)[columns]
        is_first = overlaps == first
        is_alone = is_first & (np.bincount(columns[is_first], minlength=count)[columns] == 1)
        second = _largest(overlaps * ~is_first, columns, count)[columns]
        return np.asarray(np.where(is_alone, second, first), np.float32)

    def _is_within(self) -> Floats:
        """From 0 to 1: a detection of a part of a labelled object, or of a group of them."""
        ours = self._labels[self._rows, 3:].prod(axis=1)
        theirs = self._found.boxes[self._columns, 2:].prod(axis=1)
        shared = self._overlaps * (ours + theirs) / (1 + self._overlaps)
        return _ramp(shared / np.minimum(ours, theirs), 0.5, 1)


def _overlapping(labels: Floats, boxes: Floats) -> tuple[Rows, Rows, Floats]:
    """The label, the box and the IoU of each pair that overlaps, by label."""
    tops, bottoms = (boxes[:, 1] + side * boxes[:, 3] / 2 for side in (-1, 1))
    parts = []
    for block in np.array_split(np.argsort(labels[:, 1]), len(labels) // BLOCK + 1):
        _, y, _, h = labels[block].T
        is_near = (bottoms > (y - h / 2).min(initial=1)) & (tops < (y + h / 2).max(initial=0))
        near = np.flatnonzero(is_near)
        table = ious(labels[block], boxes[near])
        rows, columns = table.nonzero()
        parts.append((block[rows], near[columns], table[rows, columns]))
    rows, columns, overlaps = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(rows, kind="stable")
    return rows[order], columns[order], overlaps[order]


def _largest(values: Floats, owners: Rows, count: int) -> Floats:
    largest = np.zeros(count, np.float32)
    np.maximum.at(largest, owners, values.astype(np.float32))
    return largest


def _ramp(values: Floats, low: float, high: float) -> Floats:
    return np.asarray(((values - low) / (high - low)).clip(0, 1), np.float32)
