"""Datasets that are only figures, and small ones of drawn objects."""

import cv2
import numpy as np

from darknetpy.dataset.index import Dataset


def dataset_of(image, boxes, labels=None, paths=None):
    """An image for each box, whose width and height are in pixels."""
    count = len(boxes)
    table = np.full((count, 5), 0.5, np.float32)
    table[:, 0] = labels or 0
    table[:, 3:] = np.divide(boxes, image)
    sizes = np.tile(image, (count, 1))
    return Dataset(
        "train.txt", paths or ["a.jpg"] * count, table, np.arange(count + 1), sizes=sizes
    )


def drawn(folder, draw, labels):
    """`draw(image, label, random)` puts an object in the middle of 96 x 96 noisy pixels."""
    random = np.random.default_rng(0)
    paths = [str(folder / f"{number}.png") for number in range(len(labels))]
    for path, label in zip(paths, labels, strict=True):
        image = random.normal(random.uniform(120, 230), 6, (96, 96, 1)).repeat(3, 2).astype("u1")
        draw(image, label, random)
        cv2.imwrite(path, image)
    return dataset_of((96, 96), [(64, 56)] * len(labels), labels, paths)
