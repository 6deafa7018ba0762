"""Darknet's average precision, from the matches of a list's images."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from darknetpy.dataset.index import Dataset
from darknetpy.dataset.lists import ValidationSet
from darknetpy.evaluation import matching
from darknetpy.evaluation.matching import MATCH, Matches
from darknetpy.inference.found import Found

Doubles = NDArray[np.float64]
Counts = NDArray[np.int64]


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
    unscored: int = 0  # how many classes have no labelled box

    @property
    def mean_average_precision(self) -> float:
        # Classes without a box count too, as 0.
        return sum(score.average_precision for score in self.classes) / len(self.classes)

    @property
    def scored_mean(self) -> float:
        """Of the classes that have a labelled box."""
        scored = len(self.classes) - self.unscored
        return sum(score.average_precision for score in self.classes) / max(scored, 1)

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

    matches: Matches
    truths: NDArray[np.int64]  # how many boxes each class has
    losses: tuple[float, ...] = ()  # of each image
    at_own_nms: Matches | None = None  # if the model's NMS is not that of mAP
    images: tuple[int, ...] = ()  # the places in the list of those that were scored

    @property
    def counted(self) -> Matches:
        """Those that precision, recall and F1 are taken from."""
        return self.matches if self.at_own_nms is None else self.at_own_nms

    def by_class(self) -> list[Matches]:
        """Each class's matches, best first."""
        matches = matching.ranked(self.matches)
        return np.split(matches, matches["label"].searchsorted(range(1, len(self.truths))))


def match_all(
    detections: Iterable[tuple[int, Found]],
    truths: Dataset,
    difficult: Dataset | None,
    classes: int,
    scoring: Scoring,
) -> Tally:
    """`detections` gives each image that counts, by its place in `truths`."""
    parts: dict[int, list[Matches]] = {0: [np.zeros(0, MATCH)]}  # for AP, and for the counts
    labels = [truths.boxes[:0, 0]]
    losses = []
    places = []
    unjoined = 0
    images = ValidationSet(truths, difficult, [])
    for image, found in detections:
        for use, kept in enumerate(filter(None, (found, found.at_own_nms))):
            matches = matching.matches_in(images, image, kept, scoring.iou_thresh)
            parts.setdefault(use, []).append(matches)
            unjoined += len(matches)
        labels.append(truths.boxes_of(image)[:, 0])
        places.append(image)
        losses.append(found.loss)
        if unjoined > matching.EXACT_DETECTIONS:
            parts = {use: [matching.join(parts[use], classes, scoring.thresh)] for use in parts}
            unjoined = 0
    counts = np.bincount(np.concatenate(labels).astype(int), minlength=classes)
    for_ap, *at_own_nms = (matching.join(own, classes, scoring.thresh) for own in parts.values())
    return Tally(for_ap, counts, tuple(losses), next(iter(at_own_nms), None), tuple(places))


def summarise(tallies: Sequence[Tally], scoring: Scoring) -> Scores:
    """Given in the list's order, its parts score exactly as the whole does."""
    truths = np.sum([tally.truths for tally in tallies], axis=0)
    matches = matching.join([tally.matches for tally in tallies], len(truths), scoring.thresh)
    counted = matches
    if any(tally.at_own_nms is not None for tally in tallies):
        counted = matching.join([tally.counted for tally in tallies], len(truths), scoring.thresh)
    sure = counted[counted["score"] > scoring.thresh]
    rights = np.bincount(sure["label"], sure["hit"], len(truths))
    wrongs = np.bincount(sure["label"], sure["count"], len(truths)) - rights
    results = []
    for label, own in enumerate(Tally(matches, truths).by_class()):
        precision = average_precision(own["hit"], truths[label], scoring.points, own["count"])
        results.append(ClassScore(precision, int(rights[label]), int(wrongs[label])))
    overlap = float(sure["iou"][sure["hit"]].sum(dtype=np.float64))
    mean_iou = overlap / max(int(sure["count"].sum()), 1)
    losses = [loss for tally in tallies for loss in tally.losses]
    loss = sum(losses) / len(losses) if losses else None
    detections = int(matches["count"].sum())
    unscored = int((truths == 0).sum())
    return Scores(scoring, results, detections, int(truths.sum()), mean_iou, loss, unscored)


def average_precision(
    hits: NDArray[np.bool_], truths: int, points: int, counts: Counts | None = None
) -> float:
    """`hits` says of each detection, best first, whether it is a true one.

    With `counts`, an entry of `hits` stands for that many false detections, or for one true one.
    """
    if truths == 0:
        return 0.0
    if points == 0:
        return float(_envelope(hits, counts)[hits].sum() / truths)
    return float(precision_at(hits, truths, np.arange(points) / (points - 1), counts).mean())


def precision_at(
    hits: NDArray[np.bool_], truths: int, recalls: Doubles, counts: Counts | None = None
) -> Doubles:
    """The best precision at each of these recalls or more, and 0 where it is never reached."""
    reached = np.searchsorted(hits.cumsum() / truths, recalls)
    return np.append(_envelope(hits, counts), 0)[reached]


def _envelope(hits: NDArray[np.bool_], counts: Counts | None) -> Doubles:
    ranks = np.arange(1, len(hits) + 1) if counts is None else counts.cumsum()
    return np.maximum.accumulate((hits.cumsum() / ranks)[::-1])[::-1]
