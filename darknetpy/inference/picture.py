"""An image with its detections drawn on it."""

from collections.abc import Sequence

import cv2
import numpy as np

from darknetpy.drawing.colours import colour_of
from darknetpy.drawing.text import lettering, put
from darknetpy.formats.image import Image
from darknetpy.inference.results import Detections


def draw(found: Detections, image: Image, captions: Sequence[str], bgr: bool = False) -> Image:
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
        text = lettering(extent // 32, captions[label], f" {found.scores[i]:.0%}")
        left = max(min(left, width - text.shape[1]), 0)
        put(canvas, text, left, max(top - len(text), 0), colour)
    return canvas
