"""How well a model counts: its detections of each class in each image, against the labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from darknetpy.dataset.lists import ValidationSet
from darknetpy.evaluation.matching import Matches
from darknetpy.evaluation.thresholds import labels_in


@dataclass(frozen=True)
class ClassCount:
    name: str
    images: int  # in which the class is labelled or detected
    exact: int  # of those
    labelled: int
    counted: int
    mean_error: float  # in those images, whether too many or too few


@dataclass(frozen=True)
class Miscount:
    image: str
    name: str  # of the class
    labelled: int
    counted: int


@dataclass(frozen=True)
class CountErrors:
    images: int
    exact: int  # images in which every class's count is right
    classes: list[ClassCount]
    miscounts: list[Miscount]  # the largest first


def count_errors(kept: Matches, images: ValidationSet, places: Sequence[int]) -> CountErrors:
    """`kept` are the matches of the detections above the model's thresholds."""
    names = images.names
    owners, labels = labels_in(images.truths, places)
    of_labels = owners * len(names) + labels
    of_detections = kept["image"].astype(np.int64) * len(names) + kept["label"]
    cells, rows = np.unique(np.concatenate([of_labels, of_detections]), return_inverse=True)
    labelled, counted = (
        np.bincount(part, minlength=len(cells)) for part in np.split(rows, [len(labels)])
    )
    owners, labels = np.divmod(cells, len(names))
    errors = np.abs(counted - labelled)
    columns = None, errors == 0, labelled, counted, errors
    totals = [np.bincount(labels, column, len(names)).astype(int).tolist() for column in columns]
    classes = [
        ClassCount(name, present, exact, wanted, found, error / max(present, 1))
        for name, present, exact, wanted, found, error in zip(names, *totals, strict=True)
    ]
    wrong = np.argsort(-errors, kind="stable")[: np.count_nonzero(errors)]
    miscounts = [
        Miscount(images.truths.images[image], names[label], wanted, found)
        for image, label, wanted, found in np.c_[owners, labels, labelled, counted][wrong].tolist()
    ]
    return CountErrors(len(places), len(places) - len(set(owners[wrong])), classes, miscounts)
