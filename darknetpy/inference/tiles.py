"""Detection in a large image: overlapping windows, and their boxes merged across the seams."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from darknetpy.inference.found import Found, ImageWindow, corners
from darknetpy.inference.resize import Floats, Size
from darknetpy.inference.views import Framing
from darknetpy.loader.windows import Integers, grid

EDGE = 0.03  # of a window: a side this near to a seam counts as cut by it
SAME_OBJECT = 0.45  # the IoU of two windows' boxes, short of the seams that cut either
LEAST_SCORE = 0.25  # of an object's best score: a box below this is left out of the average
OUTWARDS = np.array([-1, -1, 1, 1])

Corners = NDArray[np.float64]  # left, top, right, bottom, in the image's pixels


def windows_of(size: Size, framing: Framing) -> list[ImageWindow]:
    """The window of an image smaller than the net overhangs it, so objects keep their size."""
    places = grid(size, framing.size, framing.tile_overlap).tolist()
    return [ImageWindow(left, top, *framing.size) for left, top in places]


def merge(
    parts: Sequence[Found], windows: Sequence[ImageWindow], size: Size, agnostic: bool = False
) -> Found:
    """From each window's boxes, relative to it, to one box for each object of the image."""
    regions = np.array(windows, np.float64)
    regions[:, 2:] += regions[:, :2]
    owners = np.arange(len(parts)).repeat([len(part.scores) for part in parts])
    scores = np.concatenate([part.scores for part in parts])
    classes = np.concatenate([part.classes for part in parts])
    with np.errstate(invalid="ignore"):  # an untrained net's boxes can be infinite
        boxes = corners(np.concatenate([part.boxes for part in parts]), windows[0].size)
    boxes += np.tile(regions[owners, :2], 2)

    kinds = np.zeros_like(classes) if agnostic else classes
    merged, best = _objects(boxes, scores, kinds, owners, regions, size)
    order = np.argsort(classes[best], kind="stable")
    best = best[order]
    low = merged[order, :2] / size
    high = merged[order, 2:] / size
    relative = np.hstack([(low + high) / 2, high - low], dtype=np.float32)
    return Found(relative, scores[best], classes[best], size)


def _objects(
    boxes: Corners,
    scores: Floats,
    classes: Integers,
    owners: Integers,
    windows: Corners,
    size: Size,
) -> tuple[Corners, Integers]:
    """Each object's box and the index of its best given box, by falling score."""
    own = windows[owners]
    margin = np.tile(EDGE * (windows[0, 2:] - windows[0, :2]), 2)
    boxes = _within(boxes, np.minimum(own, np.tile(size, 2)))
    is_cut = np.hstack([own[:, :2] > 0, own[:, 2:] < size]) & (np.abs(boxes - own) < margin)
    is_spare = (is_cut & _is_in_neighbour(boxes, own, windows, margin)).any(axis=1)
    kept = np.flatnonzero((_areas(boxes) > 0) & ~is_spare)
    kept = kept[np.argsort(-scores[kept], kind="stable")]
    boxes, scores, owners, is_cut = boxes[kept], scores[kept], owners[kept], is_cut[kept]

    # Moving a cut side a pixel past its seam lets windows that only touch be joined too.
    seams = np.where(is_cut, own[kept] + OUTWARDS, OUTWARDS * np.inf)
    matches = _matches(np.where(is_cut, seams, boxes), seams, classes[kept], owners, windows)
    objects = _group(matches, scores.tolist(), owners.tolist())
    return _shapes(boxes, scores, is_cut, objects), kept[np.unique(objects[objects >= 0])]


def _within(boxes: Corners, regions: Corners) -> Corners:
    return np.clip(boxes, regions[..., [0, 1, 0, 1]], regions[..., [2, 3, 2, 3]])


def _is_in_neighbour(
    boxes: Corners, own: Corners, windows: Corners, margin: Corners
) -> NDArray[np.bool_]:
    """For each side: whether the next window that way holds the box too, and so sees it better."""
    inside = np.zeros(boxes.shape, bool)
    for axis in (0, 1):
        starts = np.unique(windows[:, axis])
        stops = np.unique(windows[:, axis + 2])
        place = np.searchsorted(starts, own[:, axis])
        before = np.append(-np.inf, stops)[place]
        after = np.append(starts, np.inf)[place + 1]
        inside[:, axis] = boxes[:, axis + 2] < before - margin[axis]
        inside[:, axis + 2] = boxes[:, axis] > after + margin[axis]
    return inside


def _matches(
    boxes: Corners, seams: Corners, classes: Integers, owners: Integers, windows: Corners
) -> list[list[int]]:
    """For each box, those of other windows that show the same object."""
    order = np.argsort(owners, kind="stable")
    members = np.split(order, np.searchsorted(owners[order], range(1, len(windows))))
    matches: list[list[int]] = [[] for _ in owners]
    grown = windows + OUTWARDS
    for one, window in enumerate(grown):
        for other in one + 1 + np.flatnonzero(_areas(_within(grown[one + 1 :], window))):
            first, second = (
                members[own][_areas(_within(boxes[members[own]], grown[beside])) > 0]
                for own, beside in ((one, other), (other, one))
            )
            touch = classes[first, None] == classes[second]
            for low, high in (0, 2), (1, 3):
                touch &= boxes[first, low, None] < boxes[second, high]
                touch &= boxes[first, high, None] > boxes[second, low]
            rows, columns = np.nonzero(touch)
            first = first[rows]
            second = second[columns]
            a = _within(boxes[first], seams[second])
            b = _within(boxes[second], seams[first])
            shared = _areas(_within(a, b))
            same = shared > SAME_OBJECT * (_areas(a) + _areas(b) - shared)
            for i, j in zip(first[same].tolist(), second[same].tolist(), strict=True):
                matches[i].append(j)
                matches[j].append(i)
    return matches


def _areas(boxes: Corners) -> NDArray[np.float64]:
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def _group(matches: list[list[int]], scores: list[float], owners: list[int]) -> Integers:
    """For each box, the best box of the object that it shapes, or -1. Boxes come best first.

    An object spreads from window to window through one box of each, and suppresses other matches.
    """
    objects: dict[int, int] = {}
    for best in range(len(scores)):
        if best in objects:
            continue
        objects[best] = best
        members = [best]
        windows = {owners[best]}
        for member in members:
            for box in sorted(box for box in matches[member] if box not in objects):
                objects[box] = -1
                if owners[box] not in windows and scores[box] >= LEAST_SCORE * scores[best]:
                    objects[box] = best
                    members.append(box)
                    windows.add(owners[box])
    return np.array([objects[box] for box in range(len(scores))], np.int64)


def _shapes(
    boxes: Corners, scores: Floats, is_cut: NDArray[np.bool_], objects: Integers
) -> Corners:
    """Each side is the mean of those that no seam cut, by score and area, or else the outermost."""
    used = objects >= 0
    boxes, scores, is_cut = boxes[used], scores[used], is_cut[used]
    best, objects = np.unique(objects[used], return_inverse=True)
    weights = np.where(is_cut, 0, (scores * _areas(boxes))[:, None])
    sums = np.zeros((len(best), 4))
    totals = np.zeros((len(best), 4))
    outermost = np.full((len(best), 4), -np.inf)
    np.add.at(sums, objects, boxes * weights)
    np.add.at(totals, objects, weights)
    np.maximum.at(outermost, objects, boxes * OUTWARDS)
    return np.asarray(np.divide(sums, totals, out=outermost * OUTWARDS, where=totals > 0))
