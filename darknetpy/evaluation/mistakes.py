"""Where a detector goes wrong at one threshold: in which images, and between which classes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from darknetpy.dataset.project import ValidationSet
from darknetpy.evaluation.precision import Scoring, match_image
from darknetpy.formats.labels import Boxes
from darknetpy.inference.found import Found, ious


@dataclass(frozen=True)
class Verdict:
    """One image's detections above the threshold, judged as mAP judges them."""

    path: str
    right: Found
    false: Found
    missed: Boxes

    @property
    def mistakes(self) -> int:
        return len(self.false.scores) + len(self.missed)


def judge(
    detections: Iterable[tuple[int, Found]], images: ValidationSet, scoring: Scoring
) -> list[Verdict]:
    verdicts = []
    for image, every in detections:
        found, truths = every.only(every.scores > scoring.thresh), images.truths.boxes_of(image)
        spared = images.difficult.boxes_of(image) if images.difficult else truths[:0]
        matches, counts = match_image(found, truths, spared, scoring.iou_thresh)
        hits = matches["hit"]
        right, false = found.only(hits), found.only(counts & ~hits)
        missed = np.delete(truths, matches["truth"][hits], axis=0)
        verdicts.append(Verdict(images.truths.images[image], right, false, missed))
    return verdicts


def worst(verdicts: Sequence[Verdict], count: int) -> list[Verdict]:
    faulty = {verdict.path: verdict for verdict in verdicts if verdict.mistakes}
    return sorted(faulty.values(), key=lambda verdict: -verdict.mistakes)[:count]


def confusion(verdicts: Sequence[Verdict], classes: int, iou_thresh: float) -> NDArray[np.int64]:
    """Labelled class x detected class, with a last row and column for nothing.

    A false detection that lies on a missed box of another class is a confusion of the two.
    """
    table = np.zeros((classes + 1, classes + 1), np.int64)
    for verdict in verdicts:
        false, labels = verdict.false, verdict.missed[:, 0].astype(int)
        np.add.at(table, (verdict.right.classes, verdict.right.classes), 1)
        overlaps = ious(false.boxes, verdict.missed[:, 1:]) * (false.classes[:, None] != labels)
        free = np.ones(len(labels), bool)
        for row in np.argsort(-false.scores):
            fits = overlaps[row] * free
            is_confused = fits.max(initial=0) > iou_thresh
            table[labels[fits.argmax()] if is_confused else classes, false.classes[row]] += 1
            if is_confused:
                free[fits.argmax()] = False
        np.add.at(table[:, classes], labels[free], 1)
    return table
