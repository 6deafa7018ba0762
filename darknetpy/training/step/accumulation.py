"""Gradient accumulation: forward and backward over a rank's micro-batches, launch by launch."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import torch
from torch import Tensor

from darknetpy.model.layers import Convolution, Pass, SharedConvolution
from darknetpy.model.network import Network
from darknetpy.ops.accumulate import MOST_VALUES, GradientSums
from darknetpy.ops.backend import Backend
from darknetpy.ops.head import Truths
from darknetpy.training import distributed
from darknetpy.training.step import all_reduce
from darknetpy.training.step.micro_batches import Launch
from darknetpy.training.step.partial_labels import PartialLabels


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
    def __init__(
        self,
        network: Network,
        backend: Backend,
        loss_scale: Tensor | None,
        reducer: all_reduce.GradientAllReduce,
        partial: PartialLabels | None = None,
    ) -> None:
        self._partial = partial
        self._network = network
        self._loss_scale = loss_scale
        self._reducer = reducer
        summed = _reached_once(network) if backend.kernels else []
        self._sums = None
        if backend.kernels:
            layers = [(layer.weights, layer.biases, layer.scales) for layer in summed]
            on_added = None
            most = MOST_VALUES
            if distributed.size() > 1:
                on_added = reducer.arrived
                most = all_reduce.BUCKET  # so that a full bucket does not wait for later gradients
            self._sums = GradientSums(backend.kernels, layers, on_added, most)
        self._backend = replace(backend, sums=self._sums)
        taken = {id(part) for layer in summed for part in layer.parameters()}
        reducer.watch(x for x in network.parameters() if x.requires_grad and id(x) not in taken)

    def run(
        self,
        inputs: StepInputs,
        launches: Sequence[Launch],
        iteration: int,
        keeps_inputs: bool = False,
        overlap: bool = False,
    ) -> Tensor:
        """Adds to the gradients, and returns the sum of the heads' costs.

        With `overlap`, the all-reduce sets off during the last backward pass.
        """
        backend = replace(self._backend, keeps_inputs=keeps_inputs)
        costs = []
        learns = not self._network.graph.net.schedule.only_measures(iteration)
        with backend.library_settings(), torch.set_grad_enabled(learns):
            for launch in launches:
                if overlap and launch is launches[-1]:
                    self._reducer.overlap()
                costs += self._learn(backend, inputs, launch, launches[0][0].start, iteration)
        return torch.cat([cost.view(-1) for cost in costs]).sum()

    def _learn(
        self, backend: Backend, inputs: StepInputs, launch: Launch, offset: int, iteration: int
    ) -> list[Tensor]:
        first = launch[0]
        start = first.start - offset
        stop = launch[-1].stop - offset
        _, height, width, _ = inputs.images.shape
        momenta = inputs.momenta[first.number : first.number + len(launch)]
        # The references' own batch norm takes a number.
        is_number = backend.kernels is None and not backend.on_gpu and len(launch) == 1
        momentum = float(momenta) if is_number else momenta.float()
        run = Pass(backend, width, height, inputs.clocks[first.number], momentum)
        outputs = self._network(inputs.images[start:stop], run, iteration - 1)

        truths = Truths(inputs.boxes, inputs.starts[start : stop + 1])
        losses = self._network.loss(outputs, truths, run, len(launch))
        if self._partial:
            heads = self._network.graph.heads
            for head, x, gradient in zip(heads, outputs, losses.gradients, strict=True):
                self._partial.weigh(head, x.detach(), gradient, start)
        live = [i for i, x in enumerate(outputs) if x.requires_grad]
        if live:
            gradients = [self._scaled(losses.gradients[i]) for i in live]
            self._backward(_Root.apply(gradients, *(outputs[i] for i in live)))
        return losses.costs

    def _scaled(self, gradient: Tensor) -> Tensor:
        return gradient if self._loss_scale is None else gradient.mul_(self._loss_scale)

    def _backward(self, root: Tensor) -> None:
        try:
            root.backward()
            if self._sums:
                self._sums.flush()
        finally:
            if self._sums:
                self._sums.discard()  # what a pass that ran out of memory has left


def _reached_once(network: Network) -> list[Convolution]:
    """The convolutions that learn, and share their parameters with no other."""
    shared = {layer.owner for layer in network.layers if isinstance(layer, SharedConvolution)}
    return [x for x in network.convolutions if x.weights.requires_grad and x not in shared]
