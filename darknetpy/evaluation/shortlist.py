"""A list's boxes before NMS, kept so that one pass of the net can be judged in many ways."""

from collections.abc import Iterable, Iterator

import numpy as np

from darknetpy.dataset.index import Dataset
from darknetpy.inference.found import Found
from darknetpy.inference.predictor import Candidates, Predictor
from darknetpy.inference.selection import Selection

LEAST_SCORE = 0.02
# A barely trained net gives a million boxes in each image, so only the best of them are kept.
BOXES_PER_IMAGE = 300
BOXES_PER_LABEL = 30


class Shortlist:
    def __init__(self, predictor: Predictor, truths: Dataset) -> None:
        self.predictor = predictor
        self._truths = truths
        self._kept: dict[int, Candidates] = {}

    @property
    def images(self) -> list[int]:
        """Their places in the list."""
        return list(self._kept)

    def add(self, image: int, candidates: Candidates) -> None:
        most = BOXES_PER_IMAGE + BOXES_PER_LABEL * len(self._truths.boxes_of(image))
        scores = np.concatenate([part.scores for part in candidates.parts])
        least = LEAST_SCORE
        if len(scores) > most:
            least = max(least, float(np.partition(scores, -most - 1)[-most - 1]))
        self._kept[image] = _above(candidates, least)

    def detections(
        self, selection: Selection, images: Iterable[int] | None = None
    ) -> Iterator[tuple[int, Found]]:
        """What detection with these settings gives, in all the images or in some."""
        for image in self._kept if images is None else images:
            candidates = _above(self._kept[image], selection.least_score)
            yield image, self.predictor.select(candidates, selection)


def _above(candidates: Candidates, thresh: float) -> Candidates:
    return candidates._replace(parts=[part.only(part.scores > thresh) for part in candidates.parts])
