"""Precision, recall and F1 at every threshold, in folds, to cross-validate a choice."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from darknetpy.dataset.index import Dataset
from darknetpy.evaluation.matching import THRESHOLDS, Matches
from darknetpy.evaluation.precision import Doubles
from darknetpy.inference.runtime import DARKNETS

FOLDS = 5
PLATEAU = 0.015  # of F1: how far below the peak it ends
LEAST_THRESH = 0.02


class Curve(NamedTuple):
    """How many boxes are found, right and labelled, at each of THRESHOLDS.

    Those are in steps of 0.001, so that a threshold gives the same figures when it is typed back.
    """

    found: Doubles
    right: Doubles
    labelled: Doubles

    @property
    def thresholds(self) -> Doubles:
        return THRESHOLDS

    @property
    def precision(self) -> Doubles:
        """NaN where nothing is detected."""
        return self.right / np.where(self.found > 0, self.found, np.nan)

    @property
    def recall(self) -> Doubles:
        return self.right / np.maximum(self.labelled, 1)

    @property
    def f1(self) -> Doubles:
        return 2 * self.right / np.maximum(self.found + self.labelled, 1)

    @property
    def smooth_f1(self) -> Doubles:
        """The mean over thresholds within 0.02."""
        return np.convolve(np.pad(self.f1, 20, mode="edge"), np.full(41, 1 / 41), "valid")

    def peak(self) -> float:
        """The threshold with the best F1, or the middle one of a tie."""
        f1 = self.f1
        ties = np.flatnonzero(f1 == f1.max())
        return float(THRESHOLDS[ties[len(ties) // 2]])

    def middle_of_plateau(self) -> float:
        """The peak itself follows the luck of a few boxes, and does less well on other images."""
        if not self.right.any():
            return DARKNETS.thresh
        f1 = self.smooth_f1
        plateau = THRESHOLDS[f1 >= f1.max() - min(PLATEAU, f1.max() / 10)]
        return max(round(float(plateau[len(plateau) // 2]), 2), LEAST_THRESH)


def fold_of(places: NDArray[np.integer], images: Sequence[int]) -> NDArray[np.intp]:
    """Each fold is a stretch of `images`, since neighbours in a list are often alike."""
    ranks = np.searchsorted(images, places)
    return np.minimum(ranks * FOLDS // max(len(images), 1), FOLDS - 1)


def sweep(
    matches: Matches, truths: Dataset, images: Sequence[int], groups: NDArray[np.intp] | None = None
) -> Doubles:
    """Folds x groups x a Curve's rows x THRESHOLDS. `groups` has each class's: by default, 0."""
    if groups is None:
        classes = max(matches["label"].max(initial=0), truths.boxes[:, 0].max(initial=0)) + 1
        groups = np.zeros(int(classes), np.intp)
    cells = FOLDS, int(groups.max()) + 1
    shape = *cells, len(THRESHOLDS) + 1
    passed = THRESHOLDS.astype(np.float32).searchsorted(matches["score"])
    bins = np.ravel_multi_index(
        (fold_of(matches["image"], images), groups[matches["label"]], passed), shape
    )
    found, right = (
        np.bincount(bins, weights, np.prod(shape)).reshape(shape)[..., :0:-1].cumsum(-1)[..., ::-1]
        for weights in (matches["count"], matches["hit"])
    )
    owners, labels = labels_in(truths, images)
    labelled = np.zeros(cells)
    np.add.at(labelled, (fold_of(owners, images), groups[labels]), 1)
    return np.stack(np.broadcast_arrays(found, right, labelled[..., None]), axis=2)


def labels_in(truths: Dataset, images: Sequence[int]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The image and the class of each labelled box in these images."""
    owners = np.arange(len(truths)).repeat(np.diff(truths.starts))
    rows = np.isin(owners, images)
    return owners[rows], truths.boxes[rows, 0].astype(np.intp)


def overall(table: Doubles) -> Curve:
    """Of all the folds and groups of a sweep together."""
    return Curve(*table.sum(axis=(0, 1)))


def best_thresh(matches: Matches, truths: Dataset, images: Sequence[int]) -> float:
    """One for all classes, as these images choose it."""
    own = matches[np.isin(matches["image"], images)]
    return overall(sweep(own, truths, images)).middle_of_plateau()


def counts_at(fold: Doubles, thresholds: Sequence[float] | float) -> Doubles:
    """Found, right and labelled in one fold of a sweep, at a threshold for each group, or all."""
    columns = THRESHOLDS.searchsorted(np.subtract(thresholds, 1e-9)).clip(max=len(THRESHOLDS) - 1)
    return np.asarray(fold[np.arange(len(fold)), :, columns].sum(axis=0))


def f1_of(counts: Doubles) -> float:
    found, right, labelled = counts.tolist()
    return float(2 * right / max(found + labelled, 1))


def held_out_f1(table: Doubles, choose: Callable[[Doubles], Sequence[float] | float]) -> float:
    """With each fold of a sweep judged at the thresholds that the other folds choose."""
    counts = [counts_at(fold, choose(np.delete(table, i, 0))) for i, fold in enumerate(table)]
    return f1_of(np.sum(counts, axis=0))
