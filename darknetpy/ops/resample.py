"""The autograd Function of an op whose backward kernel needs only the output's gradient."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from darknetpy.native import as_pixels
from darknetpy.ops.backend import Backend
from darknetpy.ops.source import Source


class Resampling(NamedTuple):
    op: str  # has the kernels <op>_forward and <op>_backward
    output: tuple[int, ...]
    arguments: tuple[object, ...] = ()


def resample(backend: Backend, x: Source, resampling: Resampling) -> Source:
    return Source(_Resample.apply(x.values, x, resampling, backend))


class _Resample(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, x: Source, how: Resampling, backend: Backend) -> Tensor:
        assert backend.kernels is not None
        y = backend.output(how.output)
        backend.kernels.call(f"{how.op}_forward", x, *how.arguments, y)
        ctx.rest = backend.kernels, how, values.shape
        return y

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        kernels, how, sizes = ctx.rest
        dx = kernels.empty(sizes, dy.dtype)
        kernels.call(f"{how.op}_backward", as_pixels(dy), *how.arguments, dx)
        return dx, None, None, None
