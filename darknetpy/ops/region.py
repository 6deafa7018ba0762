"""YOLOv2's [region] head. csrc/math/region.h notes each of Darknet's quirks."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from darknetpy.ops.boxes import BoxPair, shape_pair
from darknetpy.ops.head import HeadOp, Labelled, Loss, cell_corners, focal_factor, turns

WARM_UP_IMAGES = 12800


class RegionParameters(NamedTuple):
    anchors: Tensor  # rows of width and height in grid cells
    clock: Tensor | None  # see ops.dropout; only the loss needs it
    classes: int
    thresh: float
    coord_scale: float
    object_scale: float
    noobject_scale: float
    class_scale: float
    softmax: bool
    bias_match: bool
    rescore: bool
    focal_loss: bool


class RegionReference:
    """Each tensor has a row per slot."""

    def __init__(self, x: Tensor, head: RegionParameters) -> None:
        self.head, self.shape = head, x.shape
        raw = x.reshape(*x.shape[:3], len(head.anchors), 5 + head.classes)
        grid = x.new_tensor([x.shape[2], x.shape[1]])
        self.anchors = head.anchors / grid
        offsets, growth = raw[..., :2].sigmoid(), raw[..., 2:4]
        centres = (cell_corners(x) + offsets) / grid
        self.boxes = torch.cat([centres, growth.exp() * self.anchors], dim=-1).view(-1, 4)
        self.outputs = torch.cat([offsets, growth, raw[..., 4:5].sigmoid()], dim=-1).view(-1, 5)
        self.objectness = self.outputs[:, 4]
        scores = raw[..., 5:].reshape(-1, head.classes)
        self.scores = scores.softmax(dim=1) if head.softmax else scores

    def loss(self, truths: Labelled) -> Loss:
        head, outputs = self.head, self.outputs
        assert head.clock is not None
        delta = outputs.new_zeros(len(outputs), 5 + head.classes)
        ious, _ = truths.best_fits(self.boxes.view(self.shape[0], -1, 4))
        delta[:, 4] = torch.where(ious > head.thresh, 0, -head.noobject_scale * outputs[:, 4])
        early = head.clock[1] + self.shape[0] < WARM_UP_IMAGES
        delta[:, :4] = early * 0.01 * (outputs.new_tensor([0.5, 0.5, 0, 0]) - outputs[:, :4])

        slots, assigned = self._assigned(truths)
        for turn in turns(slots):
            delta[slots[turn]] = assigned[turn]
        logistic = [0, 1, 4]
        delta[:, logistic] *= outputs[:, logistic] * (1 - outputs[:, logistic])
        return Loss(-delta.view(self.shape), delta.square().sum())

    def _assigned(self, truths: Labelled) -> tuple[Tensor, Tensor]:
        """Each box's slot, and the deltas that it asks of it before the logistic's derivative."""
        head, count, sizes = self.head, len(self.anchors), truths.boxes[:, 2:]
        predicted = self.boxes.view(-1, count, 4)[truths.cells, :, 2:]
        candidates = self.anchors[None] if head.bias_match else predicted
        anchors = shape_pair(candidates, sizes[:, None]).iou().argmax(dim=1)
        slots = truths.cells * count + anchors

        offsets = truths.boxes[:, :2] * truths.grid - truths.corners
        fit = BoxPair(self.boxes[slots], truths.boxes).iou()[:, None]
        objectness = fit if head.rescore else torch.ones_like(fit)
        targets = torch.cat([offsets, (sizes / self.anchors[anchors]).log(), objectness], dim=1)
        scales = targets.new_tensor([head.coord_scale] * 4 + [head.object_scale])
        scores = self.scores[slots]
        classes = head.class_scale * (F.one_hot(truths.labels, head.classes) - scores)
        if head.focal_loss:
            classes *= focal_factor(scores.gather(1, truths.labels[:, None]))
        return slots, torch.cat([scales * (targets - self.outputs[slots]), classes], dim=1)


REGION = HeadOp("region", RegionReference)
