"""Blur and noise, which OpenCV adds to a patch that the augment op has drawn."""

from typing import cast

import cv2
import numpy as np

from darknetpy.formats.image import Image
from darknetpy.formats.labels import Boxes


def blur(pixels: Image, boxes: Boxes, amount: int) -> Image:
    net = np.array(pixels.shape[1::-1], np.float32)
    if amount > 1:
        # The blur is limited to an eighth of the smallest box, and to none without boxes.
        amount = min(amount, int((boxes[:, 3:] * net).min()) // 8 if len(boxes) else 0)
    if amount == 0:
        return pixels
    side = 17 if amount == 1 else amount // 2 * 2 + 1
    blurred = cast(Image, cv2.GaussianBlur(pixels, (side, side), 0).reshape(pixels.shape))
    if amount == 1:
        cv2.copyTo(pixels, _box_mask(boxes, pixels.shape[1], pixels.shape[0]), blurred)
    return blurred


def _box_mask(boxes: Boxes, width: int, height: int) -> Image:
    """Non-zero inside any box: the outer products of their rows and columns, summed."""
    low = ((boxes[:, 1:3] - boxes[:, 3:] / 2) * (width, height)).astype(int)
    high = low + (boxes[:, 3:] * (width, height)).astype(int)
    columns, rows = (
        ((span >= low[:, axis, None]) & (span < high[:, axis, None])).astype(np.float32)
        for axis, span in enumerate((np.arange(width), np.arange(height)))
    )
    return cast(Image, (np.einsum("by,bx->yx", rows, columns) > 0).view(np.uint8))


def add_noise(pixels: Image, deviation: int, seed: int) -> None:
    # Darknet draws its noise into unsigned bytes, so noise only ever brightens.
    noise = np.empty((pixels.shape[0], pixels.shape[1] * pixels.shape[2]), np.uint8)
    cv2.setRNGSeed(seed)  # this thread's generator
    cv2.randn(noise, np.zeros(1), np.full(1, float(deviation)))
    cv2.add(pixels, noise.reshape(pixels.shape), dst=pixels)
