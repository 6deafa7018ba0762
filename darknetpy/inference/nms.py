"""Greedy non-maximum suppression in numpy, for runtimes without our kernel."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from darknetpy.inference.found import ious
from darknetpy.inference.resize import Floats

BLOCK = 256  # boxes that are compared with each other at once


def suppress(
    boxes: Floats, starts: NDArray[np.intp], thresh: float, beta: float | None
) -> NDArray[np.bool_]:
    """Which boxes stay. Group i starts at row starts[i], and has its best box first.

    A box goes if its IoU with a better one passes `thresh`. With `beta` the measure is DIoU, which
    takes off (distance of the centres² / diagonal of the hull²) ^ beta.
    """
    keep = np.zeros(len(boxes), bool)
    for first, last in pairwise(starts):
        for start in range(first, last, BLOCK):
            stop = min(start + BLOCK, last)
            block = boxes[start:stop]
            earlier = boxes[first:start][keep[first:start]]
            alive = np.asarray(~_covers(earlier, block, thresh, beta).any(axis=0))
            covers = np.triu(_covers(block, block, thresh, beta), 1)
            for row in np.flatnonzero(covers.any(axis=1)):
                if alive[row]:
                    alive &= ~covers[row]
            keep[start:stop] = alive
    return keep


def _covers(better: Floats, others: Floats, thresh: float, beta: float | None) -> NDArray[np.bool_]:
    overlaps = ious(better, others)
    covers = overlaps > thresh
    if beta is not None:
        pairs = np.nonzero(covers)
        penalties = _relative_distances(better[pairs[0]], others[pairs[1]]) ** beta
        covers[pairs] = overlaps[pairs] - penalties > thresh
    return covers


def _relative_distances(a: Floats, b: Floats) -> Floats:
    """For each pair of rows, the squared distance of the centres over the hull's diagonal's."""
    with np.errstate(all="ignore"):  # an untrained net's boxes can be huge
        high = np.maximum(a[:, :2] + a[:, 2:] / 2, b[:, :2] + b[:, 2:] / 2)
        low = np.minimum(a[:, :2] - a[:, 2:] / 2, b[:, :2] - b[:, 2:] / 2)
        distances = np.square(a[:, :2] - b[:, :2]).sum(axis=1)
        return np.asarray(distances / np.square(high - low).sum(axis=1), np.float32)
