"""The [Gaussian_yolo] head. csrc/math/gaussian.h notes where it differs from [yolo]."""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from darknetpy.ops import yolo
from darknetpy.ops.boxes import BoxPair, IouKind
from darknetpy.ops.head import HeadOp, Labelled, Loss, turns

UNCERTAINTIES = 4


class Gaussian(NamedTuple):
    yolo: yolo.YoloParameters
    classes: int  # with the uncertainties, so that a slot is 5 + classes long as in other heads
    uc_normalizer: float


class GaussianReference:
    """Each tensor has a row per slot. Without its uncertainties, the input is a [yolo] head's."""

    def __init__(self, x: Tensor, gaussian: Gaussian) -> None:
        self.head, self.uc_normalizer, self.shape = gaussian.yolo, gaussian.uc_normalizer, x.shape
        raw = x.unflatten(3, (len(self.head.mask), -1))
        means = torch.cat([raw[..., 0:8:2], raw[..., 8:]], dim=-1).flatten(3)
        self.plain = yolo.YoloReference(means, self.head)
        self.deviations = raw[..., 1:8:2].sigmoid().reshape(-1, UNCERTAINTIES)
        self.boxes, self.objectness = self.plain.boxes, self.plain.objectness
        certainty = 1 - self.deviations.mean(dim=1, keepdim=True)
        self.scores = F.pad(self.plain.scores * certainty, (0, UNCERTAINTIES))

    def loss(self, truths: Labelled) -> Loss:
        head = self.head
        self.delta = self.boxes.new_zeros(len(self.boxes), 9 + head.classes)
        self._weigh_predictions(truths)
        rows, assigned = self.plain._assignments(truths)
        for turn in turns(assigned):
            slots, labels = assigned[turn], truths.labels[rows[turn]]
            self._pull_boxes(slots, truths.boxes[rows[turn]], labels)
            weights = self.plain._multipliers(labels) * head.obj_normalizer
            self.delta[slots, 8] = weights * (1 - self.objectness[slots])
            self._pull_classes(slots, labels)
        self.delta[:, :8] /= (self.delta[:, 9:] > 0).sum(dim=1, keepdim=True).clamp(min=1)
        gradient = (self.delta * -head.delta_normalizer).view(self.shape)
        return Loss(gradient, self.delta.square().sum())

    def _weigh_predictions(self, truths: Labelled) -> None:
        head, scores = self.head, self.plain.scores
        fits, best = truths.best_fits(self.boxes.view(self.shape[0], -1, 4))
        targets = fits.square() if head.objectness_smooth else torch.ones_like(fits)
        pulls = head.obj_normalizer * (targets - self.objectness)
        self.delta[:, 8] = -head.obj_normalizer * self.objectness
        (slots,) = torch.where((scores.amax(dim=1) > 0.25) & (fits > max(head.ignore_thresh, 0)))
        self.delta[slots, 8] = pulls[slots] * head.objectness_smooth
        if head.objectness_smooth:
            self._pull_classes(slots, truths.labels[best[slots]])
        if head.truth_thresh >= 1:
            return
        (slots,) = torch.where(fits > max(head.truth_thresh, 0))
        labels = truths.labels[best[slots]]
        self.delta[slots, 8] = pulls[slots]
        self._pull_classes(slots, labels)
        if head.objectness_smooth:
            gaps = targets[slots] - scores[slots, labels]
            self.delta[slots, 9 + labels] = self.plain._multipliers(labels) * gaps
        self._pull_boxes(slots, truths.boxes[best[slots]], labels)

    def _pull_boxes(self, slots: Tensor, boxes: Tensor, labels: Tensor) -> None:
        head, plain, deviations = self.head, self.plain, self.deviations[slots]
        sizes = (boxes[:, 2:] / plain.anchors[head.mask[slots % len(head.mask)]]).log()
        targets = torch.cat([boxes[:, :2] * plain.grid - plain.corners[slots], sizes], dim=1)
        z, wide = (targets - plain.outputs[slots]) / deviations, deviations + 0.3
        density = (-0.5 * z.square()).exp() / (math.sqrt(2 * math.pi) * wide)
        scale = 0.5 * density / (density + 1e-9) * (2 - boxes[:, 2:3] * boxes[:, 3:])
        if head.iou_loss == IouKind.mse:
            means = scale * z / deviations
        else:
            predicted = self.boxes[slots]
            predicted[:, 2:] += predicted[:, 2:] == 0
            means = BoxPair(predicted, boxes).pull(head.iou_loss)
            means[:, 2:] *= plain.outputs[slots, 2:].exp()
        means = means * head.iou_normalizer * plain._multipliers(labels)[:, None]
        spreads = scale * (z.square() / deviations - 1 / wide) * self.uc_normalizer
        pulls = torch.stack([means, spreads], dim=2).flatten(1)
        self.delta[slots, :8] += pulls.nan_to_num(0, 0, 0).clamp(-head.max_delta, head.max_delta)

    def _pull_classes(self, slots: Tensor, labels: Tensor) -> None:
        head, earlier = self.head, self.delta[slots, 9:]
        own, further = F.one_hot(labels, head.classes).bool(), earlier[:, :1] != 0
        targets = own * (1 - head.label_smooth_eps) + 0.5 * head.label_smooth_eps
        gaps, weights = targets - self.plain.scores[slots], self.plain._multipliers(labels)[:, None]
        if head.class_multipliers is not None:
            weights = torch.where(further, weights, weights * head.cls_normalizer)
        self.delta[slots, 9:] = torch.where(own, gaps * weights, earlier.where(further, gaps))


GAUSSIAN = HeadOp("gaussian", GaussianReference)
