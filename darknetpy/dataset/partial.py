"""Datasets in which some classes are labelled in only some images."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from darknetpy.dataset.index import Dataset
from darknetpy.formats.coco_ids import place_of
from darknetpy.formats.unlabelled import Unlabelled

LEAST_SHARE = 0.5  # of an epoch, for the images in which a class is labelled
MOST_REPEATS = 10


def with_labelled(dataset: Dataset, unlabelled: Unlabelled, names: Sequence[str]) -> Dataset:
    """An image with a box of a class has been labelled for it, whatever the file still says."""
    places = list(map(place_of, dataset.images))
    labelled = np.ones((len(dataset), len(names)), bool)
    for label, name in enumerate(names):
        if images := unlabelled.get(name):
            labelled[:, label] = [place not in images for place in places]
    owners = np.arange(len(dataset)).repeat(np.diff(dataset.starts))
    labelled[owners, dataset.boxes[:, 0].astype(int)] = True
    return dataset if labelled.all() else replace(dataset, labelled=labelled)


def oversampled(dataset: Dataset) -> Dataset:
    """A class that was added with a few images would otherwise be in few of a short run's steps."""
    if dataset.labelled is None:
        return dataset
    counts = dataset.labelled.sum(axis=0)
    wanted = (len(dataset) - counts) / counts.clip(min=1) * LEAST_SHARE / (1 - LEAST_SHARE)
    repeats = (dataset.labelled * wanted).max(axis=1).round().clip(1, MOST_REPEATS).astype(int)
    rows = np.arange(len(dataset)).repeat(repeats).tolist()
    return Dataset(
        dataset.path,
        [dataset.images[row] for row in rows],
        np.concatenate([dataset.boxes_of(row) for row in rows]),
        np.cumsum([0, *np.diff(dataset.starts)[rows]], dtype=np.int64),
        sizes=None if dataset.sizes is None else dataset.sizes[rows],
        levels=None if dataset.levels is None else dataset.levels[rows],
        labelled=dataset.labelled[rows],
        groups=np.unique(dataset.labelled, axis=1, return_inverse=True)[1].ravel(),
    )


def partial_remark(dataset: Dataset, names: Sequence[str]) -> str:
    """Which classes are labelled in how many images, if that is not all."""
    if dataset.labelled is None:
        return ""
    by_count: dict[int, list[str]] = {}
    for name, count in zip(names, dataset.labelled.sum(axis=0).tolist(), strict=True):
        if count < len(dataset):
            by_count.setdefault(count, []).append(name)
    parts = (f"{', '.join(group)} in {count:,}" for count, group in by_count.items())
    return (
        f"some classes are labelled in only some of the {len(dataset):,} images of {dataset.path}: "
        f"{'; '.join(parts)}. The other images count neither for nor against them."
    )
