"""Route: the same group of each input's channels, side by side."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from darknetpy.native import Kernels
from darknetpy.ops.backend import Backend
from darknetpy.ops.source import Source, embed


class Joint:
    """A route's output, made when the first of its producers asks for its place."""

    def __init__(self, kernels: Kernels, dtype: torch.dtype, channels: int) -> None:
        self._kernels, self._dtype, self._channels = kernels, dtype, channels
        self._buffer: Tensor | None = None

    def place(self, start: int, sizes: tuple[int, ...]) -> Tensor:
        if self._buffer is None:
            self._buffer = self._kernels.empty((*sizes[:3], self._channels), self._dtype)
        # Detached, so that autograd takes it for a tensor of its own and not for a view.
        return self._buffer[..., start : start + sizes[3]].detach()


def route(backend: Backend, inputs: Sequence[Source], groups: int, group_id: int) -> Source:
    parts = [_group(backend, source, groups, group_id) for source in inputs]
    if len(parts) == 1:
        return parts[0]
    if backend.kernels is None:
        return Source(torch.cat([part.values for part in parts], dim=3))
    return Source(_Join.apply(backend, parts, *(part.values for part in parts)))


def _group(backend: Backend, source: Source, groups: int, group_id: int) -> Source:
    if groups == 1:
        return source
    width = source.values.shape[3] // groups
    part = source.channels(group_id * width, (group_id + 1) * width)
    if backend.kernels is None:
        return part
    return part._replace(values=_Slice.apply(source.values, backend, group_id * width, width))


def fork(source: Source, groups: int, group_id: int) -> tuple[Source, Source]:
    """The source, and one group of its channels, whose gradient is added to the source's in place.

    So whatever reads the first must hand back a gradient that nothing else holds.
    """
    width = source.values.shape[3] // groups
    start = group_id * width
    whole, part = _Fork.apply(source.values, start, start + width)
    group = source.channels(start, start + width)
    return source._replace(values=whole), group._replace(values=part)


class _Fork(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, start: int, stop: int) -> tuple[Tensor, Tensor]:
        ctx.channels = slice(start, stop)
        return values.view_as(values), values[..., start:stop]

    @staticmethod
    def backward(ctx: Any, whole: Tensor, part: Tensor) -> tuple[Tensor | None, ...]:
        whole[..., ctx.channels].add_(part)
        return whole, None, None


class _Slice(torch.autograd.Function):
    """A view: kernels take a pixel stride, so nothing is copied."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, backend: Backend, start: int, width: int) -> Tensor:
        ctx.rest = backend.kernels, start, values.shape[3]
        return values[..., start : start + width]

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        kernels, start, channels = ctx.rest
        return embed(kernels, gradient, start, channels), None, None, None


class _Join(torch.autograd.Function):
    """Each input is normalised and activated straight into its place, unless it is there."""

    @staticmethod
    def forward(ctx: Any, backend: Backend, parts: list[Source], *values: Tensor) -> Tensor:
        assert backend.kernels is not None
        ctx.widths = [tensor.shape[3] for tensor in values]
        out = backend.output((*values[0].shape[:3], sum(ctx.widths)))
        for part, place in zip(parts, torch.split(out, ctx.widths, dim=3), strict=True):
            if not part.values.is_set_to(place):
                backend.kernels.call("store", part, None, place)
        return out

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, *torch.split(gradient, ctx.widths, dim=3)
