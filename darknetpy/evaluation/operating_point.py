"""The thresholds and NMS settings that give a model its best F1, and that F1 on other images."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from darknetpy.dataset.index import Dataset
from darknetpy.evaluation.headline import Headline
from darknetpy.evaluation.holdout import ScoredList
from darknetpy.evaluation.precision import Doubles
from darknetpy.evaluation.shortlist import Shortlist
from darknetpy.evaluation.thresholds import (
    FOLDS,
    LEAST_THRESH,
    Curve,
    counts_at,
    f1_of,
    fold_of,
    held_out_f1,
    labels_in,
    overall,
    sweep,
)
from darknetpy.inference.found import ious
from darknetpy.inference.selection import Selection

NMS_THRESHOLDS = (0.45, 0.3, 0.6, 0.2, 0.75, 0.1)  # the nearest to Darknet's first
MARGIN = 0.003  # of F1: a simpler setting this near to the best is as good
MARGIN_BOXES = 2  # and so is one that differs by about so many boxes
MOST_COST = 0.01  # of the score, that an NMS may lose for a better F1
MOST_IMAGES = 500  # that take part in the choice
ENOUGH_BOXES = 30  # for a class to choose its own threshold
# NMS ignores classes if no more than these shares of the labels would suppress another class's.
OVERLAPS_IN_ALL = 0.01
OVERLAPS_IN_A_CLASS = 0.1


@dataclass(frozen=True)
class OperatingPoint:
    selection: Selection
    f1: float  # cross-validated
    images: list[int]  # that chose it
    by_fold: list[Selection]  # what is chosen without each fold of those

    def chosen_without(self, image: int) -> Selection:
        return self.by_fold[int(fold_of(np.array(image), self.images))]


def choose_operating_point(
    shortlist: Shortlist,
    places: Sequence[int],
    training: Dataset | None,
    iou_thresh: float,
    fixed: Collection[str] = (),
) -> OperatingPoint:
    """On the images at `places`. The keys in `fixed` stay as the model has them.

    The training labels only help to tell whether classes overlap.
    """
    truths = shortlist.images.truths
    sample = spread(shortlist.among(places), MOST_IMAGES)
    shortlist = shortlist.trimmed(sample, LEAST_THRESH)
    own = shortlist.predictor.selection
    boxes = np.bincount(labels_in(truths, sample)[1], minlength=len(shortlist.images.names))
    is_common = boxes >= ENOUGH_BOXES
    groups = is_common.cumsum() * is_common  # the rare classes share group 0
    trials, usual = _nms_trials(shortlist, training, iou_thresh, fixed)
    tables = {
        nms: sweep(np.concatenate(headline.by_class), truths, sample, groups)
        for nms, headline in trials.items()
    }
    costs = {nms: _cost(headline, usual) for nms, headline in trials.items()}

    def nms_without(left_out: int) -> Selection:
        folds = np.arange(FOLDS) != left_out
        allowed = {
            x: table[folds] for x, table in tables.items() if costs[x][left_out] <= MOST_COST
        }
        heights = {nms: overall(table).smooth_f1.max() for nms, table in allowed.items()}
        highest = max(heights.values())
        return next(x for x, table in allowed.items() if heights[x] >= highest - _margin(table))

    # The score is measured at this NMS, so no fold may move it further than the others would.
    best = min(map(nms_without, range(FOLDS)), key=list(trials).index)

    def choose(left_out: int) -> Selection:
        selection = _with_thresholds(best, tables[best][np.arange(FOLDS) != left_out], groups)
        if "detect_thresh" in fixed:
            selection = selection.at(own.thresh)
        if "class_thresh" in fixed:
            selection = selection._replace(class_thresh=own.class_thresh)
        return selection

    *by_fold, chosen = map(choose, range(FOLDS + 1))  # the last leaves none out
    counts = np.zeros(3)
    for fold, selection in enumerate(by_fold):
        thresholds = np.full(groups.max() + 1, selection.thresh)
        thresholds[groups] = selection.class_thresh or selection.thresh
        counts += counts_at(tables[best][fold], thresholds.tolist())
    return OperatingPoint(chosen, f1_of(counts), sample, by_fold)


def _nms_trials(
    shortlist: Shortlist, training: Dataset | None, iou_thresh: float, fixed: Collection[str]
) -> tuple[dict[Selection, Headline], Headline]:
    """The settings to choose among, the preferred first, and the score at the plainest of them."""
    images = shortlist.images
    own = shortlist.predictor.selection

    @cache
    def trial(nms_thresh: float, agnostic: bool) -> tuple[Selection, Headline]:
        nms = own.overruled(LEAST_THRESH, nms_thresh, None if "nms_agnostic" in fixed else agnostic)
        return nms, Headline.of(shortlist, ScoredList("", images), nms, iou_thresh)

    thresholds = [own.nms_thresh] if "nms_thresh" in fixed else NMS_THRESHOLDS
    labels, overlaps = _overlaps_across_classes([images.truths, *filter(None, [training])])
    agnostic = [len(images.names) > 1 and _is_rare(overlaps > x, labels) for x in thresholds]
    plain, usual = trial(thresholds[0], False)
    # Across classes, NMS can silence a rare class that looks like a common one.
    if agnostic[0] and _cost(trial(thresholds[0], True)[1], usual)[-1] > MOST_COST:
        agnostic = [False] * len(thresholds)
    return dict(map(trial, thresholds, agnostic)) | {plain: usual}, usual


def _cost(headline: Headline, usual: Headline) -> Doubles:
    """How much lower the score is, without each fold and then on them all."""
    losses = usual.without_each_fold - headline.without_each_fold
    return np.asarray(np.nansum(losses, axis=0) / np.isfinite(losses).sum(axis=0).clip(1))


def _with_thresholds(nms: Selection, table: Doubles, groups: NDArray[np.intp]) -> Selection:
    """One for each class, if that does better on folds that did not choose them."""
    selection = nms.at(_one_threshold(table))
    if len(set(groups.tolist())) > 1:
        gain = held_out_f1(table, _group_thresholds) - held_out_f1(table, _one_threshold)
        if gain > _margin(table):
            thresholds = _group_thresholds(table)
            return selection._replace(class_thresh=tuple(thresholds[x] for x in groups))
    return selection


def _margin(table: Doubles) -> float:
    return max(MARGIN, MARGIN_BOXES / max(float(overall(table).labelled[0]), 1))


def _one_threshold(table: Doubles) -> float:
    return overall(table).middle_of_plateau()


def _group_thresholds(table: Doubles) -> list[float]:
    general = _one_threshold(table)
    curves = [Curve(*rows) for rows in table.sum(axis=0)[1:]]
    return [general, *(x.middle_of_plateau() if x.right.any() else general for x in curves)]


def spread(items: Sequence[int], most: int) -> list[int]:
    """Evenly, from the first to the last."""
    places = np.linspace(0, len(items) - 1, min(len(items), most)).round()
    return [items[int(place)] for place in places]


def _overlaps_across_classes(datasets: Sequence[Dataset]) -> tuple[NDArray[np.int64], Doubles]:
    """Each labelled box's class, and its highest IoU with a box of another class."""
    labels = []
    overlaps = []
    for dataset in datasets:
        for image in spread(range(len(dataset)), 4 * MOST_IMAGES):
            boxes = dataset.boxes_of(image)
            table = ious(boxes[:, 1:], boxes[:, 1:]) * (boxes[:, :1] != boxes[:, 0])
            labels.append(boxes[:, 0])
            overlaps.append(table.max(axis=1, initial=0))
    return np.concatenate(labels).astype(np.int64), np.concatenate(overlaps).astype(np.float64)


def _is_rare(is_overlapped: NDArray[np.bool_], labels: NDArray[np.int64]) -> bool:
    """One such box in a class may be a slip, however few the class has."""
    counts = np.bincount(labels, is_overlapped)
    allowed = np.maximum(OVERLAPS_IN_A_CLASS * np.bincount(labels), 1)
    return bool(counts.sum() <= OVERLAPS_IN_ALL * len(labels) and (counts <= allowed).all())
