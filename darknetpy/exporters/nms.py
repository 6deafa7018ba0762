"""Non-maximum suppression as ONNX operators of fixed shape.

ONNX's own operator knows only plain IoU, and most cfgs ask for DIoU.
"""

import numpy as np

from darknetpy.exporters.nodes import Value, join
from darknetpy.inference.selection import Selection
from darknetpy.inference.voting import LEAST_VOTED, VOTER_IOU, VOTER_SHARE

# Round n settles every box that ends a chain of n boxes, each of which covers the next.
ROUNDS = 24


def suppress(
    boxes: Value,
    scores: Value,
    classes: int,
    slots: int,
    count: int,
    selection: Selection,
    beta: float | None,
) -> Value:
    """Images x `count` x (x, y, w, h, score, class), best first. Rows that NMS empties are last."""
    boxes.nodes.scope = "nms"
    scores, places = _best(scores.reshape(slots * classes), count)
    # OpenCV 4 keeps integers as floats, so its division leaves a fraction.
    chosen = (places / classes).cast(np.float32).op("Floor").cast(np.int64)
    labels = (places - chosen * classes).cast(np.float32)
    boxes = _rows(boxes, chosen, count, 4)

    is_better = np.less.outer(range(count), range(count))[None]
    ious, overlaps = _overlaps(boxes, boxes, count, beta)
    covers = _above(overlaps, selection.most_overlap) * is_better
    if not selection.nms_agnostic:
        covers *= _same_class(labels, count)
    kept = scores.reshape(1, count) * 0 + 1
    for _ in range(ROUNDS):
        kept = kept.op("MatMul", covers).op("HardSigmoid", alpha=-1.0, beta=1.0)

    if selection.box_voting:
        boxes, scores = _voted(boxes, scores, labels, ious, count, selection.box_voting)
    table = join([boxes, scores.reshape(count, 1), labels.reshape(count, 1)], 2)
    scores, order = _best(scores * kept.reshape(count), count)
    table = _rows(table, order, count, 6)
    return join([table.part(2, 0, 4), scores.reshape(count, 1), table.part(2, 5, 6)], 2)


def _voted(
    boxes: Value, scores: Value, labels: Value, ious: Value, count: int, quorum: int
) -> tuple[Value, Value]:
    """As inference.voting, with a row for each box and a column for each voter."""
    own, other = _pairs(scores, count)
    is_voted = _above(own, LEAST_VOTED)
    weights = _above(other, own * VOTER_SHARE) * _same_class(labels, count) * is_voted * other
    # A box's faint extra vote for itself keeps it in place when it has no voters.
    pulls = weights * _above(ious, VOTER_IOU) + 1e-9 * np.eye(count)[None]
    moved = pulls.op("MatMul", boxes) / pulls.op("MatMul", own * 0 + 1)
    if quorum == 1:
        return moved, scores
    ious, _ = _overlaps(moved, boxes, count, None)
    votes = _above(ious, VOTER_IOU) * ious * ious * weights.op("Min", own)
    best, _ = _best(votes, min(quorum, count), axis=2)
    support = best.op("ReduceSum", best.integers(2)) + own - own * is_voted
    return moved, (support / quorum).reshape(count)


def _above(values: Value, limit: Value | float) -> Value:
    return values.op("Greater", limit).cast(np.float32)


def _same_class(labels: Value, count: int) -> Value:
    label, other = _pairs(labels, count)
    return label.op("Equal", other).cast(np.float32)


def _best(scores: Value, count: int, axis: int = 1) -> tuple[Value, Value]:
    """Scores are not negative, so the added -1 is never among them."""
    nodes = scores.nodes
    # Before 4.14, OpenCV refuses to take all of an axis.
    scores = join([scores, scores.part(axis, 0, 1) * 0 - 1], axis)
    best, places = nodes.add("TopK", [scores.name, scores.integers(count).name], 2, axis=axis)
    return Value(nodes, best, scores.dtype), Value(nodes, places, np.dtype(np.int64))


def _rows(table: Value, rows: Value, count: int, columns: int) -> Value:
    return table.op("GatherElements", join([rows.reshape(count, 1)] * columns, 2), axis=1)


def _pairs(column: Value, count: int) -> tuple[Value, Value]:
    return column.reshape(count, 1), column.reshape(1, count)


def _overlaps(first: Value, second: Value, count: int, beta: float | None) -> tuple[Value, Value]:
    """Of each of `first` with each of `second`: the IoU, and that less (d² / c²)^beta, if given."""

    def pairs(column: int) -> tuple[Value, Value]:
        own, other = (boxes.part(2, column, column + 1) for boxes in (first, second))
        return own, other.reshape(1, count)

    shared, hulls, gaps = [], [], []
    sizes = pairs(2), pairs(3)
    for axis, sides in enumerate(sizes):
        centres = pairs(axis)
        lows, highs = (
            [centre + side * half for centre, side in zip(centres, sides, strict=True)]
            for half in (-0.5, 0.5)
        )
        shared.append((highs[0].op("Min", highs[1]) - lows[0].op("Max", lows[1])).op("Relu"))
        if beta is not None:
            hulls.append(highs[0].op("Max", highs[1]) - lows[0].op("Min", lows[1]))
            gaps.append(centres[0] - centres[1])
    area, other = (width * height for width, height in zip(*sizes, strict=True))
    intersections = shared[0] * shared[1]
    ious = intersections / (area + other - intersections)
    if beta is None:
        return ious, ious
    return ious, ious - (_squared_length(*gaps) / _squared_length(*hulls)).op("Pow", beta)


def _squared_length(x: Value, y: Value) -> Value:
    return x * x + y * y
