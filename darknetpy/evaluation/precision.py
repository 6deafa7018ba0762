"""Matching detections to labelled boxes, and Darknet's average precision."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from darknetpy.dataset.index import Dataset
from darknetpy.formats.labels import Boxes
from darknetpy.inference.found import Found, ious

Doubles = NDArray[np.float64]
# A detection, with the row of the labelled box that it overlaps most.
_MATCH = np.dtype([("label", "i4"), ("score", "f4"), ("hit", "?"), ("iou", "f4"), ("truth", "i4")])


@dataclass(frozen=True)
class Scoring:
    iou_thresh: float = 0.5
    thresh: float = 0.25  # for the counts, not for AP
    points: int = 0  # of recall; 0 takes the area under the curve


@dataclass(frozen=True)
class ClassScore:
    average_precision: float
    true_positives: int
    false_positives: int


@dataclass(frozen=True)
class Scores:
    scoring: Scoring
    classes: list[ClassScore]
    detections: int
    truths: int
    mean_iou: float  # over the detections above thresh, a false one counting as 0
    loss: float | None = None  # as training prints it, if it was asked for

    @property
    def mean_average_precision(self) -> float:
        # Classes without a box count too, as 0.
        return sum(score.average_precision for score in self.classes) / len(self.classes)

    @property
    def true_positives(self) -> int:
        return sum(score.true_positives for score in self.classes)

    @property
    def false_positives(self) -> int:
        return sum(score.false_positives for score in self.classes)

    @property
    def precision(self) -> float:
        return self.true_positives / max(self.true_positives + self.false_positives, 1)

    @property
    def recall(self) -> float:
        return self.true_positives / max(self.truths, 1)

    @property
    def f1(self) -> float:
        return 2 * self.precision * self.recall / (self.precision + self.recall or 1)


@dataclass(frozen=True)
class Tally:
    """What scoring needs of some images. Those of a list's consecutive parts can be joined."""

    matches: NDArray[np.void]  # one for each detection
    truths: NDArray[np.int64]  # how many boxes each class has
    losses: tuple[float, ...] = ()  # of each image

    def by_class(self) -> list[NDArray[np.void]]:
        """Each class's matches, best first."""
        matches = self.matches[np.lexsort((-self.matches["score"], self.matches["label"]))]
        return np.split(matches, matches["label"].searchsorted(range(1, len(self.truths))))


def match_all(
    detections: Iterable[tuple[int, Found]],
    truths: Dataset,
    difficult: Dataset | None,
    classes: int,
    iou_thresh: float,
) -> Tally:
    """`detections` gives each image that counts, by its place in `truths`."""
    parts, labels, losses = [np.zeros(0, _MATCH)], [truths.boxes[:0, 0]], []
    for image, found in detections:
        labels.append(truths.boxes_of(image)[:, 0])
        spared = difficult.boxes_of(image) if difficult else truths.boxes[:0]
        matches, counted = match_image(found, truths.boxes_of(image), spared, iou_thresh)
        parts.append(matches[counted])
        losses.append(found.loss)
    counts = np.bincount(np.concatenate(labels).astype(int), minlength=classes)
    return Tally(np.concatenate(parts), counts, tuple(losses))


def summarise(tallies: Sequence[Tally], scoring: Scoring) -> Scores:
    """Given in the list's order, its parts score exactly as the whole does."""
    matches = np.concatenate([tally.matches for tally in tallies])
    counts = np.sum([tally.truths for tally in tallies], axis=0)
    results = []
    for own, count in zip(Tally(matches, counts).by_class(), counts, strict=True):
        hits = own["hit"][own["score"] > scoring.thresh]
        precision = average_precision(own["hit"], count, scoring.points)
        results.append(ClassScore(precision, int(hits.sum()), int((~hits).sum())))
    overlaps = (matches["iou"] * matches["hit"])[matches["score"] > scoring.thresh]
    mean_iou = float(overlaps.sum(dtype=np.float64)) / max(len(overlaps), 1)
    losses = [loss for tally in tallies for loss in tally.losses]
    loss = sum(losses) / len(losses) if losses else None
    return Scores(scoring, results, len(matches), int(counts.sum()), mean_iou, loss)


def average_precision(hits: NDArray[np.bool_], truths: int, points: int) -> float:
    """`hits` says of each detection, best first, whether it is a true one."""
    if truths == 0:
        return 0.0
    if points == 0:
        return float(_envelope(hits)[hits].sum() / truths)
    return float(precision_at(hits, truths, np.arange(points) / (points - 1)).mean())


def precision_at(hits: NDArray[np.bool_], truths: int, recalls: Doubles) -> Doubles:
    """The best precision at each of these recalls or more, and 0 where it is never reached."""
    reached = np.searchsorted(hits.cumsum() / truths, recalls)
    return np.append(_envelope(hits), 0)[reached]


def _envelope(hits: NDArray[np.bool_]) -> Doubles:
    return np.maximum.accumulate((hits.cumsum() / np.arange(1, len(hits) + 1))[::-1])[::-1]


class Curve(NamedTuple):
    """The figures of all classes together, at each threshold."""

    thresholds: Doubles
    precision: Doubles  # NaN where nothing is detected
    recall: Doubles
    f1: Doubles

    def best(self) -> tuple[float, float]:
        """The threshold with the best F1, the middle one of a tie, and that F1."""
        ties = np.flatnonzero(self.f1 == self.f1.max())
        return float(self.thresholds[ties[len(ties) // 2]]), float(self.f1.max())


def threshold_curve(tally: Tally) -> Curve:
    """In steps of 0.001, so that a threshold gives the same figures when it is typed back."""
    thresholds, truths = np.arange(5, 1000) / 1000, int(tally.truths.sum())
    scores = tally.matches["score"]
    found, right = (
        len(part) - np.sort(part).searchsorted(thresholds.astype(np.float32), side="right")
        for part in (scores, scores[tally.matches["hit"]])
    )
    precision = right / np.where(found > 0, found, np.nan)
    f1 = 2 * right / np.maximum(found + truths, 1)
    return Curve(thresholds, precision, right / max(truths, 1), f1)


def _own_ious(found: Found, truths: Boxes) -> NDArray[np.float32]:
    """Detections x (boxes + 1): 0 between different classes, and in the last column."""
    table = np.zeros((len(found.boxes), len(truths) + 1), np.float32)
    table[:, :-1] = ious(found.boxes, truths[:, 1:]) * (found.classes[:, None] == truths[:, 0])
    return table


def match_image(
    found: Found, truths: Boxes, spared: Boxes, iou_thresh: float
) -> tuple[NDArray[np.void], NDArray[np.bool_]]:
    """Each detection's match, and whether it counts: one that lies on a spared box does not."""
    table = _own_ious(found, truths)
    matches = np.zeros(len(table), _MATCH)
    matches["label"], matches["score"] = found.classes, found.scores
    matches["iou"], matches["truth"] = table.max(axis=1), table.argmax(axis=1)
    # A detection has only its best box. If a better detection took that, it is a false one.
    fits = matches["iou"] > iou_thresh
    _, firsts = np.unique(matches["truth"][fits], return_index=True)
    matches["hit"][np.flatnonzero(fits)[firsts]] = True
    return matches, fits | ~(_own_ious(found, spared).max(axis=1) > iou_thresh)
