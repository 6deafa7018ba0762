"""All that one pass over the validation list tells of a model: scores, settings and mistakes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from darknetpy.dataset.index import Dataset
from darknetpy.dataset.lists import ValidationSet
from darknetpy.errors import FileError
from darknetpy.evaluation.coco import CocoScores, CocoTally
from darknetpy.evaluation.diagnosis import Mistake, diagnose
from darknetpy.evaluation.mistakes import Review
from darknetpy.evaluation.operating_point import (
    OperatingPoint,
    choose_operating_point,
    middle_of_plateau,
    spread,
)
from darknetpy.evaluation.precision import (
    Scores,
    Scoring,
    Tally,
    match_all,
    summarise,
    threshold_curve,
)
from darknetpy.evaluation.shortlist import Shortlist
from darknetpy.evaluation.validation import detect_list
from darknetpy.inference.found import Found
from darknetpy.inference.predictor import Predictor
from darknetpy.inference.resize import fitted_size
from darknetpy.inference.runtime import DARKNETS
from darknetpy.inference.selection import Selection
from darknetpy.inference.views import Framing

TRAINING_IMAGES = 40  # that are scored too, to tell too little training from too little data

# A labelled box, with its shorter side in the net's pixels, and how much its image is resized.
OBJECT = np.dtype([("label", "i4"), ("side", "f4"), ("zoom", "f4"), ("is_found", "?")])


@dataclass(frozen=True)
class Assessment:
    images: ValidationSet
    training: Dataset | None
    framing: Framing
    # As `detector map -coco` gives them.
    tally: Tally
    scores: Scores
    coco: CocoScores
    point: OperatingPoint
    # The rest is at the operating point.
    at_point: Scores
    objects: NDArray[np.void]  # rows of OBJECT
    mistakes: list[Mistake]
    at_darknets: Scores  # but this is at Darknet's threshold and NMS
    on_training: Scores | None  # of a sample

    @property
    def darknet_thresh(self) -> float:
        """The best for Darknet, which has its own NMS and no box voting."""
        return middle_of_plateau(threshold_curve(replace(self.tally, at_own_nms=None)))


def assess_predictor(
    predictor: Predictor,
    images: ValidationSet,
    training: Dataset | None,
    scoring: Scoring,
    review: Review | None = None,
) -> Assessment:
    """`review` is shown the same pass."""
    classes = len(images.names)
    shortlist = Shortlist(predictor, images.truths)
    coco = CocoTally(images)

    def detections() -> Iterator[tuple[int, Found]]:
        results = detect_list(predictor, images.truths, keep=shortlist.add, for_coco=True)
        for image, found in results:
            coco.add(image, found)
            if review:
                review.add(image, found)
            yield image, found

    tally = match_all(detections(), images.truths, images.difficult, classes, scoring)
    point = choose_operating_point(shortlist, images, training, scoring)
    kept = list(shortlist.detections(point.selection))
    mistakes = []
    objects = [np.zeros(0, OBJECT)]
    for image, found in kept:
        own, is_found = diagnose(images, image, found, scoring.iou_thresh)
        mistakes += own
        objects.append(_objects(images.truths, image, found, is_found, predictor.framing))

    on_training = None
    if training is not None and training is not images.truths:
        sample = _detect_sample(predictor, training, point.selection)
        on_training = _scores(sample, ValidationSet(training, None, images.names), scoring)
    return Assessment(
        images=images,
        training=training,
        framing=predictor.framing,
        tally=tally,
        scores=summarise([tally], scoring),
        coco=coco.scores(),
        point=point,
        at_point=_scores(kept, images, scoring),
        objects=np.concatenate(objects),
        mistakes=mistakes,
        at_darknets=_scores(shortlist.detections(DARKNETS), images, scoring),
        on_training=on_training,
    )


def _scores(found: Iterable[tuple[int, Found]], images: ValidationSet, scoring: Scoring) -> Scores:
    """Every one of these detections counts."""
    scoring = Scoring(scoring.iou_thresh, thresh=0)
    tally = match_all(found, images.truths, images.difficult, len(images.names), scoring)
    return summarise([tally], scoring)


def _detect_sample(
    predictor: Predictor, training: Dataset, selection: Selection
) -> Iterator[tuple[int, Found]]:
    sample = spread(range(len(training)), TRAINING_IMAGES)
    results = predictor.detect_many([training.images[image] for image in sample], selection)
    for image, found in zip(sample, results, strict=True):
        if not isinstance(found, FileError):
            yield image, found


def _objects(
    truths: Dataset, image: int, found: Found, is_found: NDArray[np.bool_], framing: Framing
) -> NDArray[np.void]:
    boxes = truths.boxes_of(image)
    seen = found.size if framing.tile else fitted_size(found.size, framing.size, framing.letter_box)
    objects = np.zeros(len(boxes), OBJECT)
    objects["label"] = boxes[:, 0]
    objects["side"] = (boxes[:, 3:] * seen).min(axis=1)
    objects["zoom"] = np.divide(seen, found.size).min()
    objects["is_found"] = is_found
    return objects
