"""Fitting an image to the network at inference, by Darknet's corner-aligned bilinear on floats."""

from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from darknetpy.formats.image import Image

Floats = NDArray[np.float32]
Size = tuple[int, int]  # width, height

OPENCV_SIDE = 32767  # its remap holds coordinates in 16 bits


def size_of(image: Image) -> Size:
    return image.shape[1], image.shape[0]


def fitted_size(image: Size, net: Size, letter_box: bool) -> Size:
    if not letter_box:
        return net
    if net[0] * image[1] < net[1] * image[0]:
        return net[0], max(image[1] * net[0] // image[0], 1)
    return max(image[0] * net[1] // image[1], 1), net[1]


def fit_image(image: Image, net: Size, letter_box: bool) -> Floats:
    width, height = fitted_size(size_of(image), net, letter_box)
    resized = _resize(image, width, height)
    if (width, height) == net:
        return resized
    padded = np.full((net[1], net[0], image.shape[2]), 0.5, np.float32)
    left = (net[0] - width) // 2
    top = (net[1] - height) // 2
    padded[top : top + height, left : left + width] = resized
    return padded


def fit_planes(image: Image, net: Size, letter_box: bool) -> Floats:
    """As `fit_image`, in channels x height x width. It is several times as fast, since OpenCV
    resizes the bytes, which moves each value by half a level at most."""
    if max(image.shape) >= OPENCV_SIDE:
        return np.ascontiguousarray(fit_image(image, net, letter_box).transpose(2, 0, 1))
    width, height = fitted_size(size_of(image), net, letter_box)
    is_bgr = image.strides[2] < 0  # a view that would be slow to copy
    resized = image[..., ::-1] if is_bgr else image
    if (width, height) != size_of(image):
        places = _places(size_of(image), (width, height))
        warped = cv2.remap(resized, *places, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
        resized = np.asarray(warped, np.uint8)
    shape = image.shape[2], net[1], net[0]
    planes = (
        np.empty(shape, np.float32) if (width, height) == net else np.full(shape, 0.5, np.float32)
    )
    left = (net[0] - width) // 2
    top = (net[1] - height) // 2
    filled = planes[:: -1 if is_bgr else 1, top : top + height, left : left + width]
    for plane, channel in zip(filled, cv2.split(resized), strict=True):
        np.multiply(channel, np.float32(1 / 255), out=plane)
    filled[:, -1] *= 1 - _taps(len(image), height)[2][-1]  # as in _resize
    return planes


def fit_boxes(boxes: Floats, image: Size, net: Size, letter_box: bool) -> Floats:
    """From boxes relative to the image to boxes relative to the network's input."""
    share = _share(image, net, letter_box)
    return np.hstack([boxes[:, :2] * share + (1 - share) / 2, boxes[:, 2:] * share])


def unfit_boxes(boxes: Floats, image: Size, net: Size, letter_box: bool) -> Floats:
    if not letter_box:
        return boxes
    share = _share(image, net, letter_box)
    return np.hstack([(boxes[:, :2] - (1 - share) / 2) / share, boxes[:, 2:] / share])


def _share(image: Size, net: Size, letter_box: bool) -> Floats:
    """How much of the network's width and height the image fills."""
    return np.asarray(np.divide(fitted_size(image, net, letter_box), net, dtype=np.float32))


@lru_cache(maxsize=64)
def _taps(source: int, target: int) -> tuple[NDArray[np.intp], NDArray[np.intp], Floats]:
    """For each target position: the two sources round it, and the second one's weight."""
    step = np.float32(source - 1) / np.float32(max(target - 1, 1))
    positions = np.arange(target, dtype=np.float32) * step
    first = np.minimum(positions.astype(np.intp), source - 1)
    return first, np.minimum(first + 1, source - 1), positions - first.astype(np.float32)


@lru_cache(maxsize=4)
def _places(source: Size, target: Size) -> tuple[Floats, Floats]:
    """Each target pixel's x in the source, and its y."""
    taps = map(_taps, source, target)
    across, down = np.meshgrid(*(first.astype(np.float32) + weights for first, _, weights in taps))
    return across, down


def _resize(image: Image, width: int, height: int) -> Floats:
    if image.shape[:2] == (height, width):
        return np.multiply(image, np.float32(1) / 255, dtype=np.float32)
    channels = image.shape[2]
    order = np.arange(channels)
    if image.strides[2] < 0:  # a view of BGR, which would be slow to copy
        image = image[..., ::-1]
        order = order[::-1]
    lines = image.reshape(len(image), -1)
    above, below, weights = _taps(len(image), height)
    rows = lines[above] * ((1 - weights) / 255)[:, None]
    # The last row has no second source, so it darkens if rounding leaves it just short of the end.
    rows[:-1] += lines[below[:-1]] * (weights[:-1] / 255)[:, None]

    left, right, weights = _taps(image.shape[1], width)
    first, second = (
        rows.take((columns[:, None] * channels + order).ravel(), axis=1)
        for columns in (left, right)
    )
    second -= first
    second *= weights.repeat(channels)
    first += second
    resized: Floats = first.reshape(height, width, channels)
    return resized
