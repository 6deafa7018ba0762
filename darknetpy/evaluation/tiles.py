"""Detection in a large image: overlapping windows, and their boxes merged across the seams."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from darknetpy.evaluation.found import Found, Window, corners
from darknetpy.evaluation.resize import Floats, Size
from darknetpy.graph.net import Net
from darknetpy.loader.windows import Integers, grid

EDGE = 0.02  # of a window: a side this near to a seam may have been cut by it
SAME_OBJECT = 0.45  # the IoU of two windows' boxes, within what both windows see
LEAST_SAY = 0.25  # of an object's best score: a box below this does not shape it

Corners = NDArray[np.float64]  # left, top, right, bottom, in the image's pixels


def windows_of(size: Size, net: Net) -> list[Window]:
    """The window of an image smaller than the net overhangs it, so objects keep their size."""
    sides = net.width, net.height
    return [Window(left, top, *sides) for left, top in grid(size, sides, net.tile_overlap).tolist()]


def merge(parts: Sequence[Found], windows: Sequence[Window], size: Size) -> Found:
    """From each window's boxes, relative to it, to one box for each object of the image."""
    regions = np.array(windows, np.float64)
    regions[:, 2:] += regions[:, :2]
    owners = np.arange(len(parts)).repeat([len(part.scores) for part in parts])
    scores = np.concatenate([part.scores for part in parts])
    classes = np.concatenate([part.classes for part in parts])
    with np.errstate(invalid="ignore"):  # an untrained net's boxes can be infinite
        boxes = corners(np.concatenate([part.boxes for part in parts]), windows[0][2:])
    boxes += np.tile(regions[owners, :2], 2)

    merged, best = _objects(boxes, scores, classes, owners, regions, size)
    order = np.argsort(classes[best], kind="stable")
    low, high, best = merged[order, :2] / size, merged[order, 2:] / size, best[order]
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
    own, margin = windows[owners], np.tile(EDGE * (windows[0, 2:] - windows[0, :2]), 2)
    boxes = _within(boxes, np.minimum(own, np.tile(size, 2)))
    is_seam = np.hstack([own[:, :2] > 0, own[:, 2:] < size])
    is_cut = is_seam & (np.abs(boxes - own) < margin)
    is_kept = (boxes[:, 2:] > boxes[:, :2]).all(axis=1)
    is_kept &= ~(is_cut & _is_in_neighbour(boxes, own, windows, margin)).any(axis=1)
    kept = np.flatnonzero(is_kept)
    kept = kept[np.argsort(-scores[kept], kind="stable")]
    boxes, scores, own, is_cut = boxes[kept], scores[kept], own[kept], is_cut[kept]

    # A cut box may go on any distance beyond its seam.
    outwards = np.array([-np.inf, -np.inf, np.inf, np.inf])
    pairs = _matches(np.where(is_cut, outwards, boxes), classes[kept], owners[kept], windows)
    objects = _group(pairs, scores, owners[kept])
    leaders = np.unique(objects)

    # An object is the union of its boxes, unless a window saw all of that: then it is that one's.
    has_say = scores >= LEAST_SAY * scores[objects]
    union = boxes.copy()
    np.minimum.at(union[:, :2], objects[has_say], boxes[has_say, :2])
    np.maximum.at(union[:, 2:], objects[has_say], boxes[has_say, 2:])
    is_whole = has_say & ~is_cut.any(axis=1)
    is_whole &= (_within(union[objects], own) == union[objects]).all(axis=1)
    seen, first = np.unique(objects[is_whole], return_index=True)
    union[seen] = boxes[is_whole][first]
    return union[leaders], kept[leaders]


def _within(boxes: Corners, regions: Corners) -> Corners:
    return np.clip(boxes, regions[..., [0, 1, 0, 1]], regions[..., [2, 3, 2, 3]])


def _is_in_neighbour(
    boxes: Corners, own: Corners, windows: Corners, margin: Corners
) -> NDArray[np.bool_]:
    """For each side: whether the next window that way holds the box too, and so sees it better."""
    inside = np.zeros(boxes.shape, bool)
    for axis in (0, 1):
        starts, stops = np.unique(windows[:, axis]), np.unique(windows[:, axis + 2])
        place = np.searchsorted(starts, own[:, axis])
        before, after = np.append(-np.inf, stops)[place], np.append(starts, np.inf)[place + 1]
        inside[:, axis] = boxes[:, axis + 2] < before - margin[axis]
        inside[:, axis + 2] = boxes[:, axis] > after + margin[axis]
    return inside


def _matches(
    boxes: Corners, classes: Integers, owners: Integers, windows: Corners
) -> Iterator[tuple[int, int, float]]:
    """Pairs of boxes from two windows that agree in the region that both see, with their IoU."""
    order = np.argsort(owners, kind="stable")
    members = np.split(order, np.searchsorted(owners[order], range(1, len(windows))))
    # The extra pixel lets windows that only touch be joined too.
    grown = windows + np.array([-1, -1, 1, 1])
    for one, window in enumerate(grown):
        regions = _within(grown[one + 1 :], window)
        for offset in np.flatnonzero(_areas(regions)):
            first, second = members[one], members[one + 1 + offset]
            a, b = _within(boxes[first], regions[offset]), _within(boxes[second], regions[offset])
            first, second = first[_areas(a) > 0], second[_areas(b) > 0]
            a, b = a[_areas(a) > 0], b[_areas(b) > 0]
            rows, columns = np.nonzero(classes[first, None] == classes[second])
            a, b = a[rows], b[columns]
            shared = _areas(_within(a, b))
            ious = shared / (_areas(a) + _areas(b) - shared)
            same = ious > SAME_OBJECT
            parts = first[rows[same]], second[columns[same]], ious[same]
            yield from zip(*(part.tolist() for part in parts), strict=True)


def _areas(boxes: Corners) -> NDArray[np.float64]:
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def _group(pairs: Iterable[tuple[int, int, float]], scores: Floats, owners: Integers) -> Integers:
    """Each box's object, named by its first box. Surer pairs are joined first.

    Two boxes of one window have passed NMS as two objects, so they are never joined.
    """
    objects, weights = list(range(len(owners))), scores.tolist()
    members = [{owner: box} for box, owner in enumerate(owners.tolist())]
    for a, b, _ in sorted(
        pairs, key=lambda pair: -pair[2] * min(weights[pair[0]], weights[pair[1]])
    ):
        first, second = sorted((objects[a], objects[b]))
        if members[first].keys().isdisjoint(members[second]):
            members[first] |= members[second]
            for box in members[second].values():
                objects[box] = first
    return np.array(objects, np.int64)
