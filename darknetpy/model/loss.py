"""A network's one loss, over all its heads."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from darknetpy.model.heads import AnchoredHead, AnchorFreeHead, HeadLayer
from darknetpy.model.layers import Pass
from darknetpy.ops.head import Losses, Truths


class HeadsLoss:
    """The loss that is printed for an image is the sum of its costs, divided by `terms`."""

    def __init__(self, heads: Sequence[HeadLayer]) -> None:
        self._anchored = [head for head in heads if isinstance(head, AnchoredHead)]
        self._anchor_free = [head for head in heads if isinstance(head, AnchorFreeHead)]
        # Darknet prints the mean of its heads' costs. Anchor-free heads have one between them.
        self.terms = len(self._anchored) or 1

    def __call__(
        self, outputs: Sequence[Tensor], truths: Truths, run: Pass, groups: int = 1
    ) -> Losses:
        """A cost holds a mean over its subdivision's boxes, so each of `groups` has its own."""
        if run.backend.kernels is None and groups > 1:
            return self._group_by_group(outputs, truths, run, groups)
        xs = [x.detach() for x in outputs]
        if self._anchor_free:
            return self._anchor_free[0].shared_loss(xs, truths, run, groups)
        pairs = zip(self._anchored, xs, strict=True)
        gradients, costs = zip(
            *(head.loss(x, truths, run, groups) for head, x in pairs), strict=True
        )
        return Losses(list(gradients), list(costs))

    def _group_by_group(
        self, outputs: Sequence[Tensor], truths: Truths, run: Pass, groups: int
    ) -> Losses:
        assert run.clock is not None
        size = len(outputs[0]) // groups
        losses = []
        for start in range(0, groups * size, size):
            own = Truths(truths.boxes, truths.starts[start : start + size + 1])
            clock = run.clock + run.clock.new_tensor([0, start])
            xs = [x[start : start + size] for x in outputs]
            losses.append(self(xs, own, replace(run, clock=clock)))
        gradients = zip(*(loss.gradients for loss in losses), strict=True)
        costs = zip(*(loss.costs for loss in losses), strict=True)
        return Losses(list(map(torch.cat, gradients)), list(map(torch.stack, costs)))
