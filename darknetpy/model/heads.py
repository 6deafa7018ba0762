"""Running a head's spec through its op."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from darknetpy.graph import heads as specs
from darknetpy.model.layers import Pass
from darknetpy.ops.boxes import IouKind
from darknetpy.ops.gaussian import GAUSSIAN, UNCERTAINTIES, Gaussian
from darknetpy.ops.head import Loss, Truths
from darknetpy.ops.quality import Quality, class_weights, quality_loss
from darknetpy.ops.region import REGION, RegionParameters
from darknetpy.ops.source import Source, materialise
from darknetpy.ops.yolo import YOLO, YoloParameters


class HeadLayer(nn.Module):
    """In the graph a head passes on its input, in fp32. `decode` and `loss` take it from there."""

    anchors: Tensor

    def __init__(self, spec: specs.Head) -> None:
        super().__init__()
        self.register_buffer("anchors", torch.tensor(spec.anchors).view(-1, 2), persistent=False)

    def forward(self, inputs: Sequence[Source], run: Pass) -> Source:
        return Source(materialise(run.backend, inputs[0], torch.float32))

    def decode(self, x: Tensor, run: Pass) -> Tensor:
        raise NotImplementedError

    def loss(self, x: Tensor, truths: Truths, run: Pass, groups: int = 1) -> Loss:
        raise NotImplementedError


class YoloHead(HeadLayer):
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

    def set_priors(self, biases: Tensor) -> None:
        """Sets the fresh biases of the convolution before it, if the cfg has objectness_prior."""
        if prior := self.spec.objectness_prior:
            slots = biases.detach().view(len(self.mask), -1)
            slots[:, 4] = math.log(prior / (1 - prior))
            slots[:, 5:] = -math.log(max(self.spec.classes - 1, 1))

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
        kept = slots.view(*x.shape[:3], len(self.mask), -1)[..., :-UNCERTAINTIES]
        return kept.flatten(3).contiguous()

    def loss(self, x: Tensor, truths: Truths, run: Pass, groups: int = 1) -> Loss:
        return GAUSSIAN.loss(run.backend, x, self._gaussian_for(run), truths, groups)

    def _gaussian_for(self, run: Pass) -> Gaussian:
        spec = self.spec
        return Gaussian(self._parameters_for(run), spec.classes + UNCERTAINTIES, spec.uc_normalizer)


class RegionHead(HeadLayer):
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
