"""x times a gate, which has x's shape, one channel, or one pixel for each image or for all."""

from typing import Any

import torch
from torch import Tensor

from darknetpy.native import as_pixels
from darknetpy.ops.backend import Backend
from darknetpy.ops.source import Source


def multiply(backend: Backend, x: Source, gate: Source) -> Source:
    if backend.kernels is None:
        return Source((x.values * gate.values).to(backend.dtype))
    return Source(_Multiply.apply(x.values, gate.values, (x, gate, backend)))


class _Multiply(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, values: Tensor, gates: Tensor, rest: tuple[Source, Source, Backend]
    ) -> Tensor:
        x, gate, backend = rest
        assert backend.kernels is not None
        y = backend.kernels.empty(values.shape, backend.dtype)
        backend.kernels.call("multiply", x, gate, y)
        ctx.save_for_backward(values, gates)
        ctx.rest = backend.kernels, [(source.table, source.activation) for source in (x, gate)]
        return y

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        (kernels, readings), dy = ctx.rest, as_pixels(dy)
        x, gate = (Source(t, *how) for t, how in zip(ctx.saved_tensors, readings, strict=True))
        dx = dgate = None
        if ctx.needs_input_grad[0]:
            dx = kernels.empty(dy.shape, x.values.dtype)
            kernels.call("multiply", Source(dy), gate, dx)
        if ctx.needs_input_grad[1]:
            dgate = kernels.empty(gate.values.shape, gate.values.dtype)
            kernels.call("gate_gradient", x, dy, dgate)
        return dx, dgate, None
