"""Max pooling with Darknet's padding."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from darknetpy.native import as_pixels
from darknetpy.ops.backend import Backend
from darknetpy.ops.route import Joint, route
from darknetpy.ops.source import Source, nchw, nhwc


class PoolShape(NamedTuple):
    size: int
    stride_y: int
    stride_x: int
    pad: int  # over both sides; an odd pixel goes to the right and the bottom


def maxpool(backend: Backend, x: Source, shape: PoolShape) -> Source:
    if backend.kernels is None:
        return Source(reference(x.values, shape))
    return Source(_Maxpool.apply(x.values, x, shape, backend))


def maxpool_of_route(backend: Backend, parts: Sequence[Source], shape: PoolShape) -> Source:
    """Pools each part into its place, so that the route's larger output is never written."""
    assert backend.kernels is not None
    joint = Joint(backend.kernels, backend.dtype, sum(part.values.shape[3] for part in parts))
    pooled = []
    start = 0
    for part in parts:
        pooled.append(maxpool(replace(backend, place=partial(joint.place, start)), part, shape))
        start += part.values.shape[3]
    return route(replace(backend, place=partial(joint.place, 0)), pooled, 1, 0)


def _output_sides(x: Tensor, shape: PoolShape) -> tuple[int, int]:
    spare = shape.pad - shape.size
    return (x.shape[1] + spare) // shape.stride_y + 1, (x.shape[2] + spare) // shape.stride_x + 1


def reference(x: Tensor, shape: PoolShape) -> Tensor:
    before, strides = shape.pad // 2, (shape.stride_y, shape.stride_x)
    even = shape._replace(pad=2 * before)
    if even.pad <= shape.size and _output_sides(x, even) == _output_sides(x, shape):
        return nhwc(F.max_pool2d(nchw(x), shape.size, strides, before))
    padded = F.pad(nchw(x), (before, shape.pad - before) * 2, value=-math.inf)
    return nhwc(F.max_pool2d(padded, shape.size, strides))


class _Maxpool(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, x: Source, shape: PoolShape, backend: Backend) -> Tensor:
        kernels = backend.kernels
        assert kernels is not None
        sizes = (len(values), *_output_sides(values, shape), values.shape[3])
        y = backend.output(sizes)
        taps = kernels.empty(sizes, torch.int16) if ctx.needs_input_grad[0] else None
        kernels.call("maxpool_forward", x, shape, y, taps)
        ctx.save_for_backward(taps)
        ctx.rest = kernels, shape, values.shape
        return y

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        kernels, shape, sizes = ctx.rest
        dx = kernels.empty(sizes, dy.dtype)
        kernels.call("maxpool_backward", as_pixels(dy), ctx.saved_tensors[0], shape, dx)
        return dx, None, None, None
