"""Running one layer's spec through its op."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor, nn

from darknetpy.graph import layers as specs
from darknetpy.ops.activation import Activation
from darknetpy.ops.avgpool import MeanWindow, avgpool
from darknetpy.ops.backend import Backend
from darknetpy.ops.conv import Block, Norm, conv_block
from darknetpy.ops.conv_library import ConvShape
from darknetpy.ops.curve import activate, split
from darknetpy.ops.dropout import dropout
from darknetpy.ops.maxpool import PoolShape, maxpool
from darknetpy.ops.multiply import multiply
from darknetpy.ops.reorg import reorg, reorg3d
from darknetpy.ops.route import route
from darknetpy.ops.shortcut import coefficients, shortcut, weighted_shortcut
from darknetpy.ops.source import Source, nchw
from darknetpy.ops.upsample import upsample

ROLLING_MOMENTUM = 0.01
# From a parameter or statistic to the tensor that stands in its place, such as its momentum.
Counterpart = Callable[[Tensor], Tensor]


def rolling_momentum(images: int, seen: int, fastest: float) -> float:
    """How far batch norm's rolling statistics move for `images` that come after `seen` others.

    They start from zeros. At Darknet's steady 0.01 they would rise too slowly for a short run or an
    early mAP to mean anything, so at first they follow the batches closely.
    """
    return min(max(4 * images / (seen + images), ROLLING_MOMENTUM), fastest)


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


def pool_shape(spec: specs.Maxpool) -> PoolShape:
    return PoolShape(spec.size, spec.stride_y, spec.stride_x, spec.padding)


class ConvSettings(NamedTuple):
    """What a convolution's spec means to the ops, worked out once."""

    shape: ConvShape
    fused: Activation
    after: str  # the activation that needs a pass of its own, or "linear"
    feeds_head: bool

    @staticmethod
    def of(spec: specs.Convolutional, feeds_head: bool) -> "ConvSettings":
        return ConvSettings(conv_shape(spec), *split(spec.activation), feeds_head)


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
        self.spec = spec
        self.settings = ConvSettings.of(spec, feeds_head)
        filters = spec.filters
        normalised = spec.batch_normalize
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
        return self.convolve(inputs[0], run, self.settings)

    def convolve(self, x: Source, run: Pass, settings: ConvSettings) -> Source:
        """These parameters, with the stride, dilation and activation of `settings`."""
        norm = Norm(
            self.biases, self.scales, self.rolling_mean, self.rolling_variance, run.momentum
        )
        batch_statistics = run.clock is not None and self.spec.batch_normalize
        # In bf16 the logistic of 6.5 is exactly 1, which would silence a head.
        dtype = torch.float32 if settings.feeds_head else run.backend.dtype
        block = Block(settings.shape, settings.fused, batch_statistics, dtype)
        z = conv_block(run.backend, x, self.weights, norm, block)
        return activate(run.backend, z, settings.after)


class SharedConvolution(nn.Module):
    """A convolution with share_index. It owns nothing."""

    def __init__(self, spec: specs.Convolutional, owner: Convolution, feeds_head: bool) -> None:
        super().__init__()
        self.spec = spec
        self.settings = ConvSettings.of(spec, feeds_head)
        self._owner = (owner,)  # in a tuple, so that torch does not list its parameters twice

    @property
    def owner(self) -> Convolution:
        return self._owner[0]

    def forward(self, inputs: Sequence[Source], run: Pass) -> Source:
        return self.owner.convolve(inputs[0], run, self.settings)


class WeightedShortcut(Weighted):
    spec: specs.Shortcut

    def __init__(self, spec: specs.Shortcut, channels: int) -> None:
        super().__init__()
        self.spec = spec
        self.weights = nn.Parameter(
            torch.ones(spec.stored_floats(channels)).view(len(spec.inputs), -1)
        )

    def forward(self, inputs: Sequence[Source], run: Pass) -> Source:
        fused, rest = split(self.spec.activation)
        factors = coefficients(self.weights, self.spec.weights_normalization)
        return activate(run.backend, weighted_shortcut(run.backend, inputs, factors, fused), rest)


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
                fused, rest = split(spec.activation)
                return activate(backend, shortcut(backend, inputs, fused), rest)
            case specs.Product():
                return activate(backend, multiply(backend, inputs[1], x), spec.activation)
            case specs.Avgpool():
                return avgpool(backend, x, MeanWindow(*x.values.shape[1:3]))
            case specs.LocalAvgpool():
                strides = spec.stride_y, spec.stride_x
                return avgpool(backend, x, MeanWindow(spec.size, spec.size, *strides, spec.padding))
            case specs.Maxpool():
                return maxpool(backend, x, pool_shape(spec))
            case specs.Upsample():
                return upsample(backend, x, spec.stride, spec.scale)
            case specs.Reorg():
                return reorg(backend, x, spec.stride)
            case specs.Reorg3d():
                return reorg3d(backend, x, spec.stride)
            case specs.Dropout():
                if run.clock is None or not spec.probability:
                    return x
                return dropout(backend, x, spec.probability, spec.index, run.clock)
        raise TypeError(f"no op runs {spec}")


class FeedersRoute(Stateless):
    """The route that joins a head's feeders, which like them stays in fp32."""

    def forward(self, inputs: Sequence[Source], run: Pass) -> Source:
        return route(replace(run.backend, dtype=torch.float32), inputs, 1, 0)
