"""Greedy non-maximum suppression in numpy: our kernel's reference, and what exports use."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from darknetpy.inference.found import ious
from darknetpy.inference.resize import Floats

FEW = 128  # boxes, of which all classes are compared at once
BLOCK = 256  # boxes that are compared with each other at once


def suppress(
    boxes: Floats, starts: NDArray[np.intp], thresh: float, beta: float | None
) -> NDArray[np.bool_]:
    """Which boxes stay. Group i starts at row starts[i], and has its best box first.

    A box goes if its IoU with a better one passes `thresh`. With `beta` the measure is DIoU, which
    takes off (distance of the centres² / diagonal of the hull²) ^ beta.
    """
    if len(boxes) <= FEW:  # as in most frames, where each call into numpy counts
        groups = starts.searchsorted(np.arange(len(boxes)), "right")
        covers = _covers(boxes, boxes, thresh, beta, np.triu(groups[:, None] == groups, 1))
        return _greedy(covers, np.ones(len(boxes), bool))
    keep = np.zeros(len(boxes), bool)
    for first, last in pairwise(starts):
        for start in range(first, last, BLOCK):
            stop = min(start + BLOCK, last)
            block = boxes[start:stop]
            earlier = boxes[first:start][keep[first:start]]
            alive = np.asarray(~_covers(earlier, block, thresh, beta).any(axis=0))
            keep[start:stop] = _greedy(np.triu(_covers(block, block, thresh, beta), 1), alive)
    return keep


def _greedy(covers: NDArray[np.bool_], alive: NDArray[np.bool_]) -> NDArray[np.bool_]:
    flags = alive.tolist()
    for better, worse in zip(*(rows.tolist() for rows in covers.nonzero()), strict=True):
        if flags[better]:
            flags[worse] = False
    return np.array(flags, bool)


def _covers(
    better: Floats,
    others: Floats,
    thresh: float,
    beta: float | None,
    among: NDArray[np.bool_] | bool = True,
) -> NDArray[np.bool_]:
    overlaps = ious(better, others)
    covers = (overlaps > thresh) & among
    if beta is not None:
        pairs = np.nonzero(covers)
        penalties = _relative_distances(better.take(pairs[0], 0), others.take(pairs[1], 0)) ** beta
        covers[pairs] = overlaps[pairs] - penalties > thresh
    return covers


def _relative_distances(a: Floats, b: Floats) -> Floats:
    """For each pair of rows, the squared distance of the centres over the hull's diagonal's."""
    with np.errstate(all="ignore"):  # an untrained net's boxes can be huge
        high = np.maximum(a[:, :2] + a[:, 2:] / 2, b[:, :2] + b[:, 2:] / 2)
        low = np.minimum(a[:, :2] - a[:, 2:] / 2, b[:, :2] - b[:, 2:] / 2)
        distances = np.square(a[:, :2] - b[:, :2]).sum(axis=1)
        return np.asarray(distances / np.square(high - low).sum(axis=1), np.float32)
