"""The datasets and cfgs on which tests/loader/opencv-loader.npz was recorded.

That file holds what darknetpy's loader gave at commit eb24019, when it used OpenCV for one image at
a time: under `CASE/` its random choices for a batch, with the boxes and first images that they led
to, and under `CASE/quantiles` the QUANTILES of `statistics` over 4,000 of its images.
"""

import cv2
import numpy as np
from support import TINY_CFG, graph_of

from darknetpy.dataset.index import Dataset

SIZES = [(90, 60), (50, 70), (31, 17), (120, 100)]
TURNS = {"rotate90": 1, "flip_vertical": 1}
CASES = {
    "jitter": ("jitter=.3", {}),
    "resize": ("jitter=.49\nresize=2.5", {"channels": 1}),
    "letter_box": ("jitter=.3\nresize=.6", {"letter_box": 1}),
    "mixup": ("jitter=.2", {"mixup": 1}),
    "mosaic": ("jitter=.3\nresize=1.5", {"mosaic": 1}),
    "turned_mosaic": ("jitter=.3", {"mosaic": 1, "mosaic_bound": 1, **TURNS}),
    "boxed_mosaic": ("jitter=.1", {"mosaic": 1, "letter_box": 1, **TURNS}),
    "windows": ("jitter=.2\nresize=1.5", {"tile": 1, "mosaic": 1, **TURNS}),
}
QUANTILES = np.linspace(0.05, 0.95, 19)


def graph_for(case, **net):
    head, settings = CASES[case]
    return graph_of(TINY_CFG + head, **{"width": 40, "height": 24, "batch": 16} | settings | net)


def waves(folder):
    """Images of smooth colours, each with five boxes."""
    paths = []
    for number, (width, height) in enumerate(SIZES):
        y, x = np.mgrid[:height, :width, :1][:2]
        image = 128 + 120 * np.sin(x / [7, 11, -17] + y / [13, -5, 9] + number)
        paths.append(str(folder / f"{number}.png"))
        cv2.imwrite(paths[-1], image.astype(np.uint8))
    count = 5 * len(SIZES)
    spread = np.arange(1, count + 1)[:, None] * np.sqrt([2, 3, 5, 7]) % 1
    shapes = spread * [0.8, 0.8, 0.35, 0.35] + [0.1, 0.1, 0.01, 0.01]
    boxes = np.column_stack([np.arange(count) % 3, shapes]).astype(np.float32)
    return Dataset("list", paths, boxes, np.arange(0, count + 1, 5), sizes=np.array(SIZES))


def statistics(batches):
    """Samples of each box's x, y, w and h, and of each image's value, chroma and red."""
    boxes = np.concatenate([rows for batch in batches for rows in batch.boxes])
    colours = np.concatenate([batch.images[:, 11, 19] for batch in batches]).astype(float)
    return [*boxes.T[1:], colours.max(axis=1), np.ptp(colours, axis=1), colours[:, 0]]
