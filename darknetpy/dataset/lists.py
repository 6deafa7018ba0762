"""The parts of a project that a command needs, checked together so that there is one report."""

import os
from dataclasses import dataclass

import numpy as np

from darknetpy import progress
from darknetpy.dataset.index import Dataset, index_list
from darknetpy.dataset.listing import read_listing
from darknetpy.dataset.partial import partial_remark, with_labelled
from darknetpy.dataset.problems import NAMES, Problems
from darknetpy.errors import FileError, Place
from darknetpy.formats.datafile import SPLITS, DataFile
from darknetpy.formats.labels import have_same_boxes, label_lines
from darknetpy.formats.model_labelled import read_model_labelled


@dataclass(frozen=True)
class ValidationSet:
    truths: Dataset
    difficult: Dataset | None
    names: list[str]


class ImageLists:
    """Call the methods for the parts that are needed, and then `settle`."""

    def __init__(
        self, data: DataFile, classes: int | None, classes_place: Place | None = None
    ) -> None:
        self.data, self.classes, self.classes_place = (
            data,
            classes,
            classes_place or Place("the cfg"),
        )
        self.problems = Problems()
        self._lists: dict[str, Dataset] = {}

    def training(self, decode: bool = True) -> Dataset:
        return self._index("train", decode)

    def validation(self) -> ValidationSet:
        data = self.data
        if not data.file("valid"):
            progress.warn(f"{data.path} has no valid list, so mAP is of the training images.")
        truths, difficult = self._index("valid" if data.file("valid") else "train"), None
        if entry := data.file("difficult"):
            difficult = index_list(data, "difficult", self.classes, self.problems, decode=False)
            usable = np.ones(len(truths), bool) if truths.usable is None else truths.usable
            if len(difficult) != len(usable):
                raise FileError(
                    entry.place,
                    f"{entry.value} has {len(difficult)} lines, but {truths.path} has "
                    f"{len(usable)}. Give it one line for each validation image, in order.",
                )
            difficult = difficult.only(usable)
        return ValidationSet(truths, difficult, self.names())

    def splits(self) -> dict[str, Dataset]:
        """Each list that there is, once."""
        paths = {key: entry.value for key in SPLITS if (entry := self.data.file(key))}
        firsts = {os.path.realpath(path): key for key, path in reversed(paths.items())}
        return {key: self._index(key) for key in paths if key in firsts.values()}

    def names(self) -> list[str]:
        assert self.classes is not None
        try:
            return self.data.names(self.classes, self.classes_place)
        except FileError as error:
            entry = self.data.file("names")
            if entry is None or not os.path.isfile(entry.value):
                raise
            self.problems.add(NAMES, str(error))
            return [str(label) for label in range(self.classes)]

    def check_the_rest(self) -> None:
        """Training needs no names and no valid list, but should not contradict them."""
        for key in ("names", "valid"):
            entry = self.data.file(key)
            if entry and not os.path.isfile(entry.value):
                progress.warn(f"{entry.place}: there is no {entry.value}. Scoring will need it.")
            elif entry and key == "names":
                self.names()
            elif entry and os.path.getsize(entry.value):
                self._warn_of_overlap()

    def settle(self, skip_bad: bool) -> None:
        self.problems.settle(skip_bad)
        for key, dataset in self._lists.items():
            if len(dataset) == 0 or (key == "train" and len(dataset.boxes) == 0):
                raise FileError(
                    dataset.path, "no usable image here has a box. Check the label files."
                )
            if repeats := _repeated_boxes(dataset):
                progress.warn(
                    f"{len(repeats)} duplicate boxes in {dataset.path}, the first in the labels of "
                    f"{dataset.images[repeats[0]]}. Each counts twice; delete the repeated lines."
                )

    def _index(self, key: str, decode: bool = True) -> Dataset:
        if key not in self._lists:
            dataset = index_list(self.data, key, self.classes, self.problems, decode)
            if self.classes is not None and self.data.file("unlabelled"):
                names = self.data.names(self.classes, self.classes_place)
                dataset = with_labelled(dataset, self.data.unlabelled(names), names)
                if remark := partial_remark(dataset, names):
                    progress.notice(remark)
            if count := _still_model_labelled(dataset, os.path.dirname(self.data.path)):
                progress.notice(
                    f"{count:,} images of {dataset.path} are model-labelled, and nobody has "
                    "corrected them."
                )
            self._lists[key] = dataset
        return self._lists[key]

    def _warn_of_overlap(self) -> None:
        if valid := self._lists.get("valid"):
            path, images = valid.path, valid.images
        else:
            path, listed = read_listing(self.data, "valid")
            images = [entry.image for entry in listed]
        trained = set(map(os.path.abspath, self._lists["train"].images))
        if shared := [image for image in images if os.path.abspath(image) in trained]:
            progress.warn(
                f"{len(shared)} images of {path} are in both the training and validation lists, "
                f"such as {shared[0]}. Its mAP will be too high."
            )


def _still_model_labelled(dataset: Dataset, folder: str) -> int:
    written = read_model_labelled(folder)
    texts = (written.get(os.path.basename(image)) for image in dataset.images)
    return sum(
        have_same_boxes(text, "\n".join(label_lines(dataset.boxes_of(row))))
        for row, text in enumerate(texts)
        if text is not None
    )


def _repeated_boxes(dataset: Dataset) -> list[int]:
    """The image of each box that repeats another of that image's, found by sorting their hashes."""
    images = np.arange(len(dataset), dtype=np.uint64).repeat(np.diff(dataset.starts))
    hashes = images.copy()
    for column in dataset.boxes.view(np.uint32).T:
        hashes = (hashes ^ (hashes >> np.uint64(29))) * np.uint64(0x9E3779B97F4A7C15) + column
    ordered = np.sort(hashes)
    if (ordered[1:] != ordered[:-1]).all():
        return []
    return np.delete(images, np.unique(hashes, return_index=True)[1]).astype(int).tolist()  # type: ignore[no-any-return]
