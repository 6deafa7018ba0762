"""Gradient accumulation: forward and backward over a rank's micro-batches, launch by launch."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import torch
from torch import Tensor

from darknetpy.model.layers import Pass
from darknetpy.model.network import Network
from darknetpy.ops.backend import Backend
from darknetpy.ops.head import Truths
from darknetpy.training.step.micro_batches import Launch


class StepInputs(NamedTuple):
    """All that differs from one step to the next, on the device."""

    images: Tensor  # this rank's
    boxes: Tensor  # with `starts`, their Truths
    starts: Tensor
    clocks: Tensor  # a row for each micro-batch of the whole batch; see ops.dropout
    momenta: Tensor  # of the rolling statistics, likewise


class _Root(torch.autograd.Function):
    """Hands backward the heads' gradients. Given them directly, torch would first import sympy,
    which slows the start and falls at the very peak of memory."""

    @staticmethod
    def forward(ctx: Any, gradients: list[Tensor], *outputs: Tensor) -> Tensor:
        ctx.gradients = gradients
        return outputs[0].new_empty(())

    @staticmethod
    def backward(ctx: Any, _: Tensor) -> tuple[Tensor | None, ...]:
        return None, *ctx.gradients


class GradientAccumulator:
    def __init__(self, network: Network, backend: Backend, loss_scale: Tensor | None) -> None:
        self.network = network
        self.backend = backend
        self.loss_scale = loss_scale

    def run(
        self,
        inputs: StepInputs,
        launches: Sequence[Launch],
        iteration: int,
        before_last: Callable[[], object] = bool,
    ) -> Tensor:
        """Adds to the gradients, and returns the sum of the heads' costs."""
        costs = []
        with self.backend.library_settings():
            for launch in launches:
                if launch is launches[-1]:
                    before_last()
                costs += self._learn(inputs, launch, launches[0][0].start, iteration)
        return torch.stack(costs).sum()

    def _learn(
        self, inputs: StepInputs, launch: Launch, offset: int, iteration: int
    ) -> list[Tensor]:
        first = launch[0]
        _, height, width, _ = inputs.images.shape
        momenta = inputs.momenta[first.number :][: len(launch)]
        on_host = momenta.is_cpu and not (self.backend.kernels and self.backend.kernels.on_gpu)
        momentum = float(momenta) if on_host and len(launch) == 1 else momenta.float()
        run = Pass(self.backend, width, height, inputs.clocks[first.number], momentum)
        images = inputs.images[first.start - offset : launch[-1].stop - offset]
        outputs = self.network(images, run, iteration - 1)

        # A head's cost holds a mean over its subdivision's boxes, so heads take one at a time.
        costs = []
        gradients = [list[Tensor]() for _ in outputs]
        for part in launch:
            truths = Truths(inputs.boxes, inputs.starts[part.start - offset :][: part.images + 1])
            own = replace(run, clock=inputs.clocks[part.number])
            for head, x, pieces in zip(self.network.heads, outputs, gradients, strict=True):
                loss = head.loss(x.detach()[part.start - first.start :][: part.images], truths, own)
                costs.append(loss.cost)
                pieces.append(loss.gradient)
        live = [i for i, x in enumerate(outputs) if x.requires_grad]
        if live:
            joined = [self._join(gradients[i]) for i in live]
            _Root.apply(joined, *(outputs[i] for i in live)).backward()
        return costs

    def _join(self, pieces: list[Tensor]) -> Tensor:
        whole = pieces[0] if len(pieces) == 1 else torch.cat(pieces)
        pieces.clear()
        return whole if self.loss_scale is None else whole.mul_(self.loss_scale)
