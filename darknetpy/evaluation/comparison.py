"""Two models' AP on the same images, with a paired bootstrap interval for the difference."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from darknetpy.evaluation.headline import Headline
from darknetpy.evaluation.precision import Doubles

RESAMPLES = 1000
CONFIDENCE = 0.95


@dataclass(frozen=True)
class Difference:
    """Shares run from 0 to 1. An AP is None if that model or the list lacks the class."""

    name: str
    boxes: int
    first: float | None
    second: float | None
    interval: tuple[float, float] | None  # of second - first

    @property
    def is_clear(self) -> bool:
        """Whether the interval leaves out 0."""
        return self.interval is not None and (self.interval[0] > 0 or self.interval[1] < 0)


@dataclass(frozen=True)
class Comparison:
    mean: Difference  # over the classes that both models and the list have
    classes: list[Difference]
    images: int
    image_list: str
    where: str  # as in "72 validation images"


def compare_headlines(
    first: Headline, second: Headline, known: Sequence[Collection[int]]
) -> Comparison:
    """Of the same images. `known` lists the classes that each model has."""
    images = first.scored.images
    count = len(first.places)
    # How often each resample holds each image. The first row is the list itself.
    weights = np.random.default_rng(0).multinomial(count, [1 / count] * count, 1 + RESAMPLES)
    weights[0] = 1
    table = np.stack([first.weighted(weights), second.weighted(weights)])
    for side, own in enumerate(known):
        table[side, ~np.isin(range(len(images.names)), list(own))] = np.nan
    totals = np.array(first.boxes)
    classes = [
        _difference(name, int(totals[label]), table[:, label])
        for label, name in enumerate(images.names)
    ]
    is_shared = np.isfinite(table[0] + table[1])
    with np.errstate(invalid="ignore"):
        means = np.where(is_shared, table, 0).sum(axis=1) / is_shared.sum(axis=0)
    mean = _difference("mean", int(totals[is_shared[:, 0]].sum()), means)
    return Comparison(mean, classes, count, images.truths.path, first.where())


def _difference(name: str, boxes: int, figures: Doubles) -> Difference:
    """`figures` has a row for each model: its AP on the list, and then on each resample."""
    first, second = (None if np.isnan(ap) else ap for ap in figures[:, 0].tolist())
    if first is None or second is None:
        return Difference(name, boxes, first, second, None)
    tail = (1 - CONFIDENCE) / 2
    low, high = np.nanquantile(figures[1, 1:] - figures[0, 1:], [tail, 1 - tail]).tolist()
    return Difference(name, boxes, first, second, (low, high))
