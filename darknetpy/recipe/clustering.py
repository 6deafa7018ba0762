"""Anchors for a dataset: k-means over its boxes' sizes, with IoU as the measure."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from darknetpy import progress
from darknetpy.graph.graph import Graph
from darknetpy.graph.heads import Head, Region

Sizes = NDArray[np.float32]  # rows of width, height

STARTS = 100
MOST_ROUNDS = 300
# The starts are compared on a sample of this many boxes. The winner then sees them all.
SAMPLE = 5000
# Darknet's advice: anchors under 30x30 at stride 8, under 60x60 at 16, and the rest at 32.
MOST_CELLS = 3.75


@dataclass(frozen=True)
class AnchorFit:
    sizes: Sizes  # by rising area
    mean_iou: float


def fit_anchors(boxes: Sizes, count: int, seed: int = 0) -> AnchorFit:
    """`boxes` must hold at least `count` different sizes."""
    random = np.random.default_rng(seed)
    sample = boxes
    if len(boxes) > SAMPLE:
        sample = boxes[random.choice(len(boxes), SAMPLE, replace=False)]
    fits = []
    with progress.bar("clustering", STARTS, unit="starts") as bar:
        for _ in range(STARTS):
            fits.append(_refine(sample, _spread_start(sample, count, random), MOST_ROUNDS))
            bar.advance()
    best = max(fits, key=lambda fit: fit.mean_iou)
    if sample is not boxes:
        best = _refine(boxes, best.sizes, rounds=10)
    return AnchorFit(best.sizes[np.argsort(best.sizes.prod(axis=1))], best.mean_iou)


def mean_iou(boxes: Sizes, anchors: Sizes) -> float:
    """Of each box with the anchor that fits it best."""
    return float(_ious(boxes, anchors).max(axis=0).mean(dtype=np.float64))


def nearest(boxes: Sizes, anchors: Sizes) -> NDArray[np.intp]:
    """The anchor that fits each box best."""
    return np.asarray(_ious(boxes, anchors).argmax(axis=0))


def stride_of(graph: Graph, head: Head) -> float:
    return graph.net.width / graph.shapes[head.index].width


def propose_masks(graph: Graph, sizes: Sizes) -> list[tuple[int, ...]]:
    """For each head in the cfg's order, its share of these anchors, which rise in area.

    An anchor goes to the finest grid on which it is under MOST_CELLS cells across. Every head gets
    one at least, so there must be as many anchors as heads.
    """
    strides = [stride_of(graph, head) for head in graph.heads]
    order, sides = np.argsort(strides, kind="stable"), np.sqrt(sizes.prod(axis=1))
    masks, start = {}, 0
    for rank, head in enumerate(order):
        coarser = len(order) - 1 - rank
        stop = int((sides < MOST_CELLS * strides[head]).sum()) if coarser else len(sizes)
        stop = min(max(stop, start + 1), len(sizes) - coarser)
        masks[int(head)], start = tuple(range(start, stop)), stop
    return [masks[head] for head in range(len(order))]


def in_cfg_units(graph: Graph, sizes: Sizes) -> Sizes:
    """From the network's pixels. The anchors of [region] are in cells of its grid."""
    head = graph.last_head
    return sizes / np.float32(stride_of(graph, head)) if isinstance(head, Region) else sizes


def anchors_text(graph: Graph, sizes: Sizes) -> str:
    """The value of a cfg's `anchors`, for sizes in the network's pixels."""
    return format_anchors(in_cfg_units(graph, sizes), isinstance(graph.last_head, Region))


def format_anchors(sizes: Sizes, in_cells: bool) -> str:
    form, least = ("{:2.4f},{:2.4f}", 1e-4) if in_cells else ("{:3.0f},{:3.0f}", 1)
    return ", ".join(form.format(*size) for size in sizes.clip(least))


def _ious(boxes: Sizes, anchors: Sizes) -> NDArray[np.float32]:
    """Anchors x boxes, with their centres together."""
    widths, heights = np.ascontiguousarray(boxes.T)
    shared = np.minimum(widths, anchors[:, :1]) * np.minimum(heights, anchors[:, 1:])
    ious: NDArray[np.float32] = shared / (widths * heights + anchors.prod(axis=1)[:, None] - shared)
    return ious


def _spread_start(boxes: Sizes, count: int, random: np.random.Generator) -> Sizes:
    """k-means++: a box is the likelier to be picked, the worse the anchors so far fit it."""
    anchors = boxes[random.integers(len(boxes), size=1)]
    while len(anchors) < count:
        odds = (1 - _ious(boxes, anchors).max(axis=0).astype(np.float64)) ** 2 + 1e-18
        anchors = np.vstack([anchors, boxes[random.choice(len(boxes), p=odds / odds.sum())]])
    return anchors


def _refine(boxes: Sizes, anchors: Sizes, rounds: int) -> AnchorFit:
    """Moving to the means need not raise the IoU, so the best round is kept, not the last."""
    best = AnchorFit(anchors, 0)
    for _ in range(rounds):
        ious = _ious(boxes, anchors)
        fit = float(ious.max(axis=0).mean(dtype=np.float64))
        if fit > best.mean_iou:
            best = AnchorFit(anchors, fit)
        owners = ious.argmax(axis=0)
        members = np.bincount(owners, minlength=len(anchors))[:, None]
        sums = np.stack([np.bincount(owners, side, len(anchors)) for side in boxes.T], axis=1)
        moved = np.where(members > 0, sums / np.maximum(members, 1), anchors).astype(np.float32)
        if np.array_equal(moved, anchors):
            break
        anchors = moved
    return best
