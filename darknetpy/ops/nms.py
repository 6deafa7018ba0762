"""Greedy non-maximum suppression within groups of boxes. Its reference is inference/nms.py."""

from typing import NamedTuple

import torch
from torch import Tensor

from darknetpy.ops.backend import Backend


class Suppression(NamedTuple):
    """A box goes if its IoU with a better one, less (d² / c²)^beta if `distance`, passes thresh."""

    thresh: float
    distance: bool = False
    beta: float = 0


def nms(backend: Backend, boxes: Tensor, starts: Tensor, rule: Suppression) -> Tensor:
    """Which boxes stay. Group i starts at row starts[i], and has its best box first."""
    if len(boxes) == 0:
        return boxes.new_zeros(0, dtype=torch.bool)
    assert backend.kernels is not None
    keep = backend.kernels.empty((len(boxes),), torch.uint8)
    backend.kernels.call("nms", boxes, starts, rule, keep)
    return keep.bool()
