"""A layer's output, whose batch norm and activation may be left to the kernels that read it."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from darknetpy.native import Kernels, as_pixels
from darknetpy.ops.activation import Activation
from darknetpy.ops.backend import Backend


class Source(NamedTuple):
    """`values` itself, or with a table, activation(gain * values + shift).

    In autograd's graph `values` stands for that result: the gradient that an op hands back for it
    is the result's, and the op that made the table takes it through the activation and batch norm.
    With `gradient`, the source reads as the outcome of that (dz). See csrc/core/params.h.
    """

    values: Tensor
    table: Tensor | None = None
    activation: Activation = Activation.linear
    gradient: Tensor | None = None

    def channels(self, start: int, stop: int) -> "Source":
        table = None if self.table is None else self.table[..., start:stop]
        return Source(self.values[..., start:stop], table, self.activation)


def store(kernels: Kernels, source: Source, dtype: torch.dtype) -> Tensor:
    """What a source reads as, in a dense tensor. Outside autograd."""
    values = source.values
    if source.table is None and values.dtype == dtype and values.is_contiguous():
        return values
    out = kernels.empty(values.shape, dtype)
    kernels.call("store", source, None, out)
    return out


def embed(kernels: Kernels, gradient: Tensor, start: int, channels: int) -> Tensor:
    """The gradient of some channels, among zeros for the others."""
    width = gradient.shape[3]
    if width == channels:
        return gradient
    whole = kernels.empty((*gradient.shape[:3], channels), gradient.dtype).zero_()
    kernels.call("store", Source(as_pixels(gradient)), None, whole[..., start : start + width])
    return whole


class _Materialise(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, values: Tensor, source: Source, kernels: Kernels, dtype: torch.dtype
    ) -> Tensor:
        return store(kernels, source, dtype)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        return gradient, None, None, None


def materialise(backend: Backend, source: Source, dtype: torch.dtype) -> Tensor:
    """What a source reads as, for code that is not one of our kernels. Bytes read as 0 to 1."""
    if backend.kernels is not None:
        result: Tensor = _Materialise.apply(source.values, source, backend.kernels, dtype)
        return result
    values = source.values
    return (values / 255 if values.dtype == torch.uint8 else values).to(dtype)


def nchw(tensor: Tensor) -> Tensor:
    return tensor.permute(0, 3, 1, 2)


def nhwc(tensor: Tensor) -> Tensor:
    return tensor.permute(0, 2, 3, 1)
