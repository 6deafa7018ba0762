"""What each window of `window=` must show: a box, or a point anywhere in an image."""

import numpy as np
from numpy.typing import NDArray

from darknetpy.dataset.index import Dataset
from darknetpy.loader.windows import Integers

# A class is picked in proportion to this power of its boxes, as in repeat-factor sampling.
CLASS_POWER = 0.5


class BoxFocus:
    """Puts a share of the windows on a box, where a step has the most to learn."""

    def __init__(self, dataset: Dataset, share: float) -> None:
        labels = dataset.boxes[:, 0].astype(np.int64)
        self._share = share if len(labels) else 0
        self._boxes = dataset.boxes[:, 1:].astype(np.float64)
        self._images = np.arange(len(dataset)).repeat(np.diff(dataset.starts))
        odds = np.bincount(labels)[labels] ** (CLASS_POWER - 1.0)
        if dataset.groups is not None:
            groups = dataset.groups[labels]
            odds /= np.bincount(groups, odds)[groups]
        self._odds = odds.cumsum()

    def choose(
        self, images: Integers, numbers: NDArray[np.float64]
    ) -> tuple[Integers, NDArray[np.float64]]:
        """Each draw's image, and its target as x, y, w, h. `numbers` is three rows from 0 to 1."""
        images = images.copy()
        targets = np.zeros((4, len(images)))
        targets[:2] = numbers[:2]
        focused = np.flatnonzero(numbers[2] < self._share)
        if len(focused):
            boxes = self._odds.searchsorted(numbers[0, focused] * self._odds[-1])
            images[focused] = self._images[boxes]
            targets[:, focused] = self._boxes[boxes].T
        return images, targets
