"""A predictor whose net gives the boxes that a test chooses. Tiling and NMS are the real ones."""

from pathlib import Path

import cv2
import numpy as np

from darknetpy.dataset.index import Dataset
from darknetpy.dataset.lists import ValidationSet
from darknetpy.evaluation.holdout import Holdout, ScoredList
from darknetpy.inference.found import Found
from darknetpy.inference.predictor import Predictor
from darknetpy.inference.runtime import Runtime
from darknetpy.inference.views import Framing


class ScriptedRuntime(Runtime):
    """An image's pixels all hold its number. Its rows are class, x, y, w, h and score."""

    threads = 1

    def __init__(self, rows, side):
        super().__init__(Framing(side, side, 3, False, False, 0.2), None)
        self.rows = rows
        self.calls = 0

    def prepare(self, image):
        return image

    def candidates(self, views, selection):
        for view in views:
            self.calls += 1
            rows = np.float32(self.rows[view.pixels[0, 0, 0]]).reshape(-1, 6)
            rows = rows[rows[:, 5] > selection.thresh]
            yield Found(rows[:, 1:5], rows[:, 5], rows[:, 0].astype(np.int64))


def scripted(folder, truths, rows, side=100):
    """The predictor, and the dataset of its images."""
    paths = [str(Path(folder, f"{number}.png")) for number in range(len(truths))]
    for number, path in enumerate(paths):
        cv2.imwrite(path, np.full((100, 100, 3), number, np.uint8))
    boxes = np.float32([box for image in truths for box in image]).reshape(-1, 5)
    dataset = Dataset("list.txt", paths, boxes, np.cumsum([0, *map(len, truths)]))
    return Predictor(ScriptedRuntime(rows, side)), dataset


def holdout(valid, names, training=None, test=None, twins=()):
    """Of datasets."""
    validation = ScoredList("validation", ValidationSet(valid, None, names), frozenset(twins))
    return Holdout(
        training, validation, test and ScoredList("test", ValidationSet(test, None, names))
    )
