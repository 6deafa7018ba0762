"""Dropout, with a mask that is a hash of the clock, the layer and the position.

A clock is two int64 on the device: the seed, and the number of images before this mini-batch.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from darknetpy.native import as_pixels
from darknetpy.ops.backend import Backend
from darknetpy.ops.source import Source


def dropout(backend: Backend, x: Source, probability: float, layer: int, clock: Tensor) -> Source:
    if backend.kernels is None:
        return Source(reference(x.values, probability, layer, clock))
    return Source(_Dropout.apply(x.values, x, backend, (probability, layer, clock)))


def _scramble(x: Tensor) -> Tensor:
    """As in csrc/math/dropout.h. torch has no uint32 arithmetic, so the shifts are masked."""
    x = (x >> 16).bitwise_and_(0xFFFF).bitwise_xor_(x).mul_(0x21F0AAAD)
    return (x >> 15).bitwise_and_(0x1FFFF).bitwise_xor_(x).mul_(0x735A2D97)


def reference(x: Tensor, probability: float, layer: int, clock: Tensor) -> Tensor:
    seed, before = clock.to(torch.int32)
    images = torch.arange(len(x), dtype=torch.int32, device=x.device)
    keys = _scramble(_scramble(_scramble(seed) + before + images) + layer)
    elements = torch.arange(x[0].numel(), dtype=torch.int32, device=x.device)
    draws = _scramble(elements * (0x9E3779B1 - 2**32) + keys[:, None])
    draws = draws.bitwise_right_shift_(8).bitwise_and_(0xFFFFFF)
    kept = draws >= int(np.float32(probability) * 2**24)
    return x * kept.view(x.shape) * (1 / (1 - probability))


class _Dropout(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, values: Tensor, x: Source, backend: Backend, mask: tuple[float, int, Tensor]
    ) -> Tensor:
        assert backend.kernels is not None
        y = backend.output(values.shape)
        backend.kernels.call("dropout", x, *mask, y)
        ctx.rest = backend.kernels, mask
        return y

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        kernels, mask = ctx.rest
        dx = kernels.empty(dy.shape, dy.dtype)
        kernels.call("dropout", Source(as_pixels(dy)), *mask, dx)
        return dx, None, None, None
