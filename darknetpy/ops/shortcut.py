"""Shortcut: the activated sum of its inputs, over the channels that each shares with the first."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from darknetpy.native import Kernels, as_pixels
from darknetpy.ops.activation import REFERENCE_ACTIVATIONS, Activation
from darknetpy.ops.backend import Backend
from darknetpy.ops.conv import TABLE_ROWS, Norm
from darknetpy.ops.multiply import multiply
from darknetpy.ops.source import Source, embed, store


def shortcut(backend: Backend, inputs: Sequence[Source], activation: Activation) -> Source:
    values = [source.values for source in inputs]
    if backend.kernels is None:
        return Source(reference(values, activation))
    table = None
    if activation != Activation.linear:
        table = _identity_table(backend.kernels, values[0].shape[3])
    return Source(_Sum.apply((backend, inputs, table, activation), *values), table, activation)


def coefficients(weights: Tensor, normalization: str) -> Tensor:
    """From a weighted shortcut's weights, a row for each input, to the factors of those inputs."""
    if normalization == "none":
        return weights
    if normalization == "relu":
        parts = weights.clamp(min=0.001)  # Darknet's CPU build has 0
    else:
        parts = (weights - weights.detach().amax(dim=0)).exp()
    return parts / (parts.sum(dim=0) + 1e-4)


def weighted_shortcut(
    backend: Backend, inputs: Sequence[Source], factors: Tensor, activation: Activation
) -> Source:
    """`factors` has a row for each input, of one number or of one for each channel."""
    channels, terms = inputs[0].values.shape[3], []
    for source, row in zip(inputs, factors.expand(-1, channels), strict=True):
        # A wider input's extra channels get zeros, and the sum drops them.
        gate = F.pad(row, (0, source.values.shape[3] - channels)).contiguous()
        terms.append(multiply(backend, source, Source(gate.view(1, 1, 1, -1))))
    return shortcut(backend, terms, activation)


def reference(inputs: Sequence[Tensor], activation: Activation) -> Tensor:
    total = inputs[0]
    for term in inputs[1:]:
        missing = total.shape[3] - term.shape[3]
        total = total + (F.pad(term, (0, missing)) if missing else term)
    return REFERENCE_ACTIVATIONS[activation](total)


def _identity_table(kernels: Kernels, channels: int) -> Tensor:
    table = kernels.empty((1, 1, TABLE_ROWS, channels))
    kernels.call("norm_fixed", (table, *Norm(kernels.empty((channels,)).zero_())))
    return table


class _Sum(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        rest: tuple[Backend, Sequence[Source], Tensor | None, Activation],
        *values: Tensor,
    ) -> Tensor:
        backend, inputs, table, activation = rest
        assert backend.kernels is not None
        out = backend.output(values[0].shape)
        total = inputs[0]
        for term in inputs[1:]:
            if term.values.shape[3] > out.shape[3]:
                term = term.channels(0, out.shape[3])
            backend.kernels.call("store", total, term, out)
            total = Source(out)
        if table is not None:
            ctx.save_for_backward(out)
        ctx.rest = backend.kernels, table, activation, [tensor.shape[3] for tensor in values]
        return out

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        kernels, table, activation, widths = ctx.rest
        if table is not None:
            through = Source(ctx.saved_tensors[0], table, activation, as_pixels(gradient))
            gradient = store(kernels, through, gradient.dtype)
        channels = gradient.shape[3]
        return None, *[
            gradient if width == channels else embed(kernels, gradient[..., :width], 0, width)
            for width in widths
        ]
