"""Picking the images that best cover what a project lacks."""

from collections.abc import Sequence

import numpy as np

from darknetpy.dataset.fingerprints import SIDE, Fingerprint, Floats, squared_distances

MOST_CANDIDATES = 3000  # each is compared with each
MOST_KNOWN = 1000
GRID = 4


def pick_diverse(new: Sequence[Fingerprint], known: Sequence[Fingerprint], count: int) -> list[int]:
    """Places in `new`, in order."""
    pool = _evenly(len(new), max(MOST_CANDIDATES, count))
    ours = _features([new[place] for place in pool])
    theirs = _features([known[place] for place in _evenly(len(known), MOST_KNOWN)])
    return [pool[row] for row in most_diverse(ours, theirs, count)]


def most_diverse(pool: Floats, known: Floats, count: int) -> list[int]:
    """Rows of `pool`. Each in turn is the one that brings the rest of the pool nearest to a row
    that is known or chosen, so a crowd of similar images wins over a lone odd one."""
    between = np.sqrt(squared_distances(pool, pool))
    nearest = np.sqrt(squared_distances(known, pool)).min(axis=0, initial=between.max())
    chosen: list[int] = []
    for _ in range(min(count, len(pool))):
        gains = (nearest - between).clip(0).sum(axis=1)
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
        nearest = np.minimum(nearest, between[chosen[-1]])
    return sorted(chosen)


def _evenly(length: int, most: int) -> list[int]:
    count = min(length, most)
    return [step * length // count for step in range(count)]


def _features(prints: Sequence[Fingerprint]) -> Floats:
    """Each image's colours and amount of detail, in a grid."""
    thumbnails = np.array([x.thumbnail for x in prints], np.float32)
    cells = thumbnails.reshape(-1, GRID, SIDE // GRID, GRID, SIDE // GRID, 3)
    figures = np.concatenate([cells.mean(axis=(2, 4)), 2 * cells.std(axis=(2, 4))], axis=3)
    return np.asarray(figures.reshape(len(prints), GRID * GRID * 6), np.float32)
