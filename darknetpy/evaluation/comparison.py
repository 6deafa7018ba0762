"""Two models' AP on the same images, with a paired bootstrap interval for the difference."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from darknetpy import progress
from darknetpy.dataset.lists import ValidationSet
from darknetpy.errors import FileError
from darknetpy.evaluation import matching
from darknetpy.evaluation.precision import Counts, Doubles
from darknetpy.evaluation.validation import detect_list
from darknetpy.formats.image import Image
from darknetpy.formats.labels import Boxes
from darknetpy.inference.predictor import Candidates, Predictor
from darknetpy.inference.selection import Selection

RESAMPLES = 1000
CONFIDENCE = 0.95
CELLS = 1 << 22  # resamples x detections, worked out at once
LEAST_KEPT = 1000  # of an image's detections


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


class Ranking(NamedTuple):
    """One class's detections, best first."""

    images: NDArray[np.intp]
    hits: NDArray[np.bool_]


class Renumbered(Predictor):
    """Gives a model's classes their numbers in a project, and drops those that it lacks."""

    def __init__(self, predictor: Predictor, own: Sequence[str], names: Sequence[str]) -> None:
        super().__init__(predictor.runtime)
        self.numbers = np.array([names.index(name) if name in names else -1 for name in own])
        if list(own) == list(names):  # which may repeat a name
            self.numbers = np.arange(len(names))

    def candidates_of(
        self,
        images: Sequence[str | Image],
        selection: Selection,
        labels: Callable[[int], Boxes] | None = None,
    ) -> Iterator[Candidates | FileError]:
        for item in super().candidates_of(images, selection, labels):
            if not isinstance(item, FileError):
                parts = [replace(part, classes=self.numbers[part.classes]) for part in item.parts]
                item = item._replace(parts=[part.only(part.classes >= 0) for part in parts])
            yield item


def rank_detections(
    predictor: Renumbered, images: ValidationSet, iou_thresh: float
) -> dict[int, Ranking]:
    """For each class that the model has."""
    truths = images.truths
    most = max(matching.EXACT_DETECTIONS // len(truths), LEAST_KEPT)
    parts = [np.zeros(0, matching.MATCH)]
    owners = [np.zeros(0, np.intp)]
    floods = 0
    for image, found in detect_list(predictor, truths):
        boxes = truths.boxes_of(image)
        spared = images.difficult.boxes_of(image) if images.difficult else boxes[:0]
        matches, counted = matching.match_image(found, boxes, spared, iou_thresh)
        matches = matches[counted]
        floods += len(matches) > most
        parts.append(matches[np.argsort(-matches["score"], kind="stable")[:most]])
        owners.append(np.full(len(parts[-1]), image))
    if floods:
        progress.warn(f"{floods:,} images have over {most:,} detections, and only those count.")
    matches = np.concatenate(parts)
    order = np.argsort(-matches["score"], kind="stable")
    matches = matches[order]
    places = np.concatenate(owners)[order]
    rows = {label: matches["label"] == label for label in predictor.numbers.tolist() if label >= 0}
    return {label: Ranking(places[own], matches["hit"][own]) for label, own in rows.items()}


def compare_rankings(
    first: dict[int, Ranking], second: dict[int, Ranking], images: ValidationSet
) -> Comparison:
    truths = images.truths
    count = len(truths)
    boxes = np.zeros((count, len(images.names)), np.int64)
    owners = np.arange(count).repeat(np.diff(truths.starts))
    np.add.at(boxes, (owners, truths.boxes[:, 0].astype(int)), 1)
    # How often each resample holds each image. The first row is the list itself.
    weights = np.random.default_rng(0).multinomial(count, [1 / count] * count, 1 + RESAMPLES)
    weights[0] = 1

    table = np.full((2, len(images.names), len(weights)), np.nan)
    for side, rankings in enumerate((first, second)):
        for label, ranking in rankings.items():
            table[side, label] = weighted_ap(ranking, boxes[:, label], weights)
    totals = boxes.sum(axis=0)
    classes = [
        _difference(name, int(totals[label]), table[:, label])
        for label, name in enumerate(images.names)
    ]
    is_shared = np.isfinite(table).all(axis=0)
    with np.errstate(invalid="ignore"):
        means = np.where(is_shared, table, 0).sum(axis=1) / is_shared.sum(axis=0)
    mean = _difference("mean", int(totals[is_shared[:, 0]].sum()), means)
    return Comparison(mean, classes, count, truths.path)


def weighted_ap(ranking: Ranking, boxes: Counts, weights: Counts) -> Doubles:
    """The area under the curve for each row of `weights`, or NaN where it holds no box."""
    hits = np.flatnonzero(ranking.hits)
    images = ranking.images[: hits.max(initial=-1) + 1]
    areas = []
    for rows in np.array_split(weights, 1 + len(weights) * len(images) // CELLS):
        copies = rows[:, images]
        right = copies[:, hits]
        precision = right.cumsum(axis=1) / copies.cumsum(axis=1)[:, hits].clip(1)
        envelope = np.maximum.accumulate(precision[:, ::-1], axis=1)[:, ::-1]
        areas.append((envelope * right).sum(axis=1))
    totals = weights @ boxes
    return np.asarray(np.concatenate(areas) / np.where(totals > 0, totals, np.nan))


def _difference(name: str, boxes: int, figures: Doubles) -> Difference:
    """`figures` has a row for each model: its AP on the list, and then on each resample."""
    first, second = (None if np.isnan(ap) else ap for ap in figures[:, 0].tolist())
    if first is None or second is None:
        return Difference(name, boxes, first, second, None)
    tail = (1 - CONFIDENCE) / 2
    low, high = np.nanquantile(figures[1, 1:] - figures[0, 1:], [tail, 1 - tail]).tolist()
    return Difference(name, boxes, first, second, (low, high))
