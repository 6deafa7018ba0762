"""Telling how alike images are, from small copies of them."""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.typing import NDArray

from darknetpy.formats.image import Image

SIDE = 32
NEAR_DUPLICATE = 0.92  # the correlation of two thumbnails' detail
SAME_FRAME = 12  # grey levels, by which no part of a thumbnail differs
ROWS = 1024  # that are compared with all others at once

Thumbnails = NDArray[np.uint8]  # images x SIDE x SIDE x 3


def thumbnail(image: Image) -> Image:
    small = cv2.resize(image, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    return np.broadcast_to(np.atleast_3d(small), (SIDE, SIDE, 3)).astype(np.uint8)


def is_same_frame(first: Image, second: Image) -> bool:
    """A small object that moves before a fixed camera makes a new frame."""
    return bool(cv2.absdiff(first, second).max() <= SAME_FRAME)


def near_duplicates(thumbnails: Thumbnails) -> Iterator[tuple[int, int, float]]:
    """Pairs, with their likeness from 0 to 1. One may be resized, brightened or mirrored."""
    grey = thumbnails.astype(np.float32).mean(axis=3)
    # Without the shading that all photos from one camera or microscope share.
    detail = np.stack([image - cv2.GaussianBlur(image, (0, 0), 2) for image in grey])
    detail /= np.linalg.norm(detail, axis=(1, 2), keepdims=True).clip(1e-3)
    plain = detail.reshape(len(detail), -1)
    mirrored = detail[:, :, ::-1].reshape(len(detail), -1)
    for start in range(0, len(plain), ROWS):
        rows = plain[start : start + ROWS]
        likeness = np.maximum(rows @ plain.T, rows @ mirrored.T)
        for row, second in np.argwhere(np.triu(likeness, start + 1) >= NEAR_DUPLICATE).tolist():
            yield start + row, second, min(float(likeness[row, second]), 1)


def most_diverse(pool: NDArray[np.float32], known: NDArray[np.float32], count: int) -> list[int]:
    """Rows of `pool`. Each in turn is the one that brings the rest of the pool nearest to a row
    that is known or chosen, so a crowd of similar images wins over a lone odd one."""
    nearest = _distances(pool, known).min(axis=1, initial=np.inf)
    between = _distances(pool, pool)
    nearest = np.minimum(nearest, between.max())
    chosen: list[int] = []
    for _ in range(min(count, len(pool))):
        gains = (nearest - between).clip(0).sum(axis=1)
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
        nearest = np.minimum(nearest, between[chosen[-1]])
    return sorted(chosen)


def _distances(first: NDArray[np.float32], second: NDArray[np.float32]) -> NDArray[np.float32]:
    squares = np.square(first).sum(axis=1)[:, None] + np.square(second).sum(axis=1)
    return np.asarray(np.sqrt((squares - 2 * first @ second.T).clip(0)), np.float32)
