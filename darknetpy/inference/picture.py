"""An image with its detections drawn on it."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import cv2
import numpy as np

from darknetpy.drawing.colours import colour_of
from darknetpy.drawing.text import lettering, put
from darknetpy.formats.image import Image

if TYPE_CHECKING:
    from darknetpy.inference.counting import Boundary
    from darknetpy.inference.results import Detections

BOUNDARY_COLOUR = 255, 255, 255


def draw(
    found: "Detections",
    image: Image,
    captions: Sequence[str] | Mapping[int, str],
    bgr: bool = False,
) -> Image:
    """A colour copy of the image with the boxes on it, the surest on top."""
    canvas = np.broadcast_to(image, (*image.shape[:2], 3)).copy()
    height, width = canvas.shape[:2]
    boxes = found.boxes.clip(0, (width - 1, height - 1) * 2)
    # Text and lines grow with the image, unless they would hide its small objects.
    extent = min(height, 6 * int(np.median(boxes[:, 2] - boxes[:, 0]))) if len(boxes) else 0
    for i in np.argsort(found.scores):
        left, top, right, bottom = map(int, boxes[i])
        label = int(found.classes[i])
        colour = colour_of(label)[::-1] if bgr else colour_of(label)
        cv2.rectangle(canvas, (left, top), (right, bottom), colour, max(extent // 250, 1))
        track = [] if found.tracks is None else [f"#{found.tracks[i]} "]
        text = lettering(extent // 32, *track, captions[label], f" {found.scores[i]:.0%}")
        left = max(min(left, width - text.shape[1]), 0)
        put(canvas, text, left, max(top - len(text), 0), colour)
    return canvas


def draw_boundary(canvas: Image, boundary: "Boundary", caption: str) -> None:
    height, width = canvas.shape[:2]
    points = boundary.points.round().astype(np.int32)
    thickness = max(height // 300, 1)
    for colour, pixels in ((0, 0, 0), thickness + 2), (BOUNDARY_COLOUR, thickness):
        cv2.polylines(canvas, [points], True, colour, pixels, cv2.LINE_AA)
    text = lettering(height // 24, caption)
    left, top = points[0].tolist()
    left = max(min(left, width - text.shape[1]), 0)
    put(canvas, text, left, max(min(top, height - len(text)), 0), BOUNDARY_COLOUR)
