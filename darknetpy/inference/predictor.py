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
from darknetpy.inference.found import Found, ImageWindow
from darknetpy.inference.prefetch import prefetch
from darknetpy.inference.resize import Size, size_of, unfit_boxes
from darknetpy.inference.runtime import Runtime
from darknetpy.inference.selection import Selection
from darknetpy.inference.views import View, cut, labels_for


class _Prepared(NamedTuple):
    """An image, as the net's inputs."""

    size: Size
    windows: list[ImageWindow]
    views: Iterable[View]


class Predictor:
    """Resizes or tiles images for a runtime, and selects among the boxes that it gives."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.framing = runtime.framing
        self.reader = ImageReader(
            self.framing.channels, self.framing.pixel_range, progress.warner()
        )

    def detect(self, image: Image, selection: Selection) -> Found:
        return next(self._detect_prepared([self._prepare(image, None)], selection))

    def detect_many(
        self,
        images: Sequence[str | Image],
        selection: Selection,
        labels: Callable[[int], Boxes] | None = None,
    ) -> Iterator[Found | FileError]:
        """In batches. Threads read the next batch while the net has this one.

        `labels` gives the boxes of the image at a position, and so asks for its loss too.
        """

        def load(position: int) -> _Prepared:
            image = images[position]
            if isinstance(image, str):
                image = self.reader.read(image)
            return self._prepare(image, labels(position) if labels else None)

        count = 1 if self.framing.tile else self.runtime.batch
        for batch in prefetch(load, range(len(images)), count, self.runtime.threads):
            readable = [item for item in batch if not isinstance(item, FileError)]
            found = self._detect_prepared(readable, selection)
            for item in batch:
                yield item if isinstance(item, FileError) else next(found)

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

    def _detect_prepared(self, images: list[_Prepared], selection: Selection) -> Iterator[Found]:
        found = self._detect_views(chain.from_iterable(image.views for image in images), selection)
        for size, windows, _ in images:
            parts = list(islice(found, len(windows)))
            yield replace(
                tiles.merge(parts, windows, size) if self.framing.tile else parts[0],
                size=size,
                highest=max(part.highest for part in parts),
                loss=sum(part.loss for part in parts) / len(parts),
            )

    def _detect_views(self, views: Iterator[View], selection: Selection) -> Iterator[Found]:
        while batch := list(islice(views, self.runtime.batch)):
            for view, found in zip(batch, self.runtime.candidates(batch, selection), strict=True):
                yield self._survivors(found, view, selection)

    def _survivors(self, found: Found, view: View, selection: Selection) -> Found:
        """What NMS leaves of a view's candidates, relative to the view before it was fitted."""
        if len(found.scores) == 0:
            return found
        found = found.only(np.lexsort((-found.scores, found.classes)))
        # NMS comes after the letter box is undone, since DIoU depends on the boxes' proportions.
        boxes = unfit_boxes(found.boxes, view.size, self.framing.size, self.framing.letter_box)
        compared = boxes * np.array(view.size * 2, np.float32) if selection.in_pixels else boxes
        changes = np.flatnonzero(found.classes[1:] != found.classes[:-1]) + 1
        starts = np.concatenate([[0], changes, [len(boxes)]])
        beta = None if selection.by_objectness else self.runtime.nms_beta
        keep = self.runtime.suppress(compared, starts, selection.nms_thresh, beta)
        return replace(found, boxes=boxes).only(keep)
