"""Detections as Darknet's `test` shows them: lines of text, JSON and a picture."""

import colorsys
import json
from collections.abc import Sequence

import cv2
import numpy as np

from darknetpy.evaluation.found import Found
from darknetpy.formats.image import Image


def shown(found: Found, names: Sequence[str]) -> Found:
    """From left to right. Darknet hides classes whose name starts with dont_show."""
    visible = np.array([not name.startswith("dont_show") for name in names])
    order = np.lexsort((-found.scores, found.boxes[:, 0] - found.boxes[:, 2] / 2))
    order = order[visible[found.classes[order]] & np.isfinite(found.boxes[order]).all(axis=1)]
    return found.only(order)


def text_lines(found: Found, names: Sequence[str], image: Image, extended: bool) -> list[str]:
    lines = []
    for box, score, label in zip(
        _in_pixels(found, image), found.scores, found.classes, strict=True
    ):
        place = "\t(left_x: {:4.0f}   top_y: {:4.0f}   width: {:4.0f}   height: {:4.0f})"
        lines.append(f"{names[label]}: {score:.0%}{place.format(*box) if extended else ''}")
    return lines


def json_frame(found: Found, names: Sequence[str], number: int, path: str) -> str:
    objects = ", \n".join(
        f'  {{"class_id":{label}, "name":{json.dumps(names[label])}, "relative_coordinates":'
        f'{{"center_x":{x:f}, "center_y":{y:f}, "width":{w:f}, "height":{h:f}}}, '
        f'"confidence":{score:f}}}'
        for (x, y, w, h), score, label in zip(found.boxes, found.scores, found.classes, strict=True)
    )
    head = f'{{\n "frame_id":{number}, \n "filename":{json.dumps(path)}, \n "objects": [ \n'
    return f"{head}{objects}\n ] \n}}"


def json_document(frames: Sequence[str]) -> str:
    return "[\n" + ", \n".join(frames) + "\n]"


def draw(found: Found, names: Sequence[str], image: Image) -> Image:
    """An RGB copy of the image with the boxes on it, the surest on top."""
    canvas = np.ascontiguousarray(np.broadcast_to(image, (*image.shape[:2], 3))).copy()
    height, width = canvas.shape[:2]
    font, scale = cv2.FONT_HERSHEY_SIMPLEX, max(height / 1100, 0.35)
    boxes = _in_pixels(found, image)
    corners = np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]]).clip(
        0, (width - 1, height - 1) * 2
    )
    for i in np.argsort(found.scores):
        left, top, right, bottom = map(int, corners[i])
        colour = [255 * part for part in colorsys.hsv_to_rgb(found.classes[i] * 0.618 % 1, 0.65, 1)]
        cv2.rectangle(canvas, (left, top), (right, bottom), colour, max(height // 250, 1))
        text = f"{names[found.classes[i]]} {found.scores[i]:.0%}"
        (across, up), below = cv2.getTextSize(text, font, scale, 1)
        left, top = max(min(left, width - across), 0), max(top, up + below)
        cv2.rectangle(canvas, (left, top - up - below), (left + across, top), colour, cv2.FILLED)
        cv2.putText(canvas, text, (left, top - below), font, scale, (0, 0, 0), 1, cv2.LINE_AA)
    return canvas


def _in_pixels(found: Found, image: Image) -> np.ndarray:
    """Left, top, width and height."""
    boxes = found.boxes * np.tile(image.shape[1::-1], 2)
    boxes[:, :2] -= boxes[:, 2:] / 2
    return np.asarray(boxes)
