"""A line of text on a picture. OpenCV draws ASCII, and matplotlib every other script."""

from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from darknetpy.drawing.colours import Colour
from darknetpy.drawing.fonts import families_for, is_plain
from darknetpy.formats.image import Image

Mask = NDArray[np.uint8]  # how much of each pixel the letters cover

FONT = cv2.FONT_HERSHEY_SIMPLEX
LINE_AT_SCALE_1 = 34  # pixels
MASTER_HEIGHT = 64  # other scripts are drawn once at this height, and then scaled
LEAST_HEIGHT, LEAST_OTHER_HEIGHT = 12, 18  # Chinese needs more pixels than Latin


def lettering(height: int, *parts: str) -> Mask:
    """The parts side by side. Each is drawn once and kept, so give what varies as a part."""
    is_latin = all(map(is_plain, parts))
    height = max(height, LEAST_HEIGHT if is_latin else LEAST_OTHER_HEIGHT)
    return np.hstack([_mask(part, height) for part in parts])


def put(canvas: Image, mask: Mask, left: int, top: int, plate: Colour) -> None:
    """Black letters on a plate, as far as they are within the canvas."""
    part = canvas[top : top + mask.shape[0], left : left + mask.shape[1]]
    bare = 255 - mask[: part.shape[0], : part.shape[1], None]
    part[:] = bare * np.array(plate, np.uint16) // 255


@lru_cache(maxsize=4096)
def _mask(text: str, height: int) -> Mask:
    if not is_plain(text):
        master = _master(text)
        width = max(round(master.shape[1] * height / len(master)), 1)
        way = cv2.INTER_AREA if height < len(master) else cv2.INTER_CUBIC
        return np.asarray(cv2.resize(master, (width, height), interpolation=way), np.uint8)
    scale = height / LINE_AT_SCALE_1
    (width, _), _ = cv2.getTextSize(text, FONT, scale, 1)
    mask = np.zeros((height, width + 2), np.uint8)
    cv2.putText(mask, text, (1, round(0.76 * height)), FONT, scale, (255,), 1, cv2.LINE_AA)
    return mask


@lru_cache(maxsize=1024)
def _master(text: str) -> Mask:
    from matplotlib import rc_context
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    room = MASTER_HEIGHT * (2 * len(text) + 1)
    with rc_context({"text.parse_math": False, "text.usetex": False}):
        figure = Figure((room / 72, MASTER_HEIGHT / 72), dpi=72, facecolor="black")
        size = 0.75 * MASTER_HEIGHT
        figure.text(4 / room, 0.24, text, color="white", size=size, family=families_for(text))
        canvas = FigureCanvasAgg(figure)
        canvas.draw()
    mask = np.asarray(canvas.buffer_rgba())[..., 0]
    return np.array(mask[:, : np.flatnonzero(mask.any(axis=0)).max(initial=0) + 5], np.uint8)
