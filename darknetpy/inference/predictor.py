"""From images to the boxes that survive the threshold and NMS."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from darknetpy import progress
from darknetpy.errors import FileError
from darknetpy.formats.image import Image, ImageReader
from darknetpy.formats.labels import Boxes
from darknetpy.inference import tiles
from darknetpy.inference.classes import ClassMap
from darknetpy.inference.found import Found, ImageWindow, corners
from darknetpy.inference.prefetch import prefetch
from darknetpy.inference.resize import Floats, Size, size_of
from darknetpy.inference.runtime import Runtime
from darknetpy.inference.selection import Selection
from darknetpy.inference.views import View, cut, labels_for
from darknetpy.inference.voting import voted


class _Prepared(NamedTuple):
    """An image, as the net's inputs."""

    size: Size
    windows: list[ImageWindow]
    views: Iterable[View]


class Candidates(NamedTuple):
    """An image's boxes before NMS: those of each window, relative to the net's input."""

    size: Size
    windows: list[ImageWindow]
    parts: list[Found]


class Predictor:
    """Resizes or tiles images for a runtime, and selects among the boxes that it gives.

    With `classes`, its boxes have the numbers of another list of names.
    """

    def __init__(self, runtime: Runtime, classes: ClassMap | None = None) -> None:
        self.runtime = runtime
        self._classes = None if classes is None or classes.changes_nothing else classes
        self.framing = runtime.framing
        self.selection = runtime.selection  # the model's own
        if self._classes:
            self.selection = self._classes.reordered(self.selection)
        self.reported = set[str]()  # the images that scoring has warned of
        self.reader = ImageReader(
            self.framing.channels, self.framing.pixel_range, progress.warner()
        )

    def detect(self, image: Image, selection: Selection) -> Found:
        candidates = next(self._run([self._prepare(image, None)], selection))
        return self.select(candidates, selection)

    def detect_many(
        self,
        images: Sequence[str | Image],
        selection: Selection,
        labels: Callable[[int], Boxes] | None = None,
    ) -> Iterator[Found | FileError]:
        """`labels` gives the boxes of the image at a position, and so asks for its loss too."""
        for item in self.candidates_of(images, selection, labels):
            yield item if isinstance(item, FileError) else self.select(item, selection)

    def candidates_of(
        self,
        images: Sequence[str | Image],
        selection: Selection,
        labels: Callable[[int], Boxes] | None = None,
    ) -> Iterator[Candidates | FileError]:
        """In batches. Threads read the next batch while the net has this one."""

        def load(position: int) -> _Prepared:
            image = images[position]
            if isinstance(image, str):
                image = self.reader.read(image)
            return self._prepare(image, labels(position) if labels else None)

        count = 1 if self.framing.tile else self.runtime.batch
        for batch in prefetch(load, range(len(images)), count, self.runtime.threads):
            readable = [item for item in batch if not isinstance(item, FileError)]
            found = self._run(readable, selection)
            for item in batch:
                yield item if isinstance(item, FileError) else next(found)

    def select(self, candidates: Candidates, selection: Selection) -> Found:
        """NMS, box voting, and the merging of windows."""
        size, windows, before = candidates
        lowest = selection.at(selection.lowest_thresh)
        parts = [
            self._detections(found, window.size, lowest)
            for found, window in zip(before, windows, strict=True)
        ]
        found = parts[0]
        if self.framing.tile:
            found = tiles.merge(parts, windows, size, selection.nms_agnostic)
        if self.runtime.clips_boxes:
            found = replace(found, boxes=_clipped(found.boxes))
        if selection.class_thresh:
            found = found.only(found.scores > selection.thresh_of(found.classes))
        return replace(
            found,
            size=size,
            highest=max(part.highest for part in parts),
            loss=sum(part.loss for part in parts) / len(parts),
        )

    def _prepare(self, image: Image, labels: Boxes | None) -> _Prepared:
        size = size_of(image)
        if not self.framing.tile:
            whole = ImageWindow(0, 0, *size)
            return _Prepared(size, [whole], [self._view(image, whole, labels)])
        windows = tiles.windows_of(size, self.framing)
        # A large image's windows would take gigabytes as floats, so each is made when it is due.
        return _Prepared(size, windows, (self._view(image, each, labels) for each in windows))

    def _view(self, image: Image, window: ImageWindow, labels: Boxes | None) -> View:
        if labels is not None:
            labels = labels_for(window, labels, size_of(image), self.framing)
        return View(self.runtime.prepare(cut(image, window)), window.size, labels)

    def _run(self, images: list[_Prepared], selection: Selection) -> Iterator[Candidates]:
        found = self._run_views(chain.from_iterable(image.views for image in images), selection)
        for size, windows, _ in images:
            yield Candidates(size, windows, list(islice(found, len(windows))))

    def _run_views(self, views: Iterator[View], selection: Selection) -> Iterator[Found]:
        selection = selection.at(selection.least_score)
        while batch := list(islice(views, self.runtime.batch)):
            for found in self.runtime.candidates(batch, selection):
                yield self._classes.renumbered(found) if self._classes else found

    def _detections(self, found: Found, size: Size, selection: Selection) -> Found:
        """Among a view's candidates, relative to the view before it was fitted."""
        if len(found.scores) == 0:
            return found
        # NMS comes after the letter box is undone, since DIoU depends on the boxes' proportions.
        boxes = self.runtime.unfit(found.boxes, size)
        found = replace(found, boxes=boxes)
        if not selection.box_voting:
            return self._survivors(found, size, selection)
        kept = self._survivors(found.only(found.scores > selection.thresh), size, selection)
        kept = voted(kept, found, selection.box_voting)
        order = np.lexsort((-kept.scores, kept.classes))
        return kept.only(order[kept.scores[order] > selection.thresh])

    def _survivors(self, found: Found, size: Size, selection: Selection) -> Found:
        if len(found.scores) == 0:
            return found
        groups = np.zeros_like(found.classes) if selection.nms_agnostic else found.classes
        order = np.lexsort((-found.scores, groups))
        groups = groups[order]
        boxes = found.boxes[order]
        compared = boxes * np.array(size * 2, np.float32) if selection.in_pixels else boxes
        changes = np.flatnonzero(groups[1:] != groups[:-1]) + 1
        starts = np.concatenate([[0], changes, [len(boxes)]])
        beta = None if selection.by_objectness else self.runtime.nms_beta
        keep = self.runtime.suppress(compared, starts, selection.most_overlap, beta)
        found = found.only(order[keep])
        if selection.nms_agnostic:
            found = found.only(np.argsort(found.classes, kind="stable"))
        return found


def _clipped(boxes: Floats) -> Floats:
    low, high = np.hsplit(corners(boxes, (1, 1)).clip(0, 1), 2)
    return np.hstack([(low + high) / 2, high - low], dtype=np.float32)
