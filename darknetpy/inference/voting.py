"""Box voting: a detection moves to the mean of the boxes that agree with it, weighted by score."""

import numpy as np

from darknetpy.inference.found import Found, ious
from darknetpy.inference.resize import Floats

# A voter has the detection's class, and more than this IoU with it and this share of its score.
VOTER_IOU = 0.6
VOTER_SHARE = 0.25
# Only detections above this score move, and only the best of them: an untrained net has millions.
LEAST_VOTED = 0.02
MOST_VOTED = 1000
BLOCK = 128  # detections that are compared with their voters at once


def least_voter(thresh: float) -> float:
    """Boxes under the threshold vote too, so that where a box lies does not depend on it."""
    return min(thresh, VOTER_SHARE * max(thresh, LEAST_VOTED))


def voted_boxes(detections: Found, candidates: Found) -> Floats:
    """`candidates` are the boxes before NMS, so each detection is among its own voters."""
    boxes = detections.boxes.copy()
    best = np.argsort(-detections.scores, kind="stable")[:MOST_VOTED]
    best = best[detections.scores[best] > LEAST_VOTED]
    labels = detections.classes[best]
    for label in np.unique(labels):
        own = best[labels == label]
        of_class = np.flatnonzero(candidates.classes == label)
        for start in range(0, len(own), BLOCK):
            rows = own[start : start + BLOCK]
            least = VOTER_SHARE * detections.scores[rows, None]
            voters = of_class[candidates.scores[of_class] > least[-1]]
            scores, others = candidates.scores[voters], candidates.boxes[voters]
            weights = scores * ((ious(boxes[rows], others) > VOTER_IOU) & (scores > least))
            totals = weights.sum(axis=1, keepdims=True)
            # A box that is empty or infinite overlaps nothing, not even itself, and stays.
            sums = weights @ np.where(weights.any(axis=0)[:, None], others, 0)
            boxes[rows] = np.divide(sums, totals, out=boxes[rows], where=totals > 0)
    return boxes
