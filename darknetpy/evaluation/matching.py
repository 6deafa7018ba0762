"""Matching an image's detections to its labelled boxes, and keeping the matches of many images."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from darknetpy.dataset.lists import ValidationSet
from darknetpy.formats.labels import Boxes
from darknetpy.inference.found import Found, ious

# `count` equal detections, with the row of the labelled box that they overlap most.
MATCH = np.dtype(
    [
        ("label", "i4"),
        ("score", "f4"),
        ("hit", "?"),
        ("iou", "f4"),
        ("truth", "i4"),
        ("count", "i8"),
        ("image", "i4"),  # its place in the list, or LUMPED
    ]
)
Matches = NDArray[np.void]
LUMPED = -1

THRESHOLDS = np.arange(5, 1000) / 1000
# A barely trained net of many classes gives a million detections in each image. Up to this many in
# all, each one is kept. A trained net gives about a quarter as many on COCO's 5,000 images.
EXACT_DETECTIONS = 2_000_000


def match_image(
    found: Found, truths: Boxes, spared: Boxes, iou_thresh: float
) -> tuple[Matches, NDArray[np.bool_]]:
    """Each detection's match, and whether it counts: one that lies on a spared box does not."""
    matches = np.zeros(len(found.scores), MATCH)
    matches["label"] = found.classes
    matches["score"] = found.scores
    matches["count"] = 1
    matches["iou"], matches["truth"] = _best_overlaps(found, truths)
    # A detection has only its best box. If a better detection took that, it is a false one.
    fits = matches["iou"] > iou_thresh
    _, firsts = np.unique(matches["truth"][fits], return_index=True)
    matches["hit"][np.flatnonzero(fits)[firsts]] = True
    if len(spared) == 0:
        return matches, np.ones(len(matches), bool)
    return matches, fits | ~(_best_overlaps(found, spared)[0] > iou_thresh)


def matches_in(images: ValidationSet, image: int, found: Found, iou_thresh: float) -> Matches:
    """Of the detections that count."""
    truths = images.truths.boxes_of(image)
    spared = images.difficult.boxes_of(image) if images.difficult else truths[:0]
    matches, counted = match_image(found, truths, spared, iou_thresh)
    matches["image"] = image
    return matches.compress(counted)


def _best_overlaps(found: Found, truths: Boxes) -> tuple[NDArray[np.float32], NDArray[np.intp]]:
    """Each detection's highest IoU with a box of its own class, and that box's row."""
    overlaps = np.zeros(len(found.scores), np.float32)
    rows = np.zeros(len(found.scores), np.intp)
    for label in np.unique(truths[:, 0]):
        detections = np.flatnonzero(found.classes == int(label))
        own = np.flatnonzero(truths[:, 0] == label)
        table = ious(found.boxes[detections], truths[own, 1:])
        overlaps[detections] = table.max(axis=1)
        rows[detections] = own[table.argmax(axis=1)]
    return overlaps, rows


def ranked(matches: Matches) -> Matches:
    """By class, and then by falling score. Ties keep their order."""
    # Scores are positive, so their bits sort as they do. One key sorts far faster than two.
    keys = (matches["label"].astype(np.int64) << 32) - matches["score"].view(np.int32)
    return matches.take(np.argsort(keys, kind="stable"))


def join(parts: Sequence[Matches], classes: int, thresh: float) -> Matches:
    """The parts' matches together, in a bounded number of rows, however they were split.

    Past EXACT_DETECTIONS, each class keeps its best detections as they are. The others' scores are
    rounded down to just over one of THRESHOLDS or `thresh`, and false ones that then tie become one
    row, which ranks ahead of the true ones. So the counts at those thresholds stay exact, and AP
    can only fall, by the little that such low ranks add to it.
    """
    matches = np.concatenate(parts)
    if matches["count"].sum() <= EXACT_DETECTIONS:
        return matches
    matches = ranked(matches)
    labels = matches["label"]
    above = matches["count"].cumsum() - matches["count"]
    ranks = above - above[labels.searchsorted(range(labels[-1] + 1))][labels]
    is_exact = ranks < max(EXACT_DETECTIONS // (2 * classes), 1)

    edges = np.unique(np.array([0, *THRESHOLDS, thresh], np.float32))
    rounded = np.nextafter(edges, np.float32(1))
    bins = (edges.searchsorted(matches["score"]) - 1).clip(0)
    is_late_hit = ~is_exact & matches["hit"]
    late_hits = matches[is_late_hit]
    late_hits["score"] = rounded[bins[is_late_hit]]

    is_lumped = ~is_exact & ~matches["hit"]
    cells = labels[is_lumped].astype(np.int64) * len(edges) + bins[is_lumped]
    counts = np.bincount(cells, matches["count"][is_lumped])
    filled = np.flatnonzero(counts)
    lumps = np.zeros(len(filled), MATCH)
    lumps["label"] = filled // len(edges)
    lumps["score"] = rounded[filled % len(edges)]
    lumps["count"] = counts[filled]
    lumps["image"] = LUMPED
    return np.concatenate([matches[is_exact], lumps, late_hits])
