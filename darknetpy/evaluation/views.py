"""The inputs that a network gets for one image: the whole of it, or each of its windows."""

from typing import NamedTuple

import numpy as np

from darknetpy.evaluation.found import Window, corners
from darknetpy.evaluation.resize import Floats, Size, fit_boxes, fit_image
from darknetpy.formats.image import Image
from darknetpy.formats.labels import Boxes
from darknetpy.graph.net import Net
from darknetpy.loader.windows import is_shown

GREY = 128


class View(NamedTuple):
    pixels: Floats  # at the network's size
    size: Size  # before it was fitted
    labels: Boxes | None  # relative to `pixels`


def view_of(image: Image, window: Window, labels: Boxes | None, net: Net) -> View:
    size, target = (window.width, window.height), (net.width, net.height)
    if labels is not None:
        whole = image.shape[1], image.shape[0]
        labels = labels[is_shown(labels, whole, window[:2], size)] if net.tile else labels
        labels = _labels_in(window, labels, whole)
        labels[:, 1:] = fit_boxes(labels[:, 1:], size, target, net.letter_box)
    return View(fit_image(_cut(image, window), target, net.letter_box), size, labels)


def _cut(image: Image, window: Window) -> Image:
    left, top, width, height = window
    part = image[max(top, 0) : top + height, max(left, 0) : left + width]
    if part.shape[:2] == (height, width):
        return part
    padded = np.full((height, width, image.shape[2]), GREY, np.uint8)
    padded[max(-top, 0) :, max(-left, 0) :][: part.shape[0], : part.shape[1]] = part
    return padded


def _labels_in(window: Window, labels: Boxes, size: Size) -> Boxes:
    """Clipped to the window, and dropped if under a pixel of them is left, as in training."""
    sides = np.array([window.width, window.height])
    edges = (corners(labels[:, 1:], size).reshape(-1, 2, 2) - window[:2]).clip(0, sides)
    extents = edges[:, 1] - edges[:, 0]
    rows = np.hstack([labels[:, :1], edges.mean(axis=1) / sides, extents / sides])
    return np.asarray(rows[(extents >= 1).all(axis=1)], np.float32)
