"""The images that a model has not trained on: which choose its settings, and which score it."""

import os
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from darknetpy import progress
from darknetpy.dataset.index import Dataset, index_list
from darknetpy.dataset.listing import read_listing
from darknetpy.dataset.lists import ImageLists, ValidationSet
from darknetpy.dataset.partial import with_labelled
from darknetpy.dataset.problems import Problems
from darknetpy.dataset.twins import has_twin
from darknetpy.formats.datafile import DataFile, project_names
from darknetpy.formats.outputs import is_among

FEW_BOXES = 10  # a class's score on fewer is mostly luck


@dataclass(frozen=True)
class ScoredList:
    kind: str  # "validation", "test" or "training", or nothing for any other list
    images: ValidationSet
    twins: frozenset[int] = frozenset()  # the images that have a twin among the training images

    @cached_property
    def places(self) -> list[int]:
        """The images that have no twin, or all of them if those have no box."""
        truths = self.images.truths
        unseen = [image for image in range(len(truths)) if image not in self.twins]
        return unseen if np.diff(truths.starts)[unseen].any() else list(range(len(truths)))

    @property
    def boxes(self) -> list[int]:
        """Of each class, in those images."""
        labels = [self.images.truths.boxes_of(image)[:, 0] for image in self.places]
        counts = np.bincount(np.concatenate(labels).astype(int), minlength=len(self.images.names))
        return list(counts.tolist())


@dataclass(frozen=True)
class Holdout:
    training: Dataset | None
    validation: ScoredList  # chooses the settings, and between models
    test: ScoredList | None = None

    @property
    def valid(self) -> ValidationSet:
        return self.validation.images

    @property
    def leading(self) -> ScoredList:
        """The test list, unless it lacks a class that the validation list can judge."""
        if self.test is None:
            return self.validation
        pairs = zip(self.validation.boxes, self.test.boxes, strict=True)
        is_lacking = any(valid >= FEW_BOXES and not test for valid, test in pairs)
        return self.validation if is_lacking else self.test


def read_holdout(data: DataFile, skip_bad: bool) -> Holdout:
    """For a project that is to be trained."""
    lists = ImageLists(data, len(project_names(data)))
    return holdout_of(lists, skip_bad, lists.training())


def holdout_of(
    lists: ImageLists, skip_bad: bool, training: Dataset | None = None, split: str | None = None
) -> Holdout:
    """`split` is train, valid, test or a list's path. That list is then the only one scored."""
    data = lists.data
    if split is not None:
        data.use_split(split)
    valid = lists.validation()
    lists.settle(skip_bad)
    kind = "validation" if split in (None, "valid") else "test" if split == "test" else ""
    trained = []
    if has_list(data, "train"):
        path, listed = read_listing(data, "train")
        if is_among(path, [valid.truths.path]):
            kind = "training"
        else:
            trained = [entry.image for entry in listed]
    test = _read_test(data, valid) if split is None else None
    # One search serves both lists, so that the training images are read once.
    flags = has_twin(valid.truths.images + (test.truths.images if test else []), trained)
    in_valid, in_test = (
        frozenset(np.flatnonzero(part).tolist()) for part in np.split(flags, [len(valid.truths)])
    )
    validation = ScoredList(kind, valid, in_valid)
    return Holdout(training, validation, ScoredList("test", test, in_test) if test else None)


def has_list(data: DataFile, key: str) -> bool:
    entry = data.file(key)
    return entry is not None and os.path.isfile(entry.value) and os.path.getsize(entry.value) > 0


def _read_test(data: DataFile, valid: ValidationSet) -> ValidationSet | None:
    """Test images often come with no labels, and training needs none of them."""
    if not has_list(data, "test"):
        return None
    path, listed = read_listing(data, "test")
    if is_among(path, [valid.truths.path]):
        return None
    problems = Problems()
    truths = index_list(data, "test", len(valid.names), problems)
    if len(truths.boxes) == 0:
        return None
    if len(truths) < len(listed):
        progress.warn(
            f"{len(listed) - len(truths):,} images of {path} are left out of the score, as they or "
            "their labels cannot be read. `detector map` with -split test lists them."
        )
    truths = with_labelled(truths, data.unlabelled(valid.names), valid.names)
    return ValidationSet(truths, None, valid.names)
