"""A batch's boxes, moved as their pixels are, all at once."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from darknetpy.dataset.index import Dataset
from darknetpy.formats.labels import Boxes
from darknetpy.loader.crops import extents_of, swapped
from darknetpy.loader.layout import Layout
from darknetpy.loader.plan import Flags, Reals
from darknetpy.loader.windows import Integers, Size, is_shown

Corners = NDArray[np.float32]  # axis x boxes, as shares of the network's input


class MovedBoxes:
    """The boxes of every draw, where they lie in their slot's image."""

    def __init__(self, dataset: Dataset, layout: Layout) -> None:
        draws = layout.draws
        self._layout = layout
        self._net = np.array(draws.size, np.float64)[:, None]
        firsts = dataset.starts[draws.images]
        self._counts = dataset.starts[draws.images + 1] - firsts
        self._owners = np.arange(len(firsts)).repeat(self._counts)
        ahead = self._counts.cumsum() - self._counts
        self._lines = np.arange(len(self._owners)) + (firsts - ahead).repeat(self._counts)
        boxes = dataset.boxes.take(self._lines, axis=0)
        if layout.views is not None:
            boxes = self._keep_shown(boxes, layout.views)
        columns = np.ascontiguousarray(boxes.T)
        self._labels = columns[0]

        scales = layout.sizes / layout.extents
        offsets = -layout.corners / layout.extents
        offsets = np.where(draws.flips, 1 - offsets, offsets)
        gains, offsets = self._of_each_box(np.where(draws.flips, -scales, scales), offsets)
        centres = columns[1:3] * gains + offsets
        halves = columns[3:] * np.abs(gains) / 2
        low = np.maximum(centres - halves, 0)
        high = np.minimum(centres + halves, 1)
        if draws.transpose.any():
            is_transposed = draws.transpose.repeat(self._counts)
            low = np.asarray(swapped(low, is_transposed))
            high = np.asarray(swapped(high, is_transposed))
        (shifts,) = self._of_each_box(layout.shifts / self._net)
        self._low: Corners = low + shifts
        self._high: Corners = high + shifts

    def of_slots(self, mosaic_bound: bool) -> list[Boxes]:
        """Clipped, without those under one network pixel, and shuffled within each draw."""
        layout = self._layout
        # Without mosaic_bound, a box may reach a little way into the next quarter.
        if mosaic_bound or layout.draws.targets is not None:
            least, most = self._of_each_box(layout.starts / self._net, layout.stops / self._net)
            low = np.maximum(self._low, least)
            high = np.minimum(self._high, most)
        else:
            low = np.maximum(self._low, 0)
            high = np.minimum(self._high, 1)
        kept = np.flatnonzero(_is_a_pixel(low, high, layout.draws.size))
        owners = self._owners[kept]
        shuffle = _scrambled(self._lines[kept] + layout.draws.seeds[owners])
        boxes = _as_rows(self._labels, low, high).take(kept[np.argsort(owners << 32 | shuffle)], 0)
        starts = owners.searchsorted(layout.draws.starts).tolist()
        return [boxes[first:end] for first, end in pairwise(starts)]

    def of_draw(self, draw: int) -> Boxes:
        """All that a draw's tile holds, as shares of the part of it that is shown."""
        layout = self._layout
        own = slice(*self._owners.searchsorted([draw, draw + 1]))
        low = self._low[:, own]
        high = self._high[:, own]
        start = layout.starts[:, draw, None]
        extent = layout.stops[:, draw, None] - start
        corners = (((x * self._net - start) / extent).astype(np.float32) for x in (low, high))
        return _as_rows(self._labels[own], *corners)[_is_a_pixel(low, high, layout.draws.size)]

    def _of_each_box(self, *pairs: NDArray[np.float64]) -> NDArray[np.float32]:
        return np.array(pairs, np.float32).repeat(self._counts, axis=2)

    def _keep_shown(self, boxes: Boxes, views: Reals) -> Boxes:
        sizes = self._layout.sizes
        windows = np.array([sizes, views[:, 0], extents_of(views, sizes)])
        kept = np.flatnonzero(is_shown(boxes, *windows.repeat(self._counts, axis=2)))
        self._owners = self._owners[kept]
        self._lines = self._lines[kept]
        self._counts = np.bincount(self._owners, minlength=len(self._counts))
        return boxes.take(kept, axis=0)


def clip_boxes(boxes: Boxes, net: Size) -> Boxes:
    """To the image, without those that are left under one network pixel."""
    centres = boxes.T[1:3]
    halves = boxes.T[3:] / 2
    low = np.maximum(centres - halves, 0)
    high = np.minimum(centres + halves, 1)
    return _as_rows(boxes[:, 0], low, high)[_is_a_pixel(low, high, net)]


def _is_a_pixel(low: Corners, high: Corners, net: Size) -> Flags:
    sizes = high - low
    return np.asarray((sizes[0] * net[0] >= 1) & (sizes[1] * net[1] >= 1))


def _as_rows(labels: NDArray[np.float32], low: Corners, high: Corners) -> Boxes:
    boxes = np.empty((len(labels), 5), np.float32)
    boxes[:, 0] = labels
    boxes.T[1:3] = (low + high) / 2
    boxes.T[3:] = high - low
    return boxes


def _scrambled(numbers: Integers) -> NDArray[np.uint32]:
    """A hash without collisions, since a generator for each draw would cost more than its plan."""
    bits = numbers.astype(np.uint32)
    bits = (bits ^ bits >> 16) * np.uint32(0x21F0AAAD)
    bits = (bits ^ bits >> 15) * np.uint32(0x735A2D97)
    return np.asarray(bits ^ bits >> 15, np.uint32)
