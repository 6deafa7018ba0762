"""Tiling: the windows that cover a large image, and those that make an epoch."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from darknetpy.dataset.index import Dataset
from darknetpy.formats.image import probe
from darknetpy.formats.labels import Boxes
from darknetpy.graph.net import Net

Size = tuple[int, int]  # width, height
Integers = NDArray[np.int64]
Pair = Size | NDArray[np.float64]  # x and y: one for all boxes, or a column for each

LEAST_VISIBLE = 0.25  # of a box that a window's edge cuts
# An epoch mixes the windows of this many pixels of images at a time, so that a cache of about
# twice as many decodes an image once for all its windows.
MIXED_PIXELS = 64_000_000


def starts(length: int, side: int, overlap: float) -> Integers:
    """The fewest windows along one axis that overlap enough, evenly spread from edge to edge."""
    spare = max(length - side, 0)
    steps = math.ceil(spare / max(side - round(side * overlap), 1))
    return np.arange(steps + 1) * spare // max(steps, 1)


def grid(image: Size, window: Size, overlap: float) -> Integers:
    """Each window's left and top, row by row."""
    lefts, tops = (starts(*sides, overlap) for sides in zip(image, window, strict=True))
    return np.stack(np.meshgrid(lefts, tops), axis=-1).reshape(-1, 2)


def is_shown(boxes: Boxes, image: Pair, corner: Pair, window: Pair) -> NDArray[np.bool_]:
    """Whether enough of each box lies in a window for it to keep its label there."""
    across, down = (_shares(boxes, image, axis, corner[axis], window[axis]) for axis in (0, 1))
    return np.asarray(across * down >= LEAST_VISIBLE)


def epoch_size(dataset: Dataset, net: Net) -> int:
    """The images of an epoch or, with tiling, its windows."""
    if not net.tile:
        return len(dataset)
    return len(Windows(dataset, (net.width, net.height), net.tile_overlap))


class Windows:
    """A dataset's windows. An epoch has each one with a box, and at most as many empty ones."""

    def __init__(self, dataset: Dataset, size: Size, overlap: float = 0.2) -> None:
        self.dataset, self.size, self.overlap = dataset, size, overlap
        known = dataset.sizes
        sizes = [probe(path)[:2] for path in dataset.images] if known is None else known.tolist()
        grids = [grid(image, size, overlap) for image in sizes]
        self.image_sizes = np.array(sizes, np.int64)
        self.corners = np.concatenate(grids)
        self.images = np.arange(len(dataset)).repeat(list(map(len, grids)))
        self._has_box = np.concatenate(list(map(self._occupied, range(len(dataset)), sizes)))
        self.total, self.with_boxes = len(self.images), int(self._has_box.sum())

    def __len__(self) -> int:
        return min(2 * self.with_boxes, self.total) or self.total

    def box_sizes(self) -> NDArray[np.float32]:
        """Each box's width and height in pixels, up to a window's."""
        images = self.image_sizes.repeat(np.diff(self.dataset.starts), axis=0)
        return np.asarray(np.minimum(self.dataset.boxes[:, 3:] * images, self.size), np.float32)

    def describe(self) -> str:
        whole = (
            f"Tiling cuts the images into {self.total} windows of {self.size[0]} x {self.size[1]}"
        )
        if len(self) == self.total:
            return f"{whole}, which make an epoch."
        return (
            f"{whole}. An epoch is {len(self)} of them: the {self.with_boxes} with boxes, and as "
            "many empty ones."
        )

    def order(self, random: np.random.Generator) -> Integers:
        """An epoch's windows. The images stand in a ring, and each one's windows stay near it."""
        empty = random.permutation(np.flatnonzero(~self._has_box))[: len(self) - self.with_boxes]
        chosen = np.concatenate([np.flatnonzero(self._has_box), empty])
        ring = random.permutation(len(self.dataset))
        ends = self.image_sizes.prod(axis=1)[ring].cumsum()
        places = ends[ring.argsort()][self.images[chosen]]
        places += random.integers(min(MIXED_PIXELS, ends[-1]), size=len(chosen))
        return chosen[np.argsort(places % ends[-1], kind="stable")]

    def _occupied(self, image: int, size: Size) -> NDArray[np.bool_]:
        boxes = self.dataset.boxes_of(image)
        across, down = (
            _shares(boxes, size, axis, starts(size[axis], side, self.overlap)[:, None], side)
            for axis, side in enumerate(self.size)
        )
        rows = [(across[:, row > 0] * row[row > 0] >= LEAST_VISIBLE).any(axis=1) for row in down]
        return np.concatenate(rows)


def _shares(
    boxes: Boxes, image: Pair, axis: int, first: ArrayLike, side: ArrayLike
) -> NDArray[np.float64]:
    """What a window shows of each box along one axis, of the most that any window could."""
    centres, halves = boxes[:, 1 + axis], boxes[:, 3 + axis] / 2
    low, high = (np.clip(centres + sign * halves, 0, 1) * image[axis] for sign in (-1, 1))
    inside = np.minimum(high, np.add(first, side)) - np.maximum(low, np.asarray(first))
    return np.asarray(np.maximum(inside, 0) / np.clip(high - low, 1e-6, side))
