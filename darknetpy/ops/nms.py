"""Greedy non-maximum suppression within groups of boxes."""

from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor

from darknetpy.ops.backend import Backend
from darknetpy.ops.boxes import BoxPair

BLOCK = 256


class Suppression(NamedTuple):
    """A box goes if its IoU with a better one, less (d² / c²)^beta if `distance`, passes thresh."""

    thresh: float
    distance: bool = False
    beta: float = 0


def nms(backend: Backend, boxes: Tensor, starts: Tensor, rule: Suppression) -> Tensor:
    """Which boxes stay. Group i starts at row starts[i], and has its best box first."""
    if len(boxes) == 0:
        return boxes.new_zeros(0, dtype=torch.bool)
    if backend.kernels is None:
        return torch.cat([_reference(boxes[a:b], rule) for a, b in pairwise(starts.tolist())])
    keep = backend.kernels.empty((len(boxes),), torch.uint8)
    backend.kernels.call("nms", boxes, starts, rule, keep)
    return keep.bool()


def _covers(better: Tensor, others: Tensor, rule: Suppression) -> Tensor:
    pairs = BoxPair(better[:, None], others[None])
    return (pairs.diou(rule.beta) if rule.distance else pairs.iou()) > rule.thresh


def _reference(boxes: Tensor, rule: Suppression) -> Tensor:
    keep = boxes.new_zeros(len(boxes), dtype=torch.bool)
    for start in range(0, len(boxes), BLOCK):
        block = boxes[start : start + BLOCK]
        alive = ~_covers(boxes[keep], block, rule).any(dim=0)
        covers = _covers(block, block, rule).triu(1)
        # Each pass settles at least one more box, and the fixed point is the greedy result.
        kept, before = alive, None
        while before is None or not kept.equal(before):
            kept, before = alive & ~covers[kept].any(dim=0), kept
        keep[start : start + BLOCK] = kept
    return keep
