"""From a model's detections to the labels that are most likely wrong.

A label is in doubt if the model sees something else there, and does not see the label itself.
Confidences are taken over the model's usual one for a labelled object, so that a shy model and a
bold one give the same scores. docs/improving.md has the measurements behind the constants.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from darknetpy.formats.labels import Boxes
from darknetpy.inference.found import Found, ious
from darknetpy.inference.resize import Floats

Kind = Literal["wrong_class", "missing", "misplaced", "spurious"]
KINDS: tuple[Kind, ...] = ("wrong_class", "missing", "misplaced", "spurious")

SAME = 0.5  # the IoU from which two boxes are of one object
NEAR = 0.1  # and from which a label may have slipped off its object
OWN_WEIGHT = 3  # of the evidence for a label, against that for another class or place
DOUBT = 0.15  # the evidence that gives an unsupported label a score of a half
MISSING_DOUBT = 0.7  # and an unlabelled detection
FAINT = 0.1  # a detection this sure halves the suspicion that a label is on nothing
MOST_SPURIOUS = 0.8  # since the model also overlooks real objects
LEAST_SCORE = 0.1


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
    """Its tables are labels x detections."""

    def __init__(self, number: int, labels: Boxes, found: Found) -> None:
        self._number = number
        self._labels = labels
        self._found = found

    def support(self) -> Floats:
        """The model's confidence in each label."""
        agrees = (self._overlaps() > SAME) & self._is_own()
        return np.asarray((agrees * self._found.scores).max(axis=1, initial=0), np.float32)

    def suspects(self, usual: float) -> Iterator[Suspect]:
        labels = self._labels
        found = self._found
        overlaps = self._overlaps()
        is_own = self._is_own()
        sureness = found.scores / usual
        # A detection that fits another label is no evidence against this one.
        free = sureness * (1 - _ramp(_best_of_others(overlaps), 0.3, 0.55))
        growth = np.abs(np.log(found.boxes[:, 2:] / labels[:, None, 3:])).sum(axis=2)
        other_class = free * ~is_own * (overlaps > SAME)
        slipped = (overlaps > NEAR) * (1 - _ramp(overlaps, SAME, 0.7)) * np.exp(-growth / 2)
        other_place = free * is_own * slipped
        against = DOUBT + OWN_WEIGHT * _most(sureness * is_own * _ramp(overlaps, 0.4, 0.75))
        anything = _most(sureness * _ramp(overlaps, 0.05, SAME))
        scores: dict[Kind, Floats] = {
            "wrong_class": _most(other_class) / (_most(other_class) + against),
            "misplaced": _most(other_place) / (_most(other_place) + against),
            "spurious": MOST_SPURIOUS * FAINT / (FAINT + anything),
        }
        covered = _most(
            np.maximum(_ramp(overlaps, NEAR, 0.45), is_own * self._is_within(overlaps)).T
        )
        likeliest = np.argmax(list(scores.values()), axis=0)
        for row, label in enumerate(labels):
            kind = list(scores)[likeliest[row]]
            proposal = None
            if kind == "wrong_class":
                proposal = np.append(found.classes[other_class[row].argmax()], label[1:])
            elif kind == "misplaced":
                proposal = np.append(label[0], found.boxes[other_place[row].argmax()])
                if scores[kind][row] > 0.4:  # then its object is not missing too
                    covered[ious(proposal[None, 1:], found.boxes)[0] > 0.4] = 1
            if scores[kind][row] >= LEAST_SCORE:
                yield Suspect(kind, float(scores[kind][row]), self._number, row, proposal)
        yield from self._missing(sureness * (1 - covered))

    def _missing(self, evidence: Floats) -> Iterator[Suspect]:
        """One for each object, whatever the number of its detections."""
        found = self._found
        scores = evidence / (evidence + MISSING_DOUBT)
        while scores.max(initial=0) >= 2 * LEAST_SCORE:
            best = scores.argmax()
            proposal = np.append(found.classes[best], found.boxes[best])
            yield Suspect("missing", float(scores[best]), self._number, None, proposal)
            scores[ious(found.boxes[best, None], found.boxes)[0] > 0.3] = 0
            scores[best] = 0

    def _overlaps(self) -> Floats:
        return ious(self._labels[:, 1:], self._found.boxes)

    def _is_own(self) -> NDArray[np.bool_]:
        return np.asarray(self._labels[:, :1] == self._found.classes)

    def _is_within(self, overlaps: Floats) -> Floats:
        """From 0 to 1: a detection of a part of a labelled object, or of a group of them."""
        ours = self._labels[:, 3:].prod(axis=1)[:, None]
        theirs = self._found.boxes[:, 2:].prod(axis=1)
        shared = overlaps * (ours + theirs) / (1 + overlaps)
        return _ramp(shared / np.minimum(ours, theirs), 0.5, 1)


def _ramp(values: Floats, low: float, high: float) -> Floats:
    return np.asarray(((values - low) / (high - low)).clip(0, 1), np.float32)


def _most(table: Floats) -> Floats:
    return np.asarray(table.max(axis=1, initial=0), np.float32)


def _best_of_others(table: Floats) -> Floats:
    """For each entry, the largest in its column's other rows."""
    if len(table) < 2:
        return np.zeros_like(table)
    second, first = np.sort(table, axis=0)[-2:]
    return np.asarray(np.where(table == first, second, first), np.float32)
