"""A user's own augmentation function, and the checks of what it returns."""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike

from darknetpy.errors import UsageError
from darknetpy.formats.image import Image
from darknetpy.formats.labels import Boxes
from darknetpy.loader.boxes import clip_boxes

Augment = Callable[[Image, Boxes, np.random.Generator], tuple[Image, ArrayLike]]
"""From an RGB image, its boxes and a seeded generator, to a new image and its boxes."""

FARTHEST = 3  # image sides; a shifted box may leave the image, but one in pixels goes further


def apply(
    augment: Augment, image: Image, boxes: Boxes, random: np.random.Generator, classes: int
) -> Boxes:
    """Changes `image` in place. What comes back at another size is stretched to the network's."""
    result: Any = augment(image.copy(), boxes.copy(), random)
    if not isinstance(result, tuple | list) or len(result) != 2:
        raise _fault(_kind(result), "Return a pair: image, boxes.")
    height, width, channels = image.shape
    pixels, boxes = _checked_image(result[0], channels), _checked_boxes(result[1], classes)
    image[:] = cv2.resize(pixels, (width, height)).reshape(image.shape)
    clipped = clip_boxes(boxes, (width, height))
    # Clipping rounds, and a function that changes only colours should change no box.
    is_inside = len(clipped) == len(boxes) and np.allclose(clipped, boxes, rtol=0, atol=1e-6)
    return boxes if is_inside else clipped


def _checked_image(image: object, channels: int) -> Image:
    if not isinstance(image, np.ndarray) or image.dtype != np.uint8:
        raise _fault(
            f"{_kind(image)} as the image", "Return a numpy array of uint8, from 0 to 255."
        )
    if image.ndim < 2 or image.size == 0 or (image.shape[2:] or (1,)) != (channels,):
        raise _fault(f"an image of shape {image.shape}", f"Return height x width x {channels}.")
    return image


def _checked_boxes(given: Any, classes: int) -> Boxes:
    layout = "Return a row of class, x, y, w, h for each box, with x and y at its centre."
    try:
        boxes = np.array(given, np.float32)
    except (TypeError, ValueError) as error:
        raise _fault("boxes that are not a table of numbers", layout) from error
    if boxes.shape == (0,):
        return boxes.reshape(0, 5)
    if boxes.ndim != 2 or boxes.shape[1] != 5:
        raise _fault(f"boxes of shape {boxes.shape}" if boxes.ndim else f"{given} as boxes", layout)
    labels = boxes[:, 0]
    faults = {
        "Every number must be finite.": ~np.isfinite(boxes).all(axis=1),
        f"The class comes first, and is a whole number from 0 to {classes - 1}.": (
            (labels != np.floor(labels)) | (labels < 0) | (labels >= classes)
        ),
        "Give x, y, w and h as shares of the image, not in pixels.": (
            (np.abs(boxes[:, 1:]) > FARTHEST).any(axis=1)
        ),
        "A width or height cannot be negative.": (boxes[:, 3:] < 0).any(axis=1),
    }
    for fix, rows in faults.items():
        if rows.any():
            raise _fault(f"the box {', '.join(f'{x:g}' for x in boxes[rows][0])}", fix)
    return boxes


def _kind(value: object) -> str:
    if isinstance(value, np.ndarray):
        return f"an array of {value.dtype}"
    return "None" if value is None else f"a {type(value).__name__}"


def _fault(what: str, fix: str) -> UsageError:
    return UsageError(f"the augmentation function returned {what}. {fix}")
