"""Running a head's spec through its op."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from darknetpy.graph import heads as specs
from darknetpy.model.layers import Pass
from darknetpy.ops.anchor_free import (
    AlignedLoss,
    AnchorFreeParameters,
    anchor_free_decode,
    anchor_free_loss,
)
from darknetpy.ops.boxes import IouKind
from darknetpy.ops.gaussian import GAUSSIAN, UNCERTAINTIES, Gaussian
from darknetpy.ops.head import Loss, Losses, Truths
from darknetpy.ops.quality import Quality, class_weights, quality_loss
from darknetpy.ops.region import REGION, RegionParameters
from darknetpy.ops.source import Source, materialise
from darknetpy.ops.yolo import YOLO, YoloParameters

FRESH_OBJECTNESS_LOGIT = -4.6  # of an anchor-free head: a chance of 0.01
# A box looks for cells in at least so many of the finest each way, so that it holds some centre.
LEAST_CELLS = 1.01
# An anchor-free loss is a mean over boxes, and Darknet's a sum. With this, one SGD rate suits both.
LOSS_GAIN = 16


class HeadLayer(nn.Module):
    """In the graph a head passes on its input, in fp32. `decode` and the loss go on from there."""

    spec: specs.Head

    def forward(self, inputs: Sequence[Source], run: Pass) -> Source:
        return Source(materialise(run.backend, inputs[0], torch.float32))

    def decode(self, x: Tensor, run: Pass) -> Tensor:
        raise NotImplementedError

    def priors(self) -> Tensor | None:
        """The bias with which each of its channels starts, unless all start at 0."""
        return None


class AnchoredHead(HeadLayer):
    """Such a head has a loss of its own."""

    anchors: Tensor

    def __init__(self, spec: specs.Head) -> None:
        super().__init__()
        self.register_buffer("anchors", torch.tensor(spec.anchors).view(-1, 2), persistent=False)

    def loss(self, x: Tensor, truths: Truths, run: Pass, groups: int = 1) -> Loss:
        raise NotImplementedError


class YoloHead(AnchoredHead):
    spec: specs.Yolo
    mask: Tensor
    class_multipliers: Tensor | None

    def __init__(self, spec: specs.Yolo) -> None:
        super().__init__(spec)
        self.spec = spec
        multipliers = (
            torch.tensor(spec.class_multipliers).float() if spec.class_multipliers else None
        )
        self.register_buffer("mask", torch.tensor(spec.mask, dtype=torch.int32), persistent=False)
        self.register_buffer("class_multipliers", multipliers, persistent=False)

    def decode(self, x: Tensor, run: Pass) -> Tensor:
        return YOLO.decode(run.backend, x, self._parameters_for(run))

    def loss(self, x: Tensor, truths: Truths, run: Pass, groups: int = 1) -> Loss:
        return YOLO.loss(run.backend, x, self._parameters_for(run), truths, groups)

    def priors(self) -> Tensor | None:
        if not (prior := self.spec.objectness_prior):
            return None
        even = -math.log(max(self.spec.classes - 1, 1))
        return _biases(self.spec.layout, math.log(prior / (1 - prior)), even)

    def _parameters_for(self, run: Pass) -> YoloParameters:
        spec = self.spec
        values = vars(spec) | {
            "anchors": self.anchors,
            "mask": self.mask,
            "class_multipliers": self.class_multipliers,
            "net_w": run.width,
            "net_h": run.height,
            "iou_loss": IouKind[spec.iou_loss],
            "iou_thresh_kind": IouKind[spec.iou_thresh_kind],
            "squared_cost": spec.iou_loss == "mse" or not spec.show_details,
        }
        return YoloParameters._make(values[name] for name in YoloParameters._fields)


class QualityHead(YoloHead):
    """A [yolo] head with loss=quality."""

    class_weights: Tensor

    def __init__(self, spec: specs.Yolo) -> None:
        super().__init__(spec)
        self.register_buffer("class_weights", torch.ones(spec.classes), persistent=False)

    def balance_classes(self, counts: Sequence[int]) -> None:
        self.class_weights.copy_(class_weights(counts, self.spec.class_balance))

    def loss(self, x: Tensor, truths: Truths, run: Pass, groups: int = 1) -> Loss:
        spec, yolo = self.spec, self._parameters_for(run)
        rule = Quality(yolo, spec.anchor_ratio, self.class_weights, spec.joint_score)
        return quality_loss(run.backend, x, rule, truths, groups)


class GaussianHead(YoloHead):
    spec: specs.GaussianYolo

    def decode(self, x: Tensor, run: Pass) -> Tensor:
        slots = GAUSSIAN.decode(run.backend, x, self._gaussian_for(run))
        kept = slots.view(*x.shape[:3], self.spec.layout.slots, -1)[..., :-UNCERTAINTIES]
        return kept.flatten(3).contiguous()

    def loss(self, x: Tensor, truths: Truths, run: Pass, groups: int = 1) -> Loss:
        return GAUSSIAN.loss(run.backend, x, self._gaussian_for(run), truths, groups)

    def _gaussian_for(self, run: Pass) -> Gaussian:
        spec = self.spec
        return Gaussian(self._parameters_for(run), spec.classes + UNCERTAINTIES, spec.uc_normalizer)


class RegionHead(AnchoredHead):
    spec: specs.Region

    def __init__(self, spec: specs.Region) -> None:
        super().__init__(spec)
        self.spec = spec

    def decode(self, x: Tensor, run: Pass) -> Tensor:
        return REGION.decode(run.backend, x, self._parameters_for(run))

    def loss(self, x: Tensor, truths: Truths, run: Pass, groups: int = 1) -> Loss:
        return REGION.loss(run.backend, x, self._parameters_for(run), truths, groups)

    def _parameters_for(self, run: Pass) -> RegionParameters:
        values = vars(self.spec) | {"anchors": self.anchors, "clock": run.clock}
        return RegionParameters._make(values[name] for name in RegionParameters._fields)


class AnchorFreeHead(HeadLayer):
    spec: specs.AnchorFree

    def __init__(self, spec: specs.AnchorFree) -> None:
        super().__init__()
        self.spec = spec

    def decode(self, x: Tensor, run: Pass) -> Tensor:
        return anchor_free_decode(run.backend, x, anchor_free_parameters(self.spec))

    def shared_loss(self, xs: Sequence[Tensor], truths: Truths, run: Pass, groups: int) -> Losses:
        """Of this head and the net's others, whose keys are the same."""
        values = vars(self.spec) | {
            **{key: LOSS_GAIN * getattr(self.spec, key) for key in specs.ALIGNED_NORMALIZERS},
            "head": anchor_free_parameters(self.spec),
            "net_w": run.width,
            "net_h": run.height,
            "least_w": LEAST_CELLS / max(x.shape[2] for x in xs),
            "least_h": LEAST_CELLS / max(x.shape[1] for x in xs),
        }
        rule = AlignedLoss._make(values[name] for name in AlignedLoss._fields)
        return anchor_free_loss(run.backend, xs, rule, truths, groups)

    def priors(self) -> Tensor:
        return _biases(self.spec.layout, FRESH_OBJECTNESS_LOGIT, self.spec.new_class_logit)


def anchor_free_parameters(spec: specs.AnchorFree) -> AnchorFreeParameters:
    return AnchorFreeParameters(spec.bins, spec.objectness, spec.classes)


def _biases(layout: specs.HeadLayout, objectness: float, classes: float) -> Tensor:
    slot = [0.0] * layout.box + [objectness] * layout.has_objectness + [classes] * layout.classes
    return torch.tensor(slot * layout.slots)
