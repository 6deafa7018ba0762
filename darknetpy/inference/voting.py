"""Box voting: a detection moves to the mean of the boxes that agree with it, weighted by score.

With a quorum above 1, its confidence also follows how many agree, and how closely.
"""

from dataclasses import replace

import numpy as np

from darknetpy.inference.found import Found, ious
from darknetpy.inference.resize import Floats

# A voter has the detection's class, and more than this IoU with it and this share of its score.
VOTER_IOU = 0.6
VOTER_SHARE = 0.25
# Only detections above this score get votes, and only the best of them: an untrained net has
# millions. The others have their own vote alone.
LEAST_VOTED = 0.02
MOST_VOTED = 1000
BLOCK = 128  # detections that are compared with their voters at once


def least_voter(thresh: float) -> float:
    """Boxes under the threshold vote too, so that a detection does not depend on it."""
    return min(thresh, VOTER_SHARE * max(thresh, LEAST_VOTED))


def voted(detections: Found, candidates: Found, quorum: int) -> Found:
    """In the order given. `candidates` are the boxes before NMS, the detections among them."""
    boxes, scores = detections.boxes.copy(), detections.scores / np.float32(quorum)
    best = np.argsort(-detections.scores, kind="stable")[:MOST_VOTED]
    best = best[detections.scores[best] > LEAST_VOTED]
    labels = detections.classes[best]
    for label in np.unique(labels):
        own = best[labels == label]
        of_class = np.flatnonzero(candidates.classes == label)
        for start in range(0, len(own), BLOCK):
            rows = own[start : start + BLOCK]
            own_scores = detections.scores[rows, None]
            least = VOTER_SHARE * own_scores
            voters = candidates.only(of_class[candidates.scores[of_class] > least[-1]])
            weights = voters.scores * (voters.scores > least)
            boxes[rows] = _moved(boxes[rows], voters.boxes, weights)
            if quorum > 1:
                weights = np.minimum(weights, own_scores)
                scores[rows] = _support(boxes[rows], voters.boxes, weights, quorum)
    return replace(detections, boxes=boxes, scores=scores)


def _moved(boxes: Floats, voters: Floats, weights: Floats) -> Floats:
    weights = weights * (ious(boxes, voters) > VOTER_IOU)
    totals = weights.sum(axis=1, keepdims=True)
    # A box that is empty or infinite overlaps nothing, not even itself, and stays.
    sums = weights @ np.where(weights.T.any(axis=1, keepdims=True), voters, 0)
    return np.asarray(np.divide(sums, totals, out=boxes, where=totals > 0))


def _support(boxes: Floats, voters: Floats, weights: Floats, quorum: int) -> Floats:
    """The mean of each box's best votes, where a missing one counts as 0."""
    overlaps = ious(boxes, voters)
    votes = np.where(overlaps > VOTER_IOU, weights * overlaps * overlaps, 0)
    return np.asarray(np.sort(votes, axis=1)[:, -quorum:].sum(axis=1) / quorum)
