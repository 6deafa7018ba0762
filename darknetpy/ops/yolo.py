"""The [yolo] head. csrc/math/yolo.h notes each of Darknet's quirks."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from darknetpy.ops.boxes import BoxPair, IouKind, shape_pair
from darknetpy.ops.head import HeadOp, Labelled, Loss, cell_corners, focal_factor, turns


class YoloParameters(NamedTuple):
    anchors: Tensor  # of every head, as rows of width and height in pixels
    mask: Tensor
    class_multipliers: Tensor | None
    net_w: int
    net_h: int
    classes: int
    scale_x_y: float
    ignore_thresh: float
    truth_thresh: float
    iou_thresh: float
    iou_normalizer: float
    obj_normalizer: float
    cls_normalizer: float
    delta_normalizer: float
    max_delta: float
    label_smooth_eps: float
    iou_loss: IouKind
    iou_thresh_kind: IouKind
    new_coords: bool
    objectness_smooth: bool
    focal_loss: bool
    squared_cost: bool


class YoloReference:
    """Each tensor has a row per slot."""

    def __init__(self, x: Tensor, head: YoloParameters) -> None:
        self.head, self.shape = head, x.shape
        raw = x.reshape(*x.shape[:3], len(head.mask), 5 + head.classes)
        activated = raw if head.new_coords else raw.sigmoid()
        offsets = activated[..., :2] * head.scale_x_y - 0.5 * (head.scale_x_y - 1)
        growth = 4 * raw[..., 2:4].square() if head.new_coords else raw[..., 2:4].exp()
        self.grid = x.new_tensor([x.shape[2], x.shape[1]])
        self.anchors = head.anchors / x.new_tensor([head.net_w, head.net_h])
        corners, sizes = cell_corners(x), growth * self.anchors[head.mask]
        self.boxes = torch.cat([(corners + offsets) / self.grid, sizes], dim=-1).view(-1, 4)
        self.outputs = torch.cat([offsets, raw[..., 2:4]], dim=-1).view(-1, 4)
        self.corners = corners.expand_as(offsets).reshape(-1, 2)
        self.objectness = activated[..., 4].flatten()
        self.scores = activated[..., 5:].reshape(-1, head.classes)

    def loss(self, truths: Labelled) -> Loss:
        head = self.head
        self.delta = self.boxes.new_zeros(len(self.boxes), 5 + head.classes)
        self._judge_predictions(truths)
        rows, slots = self._assignments(truths)
        for turn in turns(slots):
            self._assign(slots[turn], truths.boxes[rows[turn]], truths.labels[rows[turn]])
        if head.iou_thresh < 1:
            raised = (self.delta[:, 5:] > 0).sum(dim=1).clamp(min=1)
            self.delta[:, :4] /= torch.where(self.delta[:, 4] != 0, raised, 1)[:, None]

        if head.squared_cost:
            cost = self.delta.square().sum()
        else:
            kind = IouKind.giou if head.iou_loss == IouKind.giou else IouKind.iou
            misses = 1 - BoxPair(self.boxes[slots], truths.boxes[rows]).measure(kind)
            cost = head.iou_normalizer * misses.sum() / max(len(slots), 1)
            cost += head.obj_normalizer * self.delta[:, 4:].square().sum()
        return Loss((self.delta * -head.delta_normalizer).view(self.shape), cost)

    def _judge_predictions(self, truths: Labelled) -> None:
        head, objectness = self.head, self.objectness
        ious, best = truths.best_fits(self.boxes.view(self.shape[0], -1, 4))
        ignored = (self.scores.amax(dim=1) > 0.25) & (ious > head.ignore_thresh)
        spared = ious - objectness if head.objectness_smooth else torch.zeros_like(ious)
        self.delta[:, 4] = head.obj_normalizer * torch.where(ignored, spared, -objectness)
        if head.truth_thresh >= 1:
            return
        (slots,) = torch.where(ious > max(head.truth_thresh, 0))
        labels = truths.labels[best[slots]]
        target = ious[slots].square() if head.objectness_smooth else 1
        self.delta[slots, 4] = head.obj_normalizer * (target - objectness[slots])
        self._pull_classes(slots, labels)
        if head.objectness_smooth:
            gap = target - self.scores[slots, labels]
            self.delta[slots, 5 + labels] = self._multipliers(labels) * gap
        self._pull_boxes(slots, truths.boxes[best[slots]], labels)

    def _assignments(self, truths: Labelled) -> tuple[Tensor, Tensor]:
        """The rows of the boxes and the slots that they go to, in the order of the boxes."""
        head = self.head
        pairs = shape_pair(self.anchors[None], truths.boxes[:, None, 2:])
        taken = pairs.iou().argmax(dim=1, keepdim=True) == head.mask
        if head.iou_thresh < 1:
            taken |= pairs.measure(head.iou_thresh_kind)[:, head.mask] > head.iou_thresh
        rows, anchors = torch.where(taken)
        return rows, truths.cells[rows] * len(head.mask) + anchors

    def _multipliers(self, labels: Tensor) -> Tensor:
        multipliers = self.head.class_multipliers
        return self.boxes.new_ones(len(labels)) if multipliers is None else multipliers[labels]

    def _assign(self, slots: Tensor, boxes: Tensor, labels: Tensor) -> None:
        head, earlier = self.head, self.delta[slots, 4]
        self._pull_boxes(slots, boxes, labels)
        raised = self._multipliers(labels) * head.obj_normalizer * (1 - self.objectness[slots])
        self.delta[slots, 4] = torch.where((earlier != 0) & head.objectness_smooth, earlier, raised)
        self._pull_classes(slots, labels)

    def _pull_boxes(self, slots: Tensor, boxes: Tensor, labels: Tensor) -> None:
        head, outputs = self.head, self.outputs[slots]
        weight = head.iou_normalizer * self._multipliers(labels)[:, None]
        if head.iou_loss == IouKind.mse:
            growth = boxes[:, 2:] / self.anchors[head.mask[slots % len(head.mask)]]
            sizes = (growth / 4).sqrt() if head.new_coords else growth.log()
            targets = torch.cat([boxes[:, :2] * self.grid - self.corners[slots], sizes], dim=1)
            pull = (2 - boxes[:, 2:3] * boxes[:, 3:]) * weight * (targets - outputs)
        else:
            predicted = self.boxes[slots]
            predicted[:, 2:] += predicted[:, 2:] == 0
            pull = BoxPair(predicted, boxes).pull(head.iou_loss) * weight
            if not head.new_coords:
                pull[:, 2:] *= outputs[:, 2:].exp()
            pull = pull.nan_to_num(0, 0, 0).clamp(-head.max_delta, head.max_delta)
        self.delta[slots, :4] += pull

    def _pull_classes(self, slots: Tensor, labels: Tensor) -> None:
        head, scores, earlier = self.head, self.scores[slots], self.delta[slots, 5:]
        own = F.one_hot(labels, head.classes).float()
        multipliers = self._multipliers(labels)[:, None]
        gaps = own * (1 - head.label_smooth_eps) + 0.5 * head.label_smooth_eps - scores
        if head.focal_loss:
            first = (own - scores) * focal_factor(scores.gather(1, labels[:, None]))
        elif head.class_multipliers is not None:
            first = torch.where(own > 0, gaps * multipliers * head.cls_normalizer, gaps)
        else:
            first = gaps
        further = torch.where(own > 0, gaps * multipliers, earlier)
        self.delta[slots, 5:] = torch.where(earlier.gather(1, labels[:, None]) != 0, further, first)


YOLO = HeadOp("yolo", YoloReference)
