"""The part of an image round some boxes, as a picture that a page can hold."""

import base64
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from darknetpy.formats.image import Image
from darknetpy.formats.labels import Boxes

LEAST_SIDE = 48  # of the image's pixels
CONTEXT = 1.8  # the crop's side, over that of its boxes


class Outline(NamedTuple):
    """In the crop's pixels."""

    style: str
    left: float
    top: float
    width: float
    height: float


class Crop(NamedTuple):
    address: str  # a data: URL
    width: int
    height: int
    outlines: list[Outline]


def crop_round(
    image: Image, boxes: Sequence[tuple[str, Boxes]], side: int, others: Boxes | None = None
) -> Crop:
    """Each box is a style and x, y, w, h. `others` are drawn too, where they fall in the crop."""
    size = np.array(image.shape[1::-1])
    edges = _edges(np.array([box for _, box in boxes])) * size
    low = edges[:, 0].min(axis=0)
    high = edges[:, 1].max(axis=0)
    extent = np.minimum(max(CONTEXT * (high - low).max(), LEAST_SIDE), size).astype(int)
    start = ((low + high - extent) / 2).clip(0, size - extent).astype(int)
    part = image[start[1] : start[1] + extent[1], start[0] : start[0] + extent[0]]

    styles = [style for style, _ in boxes]
    if others is not None:
        rest = _edges(others) * size
        rest = rest[((rest[:, 1] > start) & (rest[:, 0] < start + extent)).all(axis=1)]
        edges = np.concatenate([rest, edges])
        styles = ["other"] * len(rest) + styles
    # The browser enlarges a small crop, which keeps the file small.
    zoom = min(side / extent.max(), 1)
    width, height = np.maximum(extent * zoom, 1).round().astype(int).tolist()
    edges = (edges - start) * zoom
    outlines = [
        Outline(style, *first.round(1).tolist(), *(last - first).round(1).tolist())
        for style, (first, last) in zip(styles, edges, strict=True)
    ]
    return Crop(_address(part, width, height), width, height, outlines)


def _edges(boxes: Boxes) -> Boxes:
    """Boxes x (first, last) x (across, down), within the image. An untrained net's are huge."""
    boxes = np.nan_to_num(boxes).clip(-10, 10)
    halves = boxes[:, 2:] / 2
    return np.stack([boxes[:, :2] - halves, boxes[:, :2] + halves], axis=1).clip(0, 1)


def _address(image: Image, width: int, height: int) -> str:
    small = cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)
    _, encoded = cv2.imencode(".jpg", small[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 82])
    return f"data:image/jpeg;base64,{base64.b64encode(encoded.tobytes()).decode()}"
