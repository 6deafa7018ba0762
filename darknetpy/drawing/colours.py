"""Colours for classes, each as unlike those before it as can be."""

from functools import cache

import cv2
import numpy as np

Colour = tuple[int, int, int]  # RGB

COUNT = 64  # after which they repeat, since no eye tells more apart
LEAST_LIGHTNESS, LEAST_CHROMA = 62, 25  # so that black text shows on each, and each on a grey image


def colour_of(number: int) -> Colour:
    return _palette()[number % COUNT]


@cache
def _palette() -> list[Colour]:
    """Glasbey's method: the next is the farthest in CIELAB from all that are taken."""
    levels = np.linspace(255, 0, 12).round()
    grid = np.stack(np.meshgrid(levels, levels, levels), axis=-1).reshape(-1, 3)
    lab = np.asarray(cv2.cvtColor((grid[None] / 255).astype(np.float32), cv2.COLOR_RGB2Lab))[0]
    chroma = np.hypot(lab[:, 1], lab[:, 2])
    is_fit = (lab[:, 0] >= LEAST_LIGHTNESS) & (chroma >= LEAST_CHROMA)
    grid, lab = grid[is_fit], lab[is_fit]
    palette = []
    distances = np.full(len(grid), np.inf)
    chosen = int(np.argmax(lab[:, 1] + lab[:, 2]))  # orange
    for _ in range(COUNT):
        red, green, blue = map(int, grid[chosen])
        palette.append((red, green, blue))
        distances = np.minimum(distances, np.linalg.norm(lab - lab[chosen], axis=1))
        chosen = int(distances.argmax())
    return palette
