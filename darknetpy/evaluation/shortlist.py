"""A list's boxes before NMS, kept so that one pass of the net can be judged in many ways."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from darknetpy.dataset.lists import ValidationSet
from darknetpy.evaluation.matching import MATCH, Matches, matches_in
from darknetpy.evaluation.validation import above, candidates_in
from darknetpy.inference.found import Found
from darknetpy.inference.predictor import Candidates, Predictor
from darknetpy.inference.selection import Selection

# A barely trained net gives a million boxes in each image, so only the best of them are kept.
BOXES_IN_ALL = 4_000_000
BOXES_PER_IMAGE = 300  # each image may keep so many, however long the list is
BOXES_PER_LABEL = 30  # and so many more


class Shortlist:
    def __init__(self, predictor: Predictor, images: ValidationSet) -> None:
        self.predictor = predictor
        self.images = images
        self._kept: dict[int, Candidates] = {}

    @classmethod
    def of(cls, predictor: Predictor, images: ValidationSet, places: Sequence[int]) -> "Shortlist":
        """Runs the net on the images at these places in the list."""
        shortlist = cls(predictor, images)
        for image, candidates in candidates_in(predictor, images.truths, places):
            shortlist.add(image, candidates)
        return shortlist

    def add(self, image: int, candidates: Candidates) -> None:
        most = max(BOXES_IN_ALL // len(self.images.truths), self._enough(image))
        self._kept[image] = _best(candidates, most)

    def among(self, places: Iterable[int]) -> list[int]:
        """Those of these images that could be read."""
        return [image for image in places if image in self._kept]

    def trimmed(self, places: Iterable[int], least_score: float) -> "Shortlist":
        """A short one, which is quick to judge many times."""
        shortlist = Shortlist(self.predictor, self.images)
        for image in places:
            candidates = above(self._kept[image], least_score)
            shortlist._kept[image] = _best(candidates, self._enough(image))
        return shortlist

    def detect(self, image: int, selection: Selection) -> Found:
        return self.predictor.select(above(self._kept[image], selection.least_score), selection)

    def detections(
        self, selection: Selection, places: Iterable[int]
    ) -> Iterator[tuple[int, Found]]:
        return ((image, self.detect(image, selection)) for image in self.among(places))

    def matches(self, selection: Selection, places: Iterable[int], iou_thresh: float) -> Matches:
        found = self.detections(selection, places)
        parts = [matches_in(self.images, image, each, iou_thresh) for image, each in found]
        return np.concatenate([np.zeros(0, MATCH), *parts], dtype=MATCH)

    def _enough(self, image: int) -> int:
        return BOXES_PER_IMAGE + BOXES_PER_LABEL * len(self.images.truths.boxes_of(image))


def _best(candidates: Candidates, most: int) -> Candidates:
    scores = np.concatenate([part.scores for part in candidates.parts])
    if len(scores) <= most:
        return candidates
    return above(candidates, float(np.partition(scores, -most - 1)[-most - 1]))
