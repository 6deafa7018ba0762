"""The confidence threshold and NMS settings that give a model its best F1."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from darknetpy.dataset.index import Dataset
from darknetpy.dataset.lists import ValidationSet
from darknetpy.errors import FileError
from darknetpy.evaluation.precision import Curve, Doubles, Scoring, match_all, threshold_curve
from darknetpy.evaluation.shortlist import LEAST_SCORE, Shortlist
from darknetpy.inference.found import ious
from darknetpy.inference.predictor import Predictor
from darknetpy.inference.runtime import DARKNETS
from darknetpy.inference.selection import Selection

NMS_THRESHOLDS = (0.45, 0.3, 0.6, 0.2, 0.75, 0.1)  # the nearest to Darknet's first
NMS_MARGIN = 0.003  # of F1: a setting this near to the best is as good
PLATEAU = 0.015  # of F1: how far below the peak it ends
MOST_IMAGES = 500  # that take part in the choice
# NMS ignores classes if no more than these shares of the labels would suppress another class's.
OVERLAPS_IN_ALL = 0.01
OVERLAPS_IN_A_CLASS = 0.1


@dataclass(frozen=True)
class OperatingPoint:
    thresh: float
    nms_thresh: float
    nms_agnostic: bool
    curve: Curve  # under this NMS, on the images that chose it
    box_voting: int = 0  # as the model has it

    @property
    def selection(self) -> Selection:
        return Selection(
            self.thresh, self.nms_thresh, nms_agnostic=self.nms_agnostic, box_voting=self.box_voting
        )

    @property
    def f1(self) -> float:
        return float(np.interp(self.thresh, self.curve.thresholds, self.curve.f1))

    def cfg_keys(self) -> dict[str, str]:
        """For [net]."""
        return {
            "detect_thresh": f"{self.thresh:g}",
            "nms_thresh": f"{self.nms_thresh:g}",
            "nms_agnostic": str(int(self.nms_agnostic)),
        }

    def cfg_lines(self) -> list[str]:
        return [f"{key}={value}" for key, value in self.cfg_keys().items()]


def find_operating_point(
    predictor: Predictor, images: ValidationSet, training: Dataset | None, scoring: Scoring
) -> OperatingPoint:
    """Runs the net, on no more of the images than the choice needs."""
    truths = images.truths
    shortlist = Shortlist(predictor, truths)
    sample = spread(range(len(truths)), MOST_IMAGES)
    paths = [truths.images[image] for image in sample]
    results = predictor.candidates_of(paths, Selection(LEAST_SCORE))
    for image, candidates in zip(sample, results, strict=True):
        if not isinstance(candidates, FileError):  # scoring has warned of it
            shortlist.add(image, candidates)
    return choose_operating_point(shortlist, images, training, scoring)


def choose_operating_point(
    shortlist: Shortlist, images: ValidationSet, training: Dataset | None, scoring: Scoring
) -> OperatingPoint:
    """The training labels only help to tell whether classes overlap."""
    sample = spread(shortlist.images, MOST_IMAGES)
    labels, overlaps = _overlaps_across_classes([images.truths, *filter(None, [training])])
    voting = shortlist.predictor.selection.box_voting
    points = []
    for nms_thresh in NMS_THRESHOLDS:
        agnostic = len(images.names) > 1 and _is_rare(overlaps > nms_thresh, labels)
        selection = Selection(LEAST_SCORE, nms_thresh, nms_agnostic=agnostic, box_voting=voting)
        found = shortlist.detections(selection, sample)
        tally = match_all(found, images.truths, images.difficult, len(images.names), scoring)
        curve = threshold_curve(tally)
        points.append(OperatingPoint(middle_of_plateau(curve), nms_thresh, agnostic, curve, voting))
    heights = np.array([_smoothed(point.curve.f1).max() for point in points])
    return points[int(np.argmax(heights >= heights.max() - NMS_MARGIN))]


def middle_of_plateau(curve: Curve) -> float:
    """The peak itself follows the luck of a few boxes, and does less well on other images."""
    if not curve.f1.any():
        return DARKNETS.thresh
    f1 = _smoothed(curve.f1)
    plateau = curve.thresholds[f1 >= f1.max() - min(PLATEAU, f1.max() / 10)]
    return max(round(float(plateau[len(plateau) // 2]), 2), LEAST_SCORE)


def spread(items: Sequence[int], most: int) -> list[int]:
    """Evenly, from the first to the last."""
    places = np.linspace(0, len(items) - 1, min(len(items), most)).round()
    return [items[int(place)] for place in places]


def _smoothed(f1: Doubles) -> Doubles:
    """The mean over thresholds within 0.02."""
    return np.convolve(np.pad(f1, 20, mode="edge"), np.full(41, 1 / 41), "valid")


def _overlaps_across_classes(datasets: Sequence[Dataset]) -> tuple[NDArray[np.int64], Doubles]:
    """Each labelled box's class, and its highest IoU with a box of another class."""
    labels = []
    overlaps = []
    for dataset in datasets:
        for image in spread(range(len(dataset)), 4 * MOST_IMAGES):
            boxes = dataset.boxes_of(image)
            table = ious(boxes[:, 1:], boxes[:, 1:]) * (boxes[:, :1] != boxes[:, 0])
            labels.append(boxes[:, 0])
            overlaps.append(table.max(axis=1, initial=0))
    return np.concatenate(labels).astype(np.int64), np.concatenate(overlaps).astype(np.float64)


def _is_rare(is_overlapped: NDArray[np.bool_], labels: NDArray[np.int64]) -> bool:
    """One such box in a class may be a slip, however few the class has."""
    counts = np.bincount(labels, is_overlapped)
    allowed = np.maximum(OVERLAPS_IN_A_CLASS * np.bincount(labels), 1)
    return bool(counts.sum() <= OVERLAPS_IN_ALL * len(labels) and (counts <= allowed).all())
