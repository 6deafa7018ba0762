"""The time that a detector takes for one frame, from its pixels to its boxes."""

import math
import time
from collections.abc import Callable

import cv2
import numpy as np

from darknetpy.formats.image import Image
from darknetpy.inference.predictor import Predictor
from darknetpy.inference.resize import Size
from darknetpy.inference.tiles import windows_of

FRAME = (640, 480)
SECONDS = 0.3
LEAST_RUNS = 3


def scene(channels: int, size: Size = FRAME) -> Image:
    """Smooth random blots, to stand in for a photo."""
    blots = np.random.default_rng(0).integers(256, size=(24, 32, channels), dtype=np.uint8)
    return np.asarray(np.atleast_3d(cv2.resize(blots, size)), np.uint8)


def least_ms(run: Callable[[], object], seconds: float = SECONDS) -> float:
    """The fastest of several runs, which other work on the machine disturbs the least."""
    least = math.inf
    runs = 0
    deadline = time.perf_counter() + seconds
    while runs < LEAST_RUNS or time.perf_counter() < deadline:
        start = time.perf_counter()
        run()
        least = min(least, time.perf_counter() - start)
        runs += 1
    return 1000 * least


def frame_ms(predictor: Predictor, frame: Size = FRAME, seconds: float = SECONDS) -> float:
    """For a frame of this size. With tiling, one window is timed, and counts for each of them."""
    framing = predictor.framing
    windows = len(windows_of(frame, framing)) if framing.tile else 1
    image = scene(framing.channels, framing.size if framing.tile else frame)
    return windows * least_ms(lambda: predictor.detect(image, predictor.selection), seconds)
