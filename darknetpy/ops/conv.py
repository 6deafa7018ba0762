"""Convolution with its batch norm or bias, and its activation.

Weights are filters x size x size x (channels / groups). The kernels keep only the convolution's
raw output z: the result is a Source, and backward recomputes what it needs from z.
"""

from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from darknetpy.errors import UsageError
from darknetpy.native import as_pixels
from darknetpy.ops import conv_library, conv_operands
from darknetpy.ops.accumulate import Vectors
from darknetpy.ops.activation import REFERENCE_ACTIVATIONS, Activation
from darknetpy.ops.backend import Backend
from darknetpy.ops.conv_library import ConvShape
from darknetpy.ops.source import Source, nchw, nhwc, store

TABLE_ROWS = 6


class Norm(NamedTuple):
    """Without scales there is only the bias.

    `momentum` is how far the rolling statistics move towards the batch's. A tensor of G floats cuts
    the images into G equal groups, as if each came alone and in turn (see Backend.takes_groups).
    """

    biases: Tensor
    scales: Tensor | None = None
    rolling_mean: Tensor | None = None
    rolling_variance: Tensor | None = None
    momentum: float | Tensor = 0

    @property
    def groups(self) -> int:
        return self.momentum.numel() if isinstance(self.momentum, Tensor) else 1


class Block(NamedTuple):
    shape: ConvShape
    activation: Activation
    batch_statistics: bool  # normalise by the batch's statistics, and update the rolling ones
    dtype: torch.dtype  # of the output


def conv_block(backend: Backend, x: Source, weights: Tensor, norm: Norm, block: Block) -> Source:
    groups = norm.groups if block.batch_statistics else 1
    if groups > 1 and (len(x.values) % groups or not backend.takes_groups):
        raise ValueError(f"these kernels cannot run {len(x.values)} images as {groups} groups")
    if backend.kernels is None:
        return Source(reference(x.values, weights, norm, block))
    table = backend.kernels.empty((groups, 1, TABLE_ROWS, weights.shape[0]))
    vectors = backend.sums.vectors_of(weights) if backend.sums else None
    layer = backend, weights, norm, table, block, vectors
    if vectors is None:
        z = _ConvBlock.apply(x.values, weights, norm.biases, norm.scales, x, layer)
    else:
        # Autograd is spared the parameters, unless nothing else would bring it to this layer.
        leaf = None if x.values.requires_grad else weights
        z = _apply_directly(x.values, leaf, None, None, x, layer)
    return Source(z, table, block.activation)


def reference(x: Tensor, weights: Tensor, norm: Norm, block: Block) -> Tensor:
    z = F.conv2d(nchw(x), nchw(weights).to(x.dtype), None, *block.shape.torch_arguments())
    z = z.to(block.dtype)
    if norm.scales is not None and block.batch_statistics and z[:, 0].numel() == norm.groups:
        raise UsageError(
            "with -kernels torch, batch norm needs more than one value in each channel, but a "
            "layer's output is 1 x 1 and a subdivision has one image. Lower subdivisions, so that "
            "each has two images or more, or raise width and height."
        )
    if norm.scales is None:
        z = (z + norm.biases[:, None, None]).to(block.dtype)
    elif block.batch_statistics and isinstance(norm.momentum, Tensor):
        parts = zip(z.chunk(norm.groups), norm.momentum.flatten(), strict=True)
        z = torch.cat([_normalise_group(part, norm, momentum) for part, momentum in parts])
    else:
        statistics = norm.rolling_mean, norm.rolling_variance
        momentum = float(norm.momentum) if block.batch_statistics else 0
        z = F.batch_norm(
            z, *statistics, norm.scales, norm.biases, block.batch_statistics, momentum, 1e-5
        )
    return nhwc(REFERENCE_ACTIVATIONS[block.activation](z))


def _normalise_group(z: Tensor, norm: Norm, momentum: Tensor) -> Tensor:
    """torch takes its momentum from the host, so the rolling statistics are moved here."""
    assert norm.rolling_mean is not None and norm.rolling_variance is not None
    mean, variance = torch.zeros_like(norm.rolling_mean), torch.zeros_like(norm.rolling_mean)
    y = F.batch_norm(z, mean, variance, norm.scales, norm.biases, True, 1, 1e-5)
    norm.rolling_mean.lerp_(mean, momentum)
    norm.rolling_variance.lerp_(variance, momentum)
    return y


# With Vectors, the backend's GradientSums get the parameters' gradients, in autograd's place.
_Layer = tuple[Backend, Tensor, Norm, Tensor, Block, Vectors | None]


class _ConvBlock(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        values: Tensor,
        weights_leaf: Tensor | None,
        biases_leaf: Tensor | None,
        scales_leaf: Tensor | None,
        x: Source,
        layer: _Layer,
    ) -> Tensor:
        backend, weights, norm, table, block, _ = layer
        kernels = backend.kernels
        assert kernels is not None
        shape = block.shape
        statistics = (table, *norm) if block.batch_statistics else None
        in_library = conv_library.is_faster(backend, weights.shape, shape)
        if backend.keeps_inputs and (in_library or (kernels.on_gpu and x.table is not None)):
            x = Source(store(kernels, x, backend.dtype))
        if in_library:
            operands = store(kernels, x, backend.dtype), backend.rounded_weights(weights)
            z = kernels.delegate(conv_library.forward, *operands, shape)
            z = store(kernels, Source(z), block.dtype)
            if statistics:
                kernels.call("norm_statistics", z, statistics)
        else:
            z = kernels.empty(shape.output(values.shape, weights.shape), block.dtype)
            prepared = conv_operands.prepare(backend, x, weights, shape)
            kernels.call("conv_forward", *prepared, z, statistics)
        if not statistics:
            kernels.call("norm_fixed", (table, *norm))
        ctx.save_for_backward(x.values, z, weights_leaf)
        ctx.rest = x.table, x.activation, values.dtype, in_library, layer
        return z

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        values, z, _ = ctx.saved_tensors
        x_table, x_activation, x_dtype, in_library, layer = ctx.rest
        backend, weights, norm, table, block, vectors = layer
        kernels = backend.kernels
        needs_dx = ctx.needs_input_grad[0]
        needs_dweights = vectors is not None or ctx.needs_input_grad[1]
        x = Source(values, x_table, x_activation)
        dz = Source(z, table, block.activation, as_pixels(dy))

        if vectors is None:
            dbiases = kernels.empty(norm.biases.shape)
            dscales = None if norm.scales is None else kernels.empty(norm.scales.shape)
        else:
            dbiases = vectors.dbiases
            dscales = vectors.dscales
        kernels.call("norm_backward", dz, block.batch_statistics, dscales, dbiases)
        if in_library:
            dx, dweights = kernels.delegate(
                conv_library.backward,
                store(kernels, x, backend.dtype),
                backend.rounded_weights(weights),
                store(kernels, dz, backend.dtype),
                block.shape,
                needs_dx,
                needs_dweights,
            )
        else:
            dx = kernels.empty(values.shape, x_dtype) if needs_dx else None
            dweights = kernels.empty(weights.shape) if needs_dweights else None
            if needs_dx or needs_dweights:
                prepared = conv_operands.prepare(backend, x, weights, block.shape)
                dz = conv_operands.prepare_gradient(kernels, prepared, dz, needs_dx)
                kernels.call("conv_backward", *prepared, dz, dx, dweights)
        if vectors is None:
            return dx, dweights, dbiases, dscales, None, None
        backend.sums.add(weights, dweights, vectors)
        return dx, None, None, None, None, None


# Without the Python round it that serves torch.func, which a training step does not use.
_apply_directly = super(torch.autograd.Function, _ConvBlock).apply
