"""Generated pictures with roughly the statistics of photos, for when there are no photos."""

import cv2
import numpy as np
from numpy.typing import NDArray

SHAPES = 400


def dead_leaves(count: int, width: int, height: int, channels: int) -> NDArray[np.uint8]:
    """Shapes of every size that hide each other, as NHWC bytes. They are the same at each call."""
    random = np.random.default_rng(0)
    pictures = np.empty((count, height, width, channels), np.uint8)
    for picture in pictures:
        tone = random.normal(115, 30) + random.normal(0, 12, channels)
        picture[:] = tone.clip(0, 255)
        radii = max(width, height) / 2 / np.arange(1, SHAPES + 1) ** random.uniform(0.6, 1)
        for radius in radii:
            colour = tone + random.normal(0, 50) + random.normal(0, 18, channels)
            centre = random.uniform(0, (width, height))
            corners = centre + random.normal(0, radius, (5, 2))
            outline = cv2.convexHull(corners.astype(np.int32))
            cv2.fillConvexPoly(picture, outline, colour.clip(0, 255).tolist(), cv2.LINE_AA)
        soft = cv2.GaussianBlur(picture, (0, 0), random.uniform(0.4, 1.2)).reshape(picture.shape)
        picture[:] = (soft + random.normal(0, 3, (height, width, 1))).clip(0, 255)
    return pictures
