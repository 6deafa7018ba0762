"""The references' box measures, as in csrc/math/box.h. Boxes are (..., 4): x, y, w, h."""

import math
from enum import IntEnum

import torch
from torch import Tensor

IouKind = IntEnum("IouKind", "mse iou giou diou ciou", start=0)
ASPECT_SCALE = 4 / math.pi**2


class BoxPair:
    """Two sets of boxes that broadcast together. Values along the last axis are for x, then y."""

    def __init__(self, a: Tensor, b: Tensor) -> None:
        self.a, self.b = a, b
        self.low_a, self.high_a = a[..., :2] - a[..., 2:] / 2, a[..., :2] + a[..., 2:] / 2
        self.low_b, self.high_b = b[..., :2] - b[..., 2:] / 2, b[..., :2] + b[..., 2:] / 2
        self.overlap = self.high_a.minimum(self.high_b) - self.low_a.maximum(self.low_b)
        self.areas = _product(a[..., 2:]) + _product(b[..., 2:])
        self.intersection = _product(self.overlap.clamp(min=0))

    def hull(self) -> Tensor:
        return self.high_a.maximum(self.high_b) - self.low_a.minimum(self.low_b)

    def distance2(self) -> Tensor:
        return (self.a[..., :2] - self.b[..., :2]).square().sum(-1)

    def diagonal2(self) -> Tensor:
        return self.hull().square().sum(-1)

    def aspect_gap(self) -> Tensor:
        return (self.b[..., 2] / self.b[..., 3]).atan() - (self.a[..., 2] / self.a[..., 3]).atan()

    def iou(self) -> Tensor:
        united = self.areas - self.intersection
        return torch.where(self.intersection > 0, self.intersection / united, 0)

    def diou(self, beta: float) -> Tensor:
        return self.iou() - (self.distance2() / self.diagonal2()).pow(beta)

    def measure(self, kind: IouKind) -> Tensor:
        if kind == IouKind.diou:
            return self.diou(0.6)
        iou = self.iou()
        if kind == IouKind.giou:
            hull = _product(self.hull())
            return iou - (hull - (self.areas - self.intersection)) / hull
        if kind == IouKind.ciou:
            aspect = ASPECT_SCALE * self.aspect_gap().square()
            penalty = aspect.square() / (1 - iou + aspect + 1e-6)
            return iou - self.distance2() / self.diagonal2() - penalty
        return iou

    def pull(self, kind: IouKind) -> Tensor:
        """Darknet's hand-made derivative of the measure, for a's x, y, w and h."""
        shared = _product(self.overlap)[..., None]  # Darknet does not floor the overlaps here
        united = self.areas[..., None] - shared
        apart = (self.overlap <= 0).any(-1, keepdim=True)
        low_out, high_out = (self.low_a < self.low_b).float(), (self.high_a > self.high_b).float()
        breadth, across, hull = self.a[..., 2:].flip(-1), self.overlap.flip(-1), self.hull()

        shared_low = -across * (self.low_a > self.low_b)
        shared_high = across * (self.high_a < self.high_b)
        united_low, united_high = -breadth - shared_low, breadth - shared_high
        counts = (united > 0) & ~(apart & (kind != IouKind.iou))
        high = torch.where(counts, (united * shared_high - shared * united_high) / united**2, 0)
        low = torch.where(counts, (united * shared_low - shared * united_low) / united**2, 0)
        low = torch.where(self.low_a < self.high_a, low, high)
        if kind == IouKind.giou:
            area = _product(hull)[..., None]
            low = low + (area * united_low + united * low_out * hull.flip(-1)) / area**2
            high = high + (area * united_high - united * high_out * hull.flip(-1)) / area**2
        centre, size = low + high, high - low
        if kind in (IouKind.diou, IouKind.ciou):
            diagonal2 = self.diagonal2()[..., None]
            weight = hull * self.distance2()[..., None] / diagonal2**2
            gap = self.b[..., :2] - self.a[..., :2]
            centre = centre + 2 * gap / diagonal2 - 2 * weight * (high_out - low_out)
            size = size + weight * (high_out + low_out)
        if kind == IouKind.ciou:
            gap = self.aspect_gap()[..., None]
            aspect = ASPECT_SCALE * gap**2
            turn = aspect / (1 - shared / united + aspect + 1e-6) * 2 * ASPECT_SCALE * gap
            size = size + turn * breadth * size.new_tensor([1, -1])
        return torch.cat([centre, size], dim=-1)


def shape_pair(a: Tensor, b: Tensor) -> BoxPair:
    """Two sets of widths and heights, as boxes with one centre."""
    return BoxPair(*(torch.cat([torch.zeros_like(sizes), sizes], dim=-1) for sizes in (a, b)))


def _product(pairs: Tensor) -> Tensor:
    return pairs[..., 0] * pairs[..., 1]
