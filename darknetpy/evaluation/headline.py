"""The one score that `fit`, the report and `compare` lead with.

It is AP at an IoU of 0.5, with the model's own NMS and box voting and however many detections
there are, as a mean over the classes that have boxes, on images with no twin in training.
"""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from darknetpy.evaluation.holdout import ScoredList
from darknetpy.evaluation.matching import Matches, ranked
from darknetpy.evaluation.precision import Counts, Doubles
from darknetpy.evaluation.shortlist import Shortlist
from darknetpy.evaluation.thresholds import FOLDS, fold_of, labels_in
from darknetpy.inference.selection import Selection

CELLS = 1 << 22  # weightings x detections, worked out at once


@dataclass(frozen=True, eq=False)
class Headline:
    scored: ScoredList
    places: list[int]  # of the images that count
    by_class: list[Matches]  # best first
    iou_thresh: float

    @staticmethod
    def of(
        shortlist: Shortlist, scored: ScoredList, selection: Selection, iou_thresh: float
    ) -> "Headline":
        places = shortlist.among(scored.places)
        matches = ranked(shortlist.matches(selection.at(0), places, iou_thresh))
        firsts = matches["label"].searchsorted(range(1, len(scored.images.names)))
        return Headline(scored, places, np.split(matches, firsts), iou_thresh)

    @cached_property
    def classes(self) -> list[float | None]:
        """Each one's AP, or None if it has no box."""
        aps = self.weighted(np.ones((1, len(self.places)), np.int64))[:, 0]
        return [None if np.isnan(ap) else ap for ap in aps.tolist()]

    @property
    def boxes(self) -> list[int]:
        """Of each class."""
        _, labels = labels_in(self.scored.images.truths, self.places)
        return list(np.bincount(labels, minlength=len(self.by_class)).tolist())

    @property
    def score(self) -> float | None:
        aps = [ap for ap in self.classes if ap is not None]
        return sum(aps) / len(aps) if aps else None

    def worst_first(self) -> list[int]:
        """The classes that have boxes."""
        aps = {label: ap for label, ap in enumerate(self.classes) if ap is not None}
        return sorted(aps, key=aps.__getitem__)

    def weighted(self, weights: Counts) -> Doubles:
        """Classes x rows: AP, or NaN, where each row of `weights` repeats each image so often."""
        owners, labels = labels_in(self.scored.images.truths, self.places)
        owners = np.searchsorted(self.places, owners)
        table = np.full((len(self.by_class), len(weights)), np.nan)
        for label in np.unique(labels):
            own = self.by_class[label]
            totals = weights @ np.bincount(owners[labels == label], minlength=len(self.places))
            areas = _areas(np.searchsorted(self.places, own["image"]), own["hit"], weights)
            np.divide(areas, totals, out=table[label], where=totals > 0)
        return table

    @cached_property
    def without_each_fold(self) -> Doubles:
        """Classes x folds: AP on the other folds. A last column is of all the images."""
        folds = fold_of(np.array(self.places, np.intp), self.places)
        return self.weighted((folds != np.arange(FOLDS + 1)[:, None]).astype(np.int64))

    def where(self) -> str:
        """As in "72 validation images"."""
        scored = self.scored
        count = len(self.places)
        noun = "image" if count == 1 else "images"
        named = f"{scored.kind} {noun}"
        if not scored.kind:
            named = f"{noun} of {Path(scored.images.truths.path).name}"
        if not scored.twins:
            return f"{count:,} {named}"
        if scored.twins.isdisjoint(self.places):
            return (
                f"the {count:,} {named} with no twin in training, of {len(scored.images.truths):,}"
            )
        return f"{count:,} {named} with twins in training, so new images will score less"

    def line(self) -> str:
        if self.score is None:
            return f"There is no score: no box is labelled in {self.where()}."
        count = sum(ap is not None for ap in self.classes)
        measure = f"AP{100 * self.iou_thresh:.0f}" + f" over {count} classes" * (count > 1)
        return f"The score is {self.score:.1%} ({measure}), on {self.where()}."


def _areas(images: Counts, is_hit: NDArray[np.bool_], weights: Counts) -> Doubles:
    """Under the curve of precision against the count of right boxes, for each row of `weights`."""
    hits = np.flatnonzero(is_hit)
    images = images[: hits.max(initial=-1) + 1]
    areas = []
    for rows in np.array_split(weights, 1 + len(weights) * len(images) // CELLS):
        copies = rows[:, images]
        right = copies[:, hits]
        precision = right.cumsum(axis=1) / copies.cumsum(axis=1)[:, hits].clip(1)
        envelope = np.maximum.accumulate(precision[:, ::-1], axis=1)[:, ::-1]
        areas.append((envelope * right).sum(axis=1))
    return np.concatenate(areas)
