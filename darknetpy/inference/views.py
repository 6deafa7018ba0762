"""The inputs that a network gets for one image: the whole of it, or each of its windows."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from darknetpy.formats.depth import PixelRange
from darknetpy.formats.image import Image
from darknetpy.formats.labels import Boxes
from darknetpy.graph.net import Net
from darknetpy.inference.found import ImageWindow, corners
from darknetpy.inference.resize import Size, fit_boxes
from darknetpy.loader.windows import is_shown

GREY = 128


class Framing(NamedTuple):
    """The keys of [net] that say how an image becomes the net's inputs."""

    width: int
    height: int
    channels: int
    letter_box: bool
    tile: bool
    tile_overlap: float
    pixel_range: PixelRange | None = None

    @classmethod
    def of(cls, net: Net) -> "Framing":
        return cls._make(getattr(net, key) for key in cls._fields)

    @property
    def size(self) -> Size:
        return self.width, self.height


class View(NamedTuple):
    pixels: NDArray[Any]  # as the runtime has prepared them
    size: Size  # before it was fitted
    labels: Boxes | None  # relative to the net's input


def cut(image: Image, window: ImageWindow) -> Image:
    """The window's pixels, which are grey where it reaches past the image."""
    left, top, width, height = window
    part = image[max(top, 0) : top + height, max(left, 0) : left + width]
    if part.shape[:2] == (height, width):
        return part
    padded = np.full((height, width, image.shape[2]), GREY, np.uint8)
    padded[max(-top, 0) :, max(-left, 0) :][: part.shape[0], : part.shape[1]] = part
    return padded


def labels_for(window: ImageWindow, labels: Boxes, size: Size, framing: Framing) -> Boxes:
    """From the labels of an image of this size to those of the net's input for one window."""
    if framing.tile:
        labels = labels[is_shown(labels, size, window[:2], window.size)]
    labels = _clipped(window, labels, size)
    labels[:, 1:] = fit_boxes(labels[:, 1:], window.size, framing.size, framing.letter_box)
    return labels


def _clipped(window: ImageWindow, labels: Boxes, size: Size) -> Boxes:
    """Relative to the window, and dropped if under a pixel of them is left, as in training."""
    sides = np.array(window.size)
    edges = (corners(labels[:, 1:], size).reshape(-1, 2, 2) - window[:2]).clip(0, sides)
    extents = edges[:, 1] - edges[:, 0]
    rows = np.hstack([labels[:, :1], edges.mean(axis=1) / sides, extents / sides])
    return np.asarray(rows[(extents >= 1).all(axis=1)], np.float32)
