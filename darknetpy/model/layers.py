"""Running one layer's spec through its op."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from darknetpy.graph import layers as specs
from darknetpy.ops.activation import Activation
from darknetpy.ops.backend import Backend
from darknetpy.ops.conv import Block, Norm, conv_block
from darknetpy.ops.conv_library import ConvShape
from darknetpy.ops.dropout import dropout
from darknetpy.ops.maxpool import PoolShape, maxpool
from darknetpy.ops.reorg import reorg
from darknetpy.ops.route import route
from darknetpy.ops.shortcut import shortcut
from darknetpy.ops.source import Source, nchw
from darknetpy.ops.upsample import upsample

ROLLING_MOMENTUM = 0.01
# From a parameter or statistic to the tensor that stands in its place, such as its momentum.
Counterpart = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Pass:
    """What the layers need to know of one run through the network."""

    backend: Backend
    width: int
    height: int
    clock: Tensor | None = None  # see ops.dropout; None at inference
    momentum: float | Tensor = ROLLING_MOMENTUM


def conv_shape(spec: specs.Convolutional) -> ConvShape:
    pad = spec.padding * spec.dilation
    return ConvShape(spec.stride_y, spec.stride_x, pad, spec.dilation, spec.groups)


class Weighted(nn.Module):
    """A layer that owns floats in a .weights file."""

    spec: specs.Layer
    weights: nn.Parameter

    def stored(self, counterpart: Counterpart = Tensor.detach) -> list[Tensor]:
        """In the file's order and layout."""
        return [counterpart(self.weights)]


class Convolution(Weighted):
    spec: specs.Convolutional
    scales: nn.Parameter | None
    rolling_mean: Tensor | None
    rolling_variance: Tensor | None

    def __init__(self, spec: specs.Convolutional, channels: int, feeds_head: bool) -> None:
        super().__init__()
        self.spec, self.shape, self.feeds_head = spec, conv_shape(spec), feeds_head
        self.activation = Activation[spec.activation]
        filters, normalised = spec.filters, spec.batch_normalize
        self.weights = nn.Parameter(
            torch.empty(filters, spec.size, spec.size, channels // spec.groups)
        )
        self.biases = nn.Parameter(torch.zeros(filters))
        self.scales = nn.Parameter(torch.ones(filters)) if normalised else None
        for name in ("rolling_mean", "rolling_variance"):
            self.register_buffer(name, torch.zeros(filters) if normalised else None)

    def stored(self, counterpart: Counterpart = Tensor.detach) -> list[Tensor]:
        vectors = (self.biases, self.scales, self.rolling_mean, self.rolling_variance)
        parts = [counterpart(part) for part in vectors if part is not None]
        return [*parts, nchw(counterpart(self.weights))]

    def randomise(self, generator: torch.Generator) -> None:
        bound = (2 / self.weights[0].numel()) ** 0.5
        self.weights.detach().uniform_(-bound, bound, generator=generator)

    def forward(self, inputs: Sequence[Source], run: Pass) -> Source:
        norm = Norm(
            self.biases, self.scales, self.rolling_mean, self.rolling_variance, run.momentum
        )
        batch_statistics = run.clock is not None and self.spec.batch_normalize
        # In bf16 the logistic of 6.5 is exactly 1, which would silence a head.
        dtype = torch.float32 if self.feeds_head else run.backend.dtype
        block = Block(self.shape, self.activation, batch_statistics, dtype)
        return conv_block(run.backend, inputs[0], self.weights, norm, block)


class Stateless(nn.Module):
    """Any layer without parameters."""

    def __init__(self, spec: specs.Layer) -> None:
        super().__init__()
        self.spec = spec

    def forward(self, inputs: Sequence[Source], run: Pass) -> Source:
        spec, backend, x = self.spec, run.backend, inputs[0]
        match spec:
            case specs.Route():
                return route(backend, inputs, spec.groups, spec.group_id)
            case specs.Shortcut():
                return shortcut(backend, inputs, Activation[spec.activation])
            case specs.Maxpool():
                shape = PoolShape(spec.size, spec.stride_y, spec.stride_x, spec.padding)
                return maxpool(backend, x, shape)
            case specs.Upsample():
                return upsample(backend, x, spec.stride, spec.scale)
            case specs.Reorg():
                return reorg(backend, x, spec.stride)
            case specs.Dropout():
                if run.clock is None:
                    return x
                return dropout(backend, x, spec.probability, spec.index, run.clock)
        raise TypeError(f"no op runs {spec}")
