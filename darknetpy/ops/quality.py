"""The tuned recipe's loss for a [yolo] head. csrc/math/quality.h has its formula."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from darknetpy.ops.backend import Backend
from darknetpy.ops.boxes import BoxPair
from darknetpy.ops.head import Labelled, Loss, Truths, launch_loss
from darknetpy.ops.yolo import YOLO, YoloParameters

HEAVIEST = 10  # a class's weight: a few stray labels must not steer the run


class Quality(NamedTuple):
    yolo: YoloParameters
    anchor_ratio: float
    class_weights: Tensor
    joint_score: bool = False


def class_weights(counts: Sequence[int], balance: float) -> Tensor:
    """The classes' counts to the power of -balance, scaled to a mean of 1 over the boxes."""
    boxes = torch.tensor(counts, dtype=torch.float64).clamp(min=1)
    weights = boxes**-balance
    return (weights * boxes.sum() / (weights * boxes).sum()).clamp(max=HEAVIEST).float()


def quality_loss(
    backend: Backend, x: Tensor, rule: Quality, truths: Truths, groups: int = 1
) -> Loss:
    if backend.kernels is not None:
        return launch_loss(
            backend.kernels, "quality", x, (*rule, rule.yolo.classes), truths, groups
        )
    with torch.inference_mode(False), torch.enable_grad():
        x = x.detach().clone().requires_grad_()
        cost = _cost(x, rule, Labelled(truths, *x.shape[1:3]))
        (gradient,) = torch.autograd.grad(cost * rule.yolo.delta_normalizer, x)
    return Loss(gradient, cost.detach())


def _cost(x: Tensor, rule: Quality, truths: Labelled) -> Tensor:
    head, boxes = rule.yolo, YOLO.reference(x, rule.yolo).boxes
    rows, slots = _candidates(rule, truths, *x.shape[1:3])
    # Each slot keeps the box that it predicts best, and of equals the first.
    ious = BoxPair(boxes.detach()[slots], truths.boxes[rows]).iou()
    order = ious.argsort(descending=True, stable=True)
    order = order[slots[order].argsort(stable=True)]
    kept = order[slots[order].diff(prepend=slots.new_tensor([-1])) != 0]
    rows, slots, ious = rows[kept], slots[kept], ious[kept]

    labels, outputs = truths.labels[rows], x.reshape(len(boxes), -1)
    weights = rule.class_weights[labels]
    entropy = F.binary_cross_entropy if head.new_coords else F.binary_cross_entropy_with_logits
    slot_weights = x.new_ones(len(boxes)).index_put_((slots,), weights)
    if rule.joint_score:
        factors = outputs[:, 4:] if head.new_coords else outputs[:, 4:].sigmoid()
        scores = factors[:, :1] * factors[:, 1:]
        wanted = torch.zeros_like(scores).index_put_((slots, labels), ious)
        objectness = F.binary_cross_entropy(scores, wanted, slot_weights[:, None], reduction="sum")
    else:
        wanted = x.new_zeros(len(boxes)).index_put_((slots,), ious)
        objectness = entropy(outputs[:, 4], wanted, slot_weights, reduction="sum")
    targets = F.one_hot(labels, head.classes).float()
    classes = entropy(outputs[slots, 5:], targets, weights[:, None], reduction="sum")
    misses = weights * (1 - BoxPair(boxes[slots], truths.boxes[rows]).diou(1))
    return (
        head.obj_normalizer * objectness
        + head.cls_normalizer * classes
        + head.iou_normalizer * misses.sum()
    )


def _candidates(rule: Quality, truths: Labelled, height: int, width: int) -> tuple[Tensor, Tensor]:
    """The rows of the boxes and the slots that may take them, in the order of the boxes."""
    head, grid = rule.yolo, truths.grid
    growth = truths.boxes[:, None, 2:] * grid.new_tensor([head.net_w, head.net_h]) / head.anchors
    misfits = growth.maximum(1 / growth).amax(dim=2)
    suited = (misfits < rule.anchor_ratio) | (misfits == misfits.amin(dim=1, keepdim=True))

    margin = (head.scale_x_y - 1) / 2
    steps = torch.arange(-math.ceil(margin), math.ceil(margin) + 1, device=grid.device)
    cells = truths.corners[:, None] + torch.cartesian_prod(steps, steps)
    places = (truths.boxes[:, None, :2] * grid).minimum(grid - 1e-3)
    reached = (places >= cells - margin) & (places < cells + 1 + margin)
    reached = (reached & (cells >= 0) & (cells < grid)).all(dim=2)

    rows, near, anchors = torch.where(reached[:, :, None] & suited[:, None, head.mask])
    columns, lines = cells[rows, near].long().unbind(1)
    return rows, ((truths.images[rows] * height + lines) * width + columns) * len(
        head.mask
    ) + anchors
