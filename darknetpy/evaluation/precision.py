"""Matching detections to labelled boxes, and Darknet's average precision."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from darknetpy.dataset.index import Dataset
from darknetpy.evaluation.detect import Detections
from darknetpy.formats.labels import Boxes

_MATCH = np.dtype([("label", np.int32), ("score", np.float32), ("hit", bool), ("iou", np.float32)])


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


def score(
    detections: Iterable[tuple[int, Detections]],
    truths: Dataset,
    difficult: Dataset | None,
    classes: int,
    scoring: Scoring,
) -> Scores:
    """`detections` gives each image that counts, by its place in `truths`."""
    parts, labels = [np.zeros(0, _MATCH)], [truths.boxes[:0, 0]]
    for image, found in detections:
        labels.append(truths.boxes_of(image)[:, 0])
        spared = difficult.boxes_of(image) if difficult else truths.boxes[:0]
        parts.append(_match(found, truths.boxes_of(image), spared, scoring.iou_thresh))
    matches = np.concatenate(parts)
    matches = matches[np.lexsort((-matches["score"], matches["label"]))]
    counts = np.bincount(np.concatenate(labels).astype(int), minlength=classes)
    results = []
    for label, own in enumerate(
        np.split(matches, matches["label"].searchsorted(range(1, classes)))
    ):
        hits = own["hit"][own["score"] > scoring.thresh]
        precision = average_precision(own["hit"], counts[label], scoring.points)
        results.append(ClassScore(precision, int(hits.sum()), int((~hits).sum())))
    ious = (matches["iou"] * matches["hit"])[matches["score"] > scoring.thresh]
    mean_iou = float(ious.sum()) / max(len(ious), 1)
    return Scores(scoring, results, len(matches), int(counts.sum()), mean_iou)


def average_precision(hits: NDArray[np.bool_], truths: int, points: int) -> float:
    """`hits` says of each detection, best first, whether it is a true one."""
    if truths == 0 or len(hits) == 0:
        return 0
    found = hits.cumsum()
    envelope = np.maximum.accumulate((found / np.arange(1, len(hits) + 1))[::-1])[::-1]
    if points == 0:
        return float(envelope[hits].sum() / truths)
    reached = np.searchsorted(found / truths, np.arange(points) / (points - 1))
    return float(np.append(envelope, 0)[reached].mean())


def _ious(found: Detections, truths: Boxes) -> NDArray[np.float32]:
    """Detections x (boxes + 1): 0 between different classes, and in the last column."""
    (x, y, w, h), (labels, tx, ty, tw, th) = found.boxes.T[:, :, None], truths.T
    across = np.minimum(x + w / 2, tx + tw / 2) - np.maximum(x - w / 2, tx - tw / 2)
    down = np.minimum(y + h / 2, ty + th / 2) - np.maximum(y - h / 2, ty - th / 2)
    shared = across.clip(0) * down.clip(0) * (found.classes[:, None] == labels)
    ious = np.zeros((len(x), len(truths) + 1), np.float32)
    with np.errstate(all="ignore"):  # an untrained net's boxes can be infinite
        np.divide(shared, w * h + tw * th - shared, out=ious[:, :-1], where=shared > 0)
    return ious


def _match(found: Detections, truths: Boxes, spared: Boxes, iou_thresh: float) -> NDArray[np.void]:
    ious = _ious(found, truths)
    matches = np.zeros(len(ious), _MATCH)
    matches["label"], matches["score"], matches["iou"] = found.classes, found.scores, ious.max(1)
    # A detection has only its best box. If a better detection took that, it is a false one.
    fits = matches["iou"] > iou_thresh
    _, firsts = np.unique(ious.argmax(1)[fits], return_index=True)
    matches["hit"][np.flatnonzero(fits)[firsts]] = True
    kept: NDArray[np.void] = matches[fits | ~(_ious(found, spared).max(1) > iou_thresh)]
    return kept
