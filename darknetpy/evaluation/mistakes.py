"""Where a detector goes wrong at one threshold: in which images, and between which classes."""

from dataclasses import dataclass

import numpy as np

from darknetpy.dataset.lists import ValidationSet
from darknetpy.evaluation.matching import match_image
from darknetpy.evaluation.precision import Scoring
from darknetpy.formats.labels import Boxes
from darknetpy.inference.found import Found, ious

BLOCK = 4096  # false detections that are compared with the missed boxes at once


@dataclass(frozen=True)
class Verdict:
    """One image's detections above the threshold, judged as mAP judges them."""

    path: str
    number: int  # in the list, from 0
    right: Found
    false: Found
    missed: Boxes

    @property
    def mistakes(self) -> int:
        return len(self.false.scores) + len(self.missed)


class Review:
    """Takes a list's images one by one, and keeps only their confusions and the worst of them."""

    def __init__(self, images: ValidationSet, scoring: Scoring, kept: int) -> None:
        self.images = images
        self._scoring = scoring
        self._kept = kept
        self.worst: list[Verdict] = []
        # Labelled class x detected class, with a last row and column for nothing.
        self.confusion = np.zeros((len(images.names) + 1,) * 2, np.int64)

    def add(self, image: int, found: Found) -> None:
        verdict = self._judge(image, found.at_own_nms or found)
        self._count_confusions(verdict)
        if verdict.mistakes and all(verdict.path != other.path for other in self.worst):
            ranking = sorted([*self.worst, verdict], key=lambda each: -each.mistakes)
            self.worst = ranking[: self._kept]

    def _judge(self, image: int, every: Found) -> Verdict:
        images = self.images
        found = every.only(every.scores > self._scoring.thresh)
        truths = images.truths.boxes_of(image)
        spared = images.difficult.boxes_of(image) if images.difficult else truths[:0]
        matches, counts = match_image(found, truths, spared, self._scoring.iou_thresh)
        hits = matches["hit"]
        missed = np.delete(truths, matches["truth"][hits], axis=0)
        path = images.truths.images[image]
        return Verdict(path, image, found.only(hits), found.only(counts & ~hits), missed)

    def _count_confusions(self, verdict: Verdict) -> None:
        """A false detection that lies on a missed box of another class confuses the two."""
        table = self.confusion
        nothing = len(table) - 1
        false = verdict.false.only(np.argsort(-verdict.false.scores))
        labels = verdict.missed[:, 0].astype(int)
        free = np.ones(len(labels), bool)
        mistaken_for = np.full(len(false.scores), nothing)
        for start in range(0, len(false.scores), BLOCK):
            if not free.any():
                break
            rows = slice(start, start + BLOCK)
            overlaps = ious(false.boxes[rows], verdict.missed[:, 1:])
            overlaps[false.classes[rows, None] == labels] = 0
            for row in np.flatnonzero((overlaps[:, free] > self._scoring.iou_thresh).any(axis=1)):
                fits = np.where(free, overlaps[row], 0)
                if fits.max() > self._scoring.iou_thresh:
                    mistaken_for[start + row] = labels[fits.argmax()]
                    free[fits.argmax()] = False
        np.add.at(table, (verdict.right.classes, verdict.right.classes), 1)
        np.add.at(table, (mistaken_for, false.classes), 1)
        np.add.at(table[:, nothing], labels[free], 1)
