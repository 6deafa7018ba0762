"""Generated images and boxes, for timing without a dataset."""

from pathlib import Path

import cv2
import numpy as np

from darknetpy.dataset.index import Dataset
from darknetpy.formats.image import write_image

BOXES_PER_IMAGE = 12


def generate(folder: Path, count: int, size: tuple[int, int], classes: int) -> Dataset:
    """JPEGs with detail at several scales, so that they decode like photographs."""
    random = np.random.default_rng(0)
    paths = [folder / f"{size[0]}x{size[1]}_{number}.jpg" for number in range(count)]
    for path in paths:
        image = np.zeros((size[1], size[0], 3), np.uint8)
        for grain, strength in ((80, 190), (10, 50), (2, 12)):
            noise = random.integers(0, strength, (size[1] // grain, size[0] // grain, 3), np.uint8)
            cv2.add(image, cv2.resize(noise, size), dst=image)
        write_image(path, image)
    rows = count * BOXES_PER_IMAGE
    columns = (
        random.integers(classes, size=(rows, 1)),
        random.uniform(0.15, 0.85, (rows, 2)),
        random.uniform(0.04, 0.3, (rows, 2)),
    )
    starts = np.arange(0, rows + 1, BOXES_PER_IMAGE, dtype=np.int64)
    return Dataset(
        "generated images", list(map(str, paths)), np.hstack(columns, dtype=np.float32), starts
    )
