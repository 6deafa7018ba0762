"""Any activation as a pass of its own, for those that other kernels do not apply as they read."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from darknetpy.extension import CURVES
from darknetpy.native import as_pixels
from darknetpy.ops.activation import REFERENCE_ACTIVATIONS, Activation
from darknetpy.ops.backend import Backend
from darknetpy.ops.source import Source


def _segments(x: Tensor, low: float, high: float, inner: float, outer: float) -> Tensor:
    return F.hardtanh(x, low, high) * (inner - outer) + x * outer


def _stair(x: Tensor) -> Tensor:
    level = (x.detach() / 2).floor()
    return level + (x - 2 * level - 1).relu()


def _shares(parts: Tensor, extra: Tensor | float) -> Tensor:
    return parts / (parts.sum(dim=-1, keepdim=True) + extra)


def _softmax(x: Tensor, from_largest: bool) -> Tensor:
    top = x.detach().amax(dim=-1, keepdim=True)
    return _shares((x - top).exp(), 1e-4 if from_largest else 1e-4 * (-top).exp())


# They take NHWC.
REFERENCES: dict[str, Callable[[Tensor], Tensor]] = {
    **{each.name: REFERENCE_ACTIVATIONS[each] for each in Activation},
    "revleaky": lambda x: F.leaky_relu(x, 0.1),
    "relie": lambda x: F.leaky_relu(x, 0.01),
    "ramp": lambda x: x.relu() + 0.1 * x,
    "relu6": F.relu6,
    "hardtan": F.hardtanh,
    "lhtan": lambda x: _segments(x, 0, 1, 1, 0.001),
    "plse": lambda x: _segments(x, -4, 4, 0.125, 0.01) + 0.5,
    "stair": _stair,
    "loggy": lambda x: (x / 2).tanh(),
    "tanh": torch.tanh,
    "elu": F.elu,
    "selu": lambda x: 1.0507 * F.elu(x, 1.6732),
    "gelu": lambda x: F.gelu(x, approximate="tanh"),
    "hard_mish": lambda x: x * F.hardtanh(x / 2 + 1, 0, 1),
    "normalize_channels": lambda x: _shares(x.relu(), 1e-4),
    "normalize_channels_softmax": lambda x: _softmax(x, from_largest=False),
    "normalize_channels_softmax_maxval": lambda x: _softmax(x, from_largest=True),
}


def split(name: str) -> tuple[Activation, str]:
    """An activation as the part that a convolution or a shortcut applies, and the part after."""
    if name in Activation.__members__:
        return Activation[name], "linear"
    return Activation.linear, name


def activate(backend: Backend, x: Source, name: str) -> Source:
    """The reference may overwrite x."""
    if name == "linear":
        return x
    if backend.kernels is None:
        return Source(REFERENCES[name](x.values))
    return Source(_Activate.apply(x.values, x, CURVES.index(name), backend))


class _Activate(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, x: Source, curve: int, backend: Backend) -> Tensor:
        assert backend.kernels is not None
        y = backend.kernels.empty(values.shape, values.dtype)
        backend.kernels.call("activate_forward", x, curve, y)
        ctx.save_for_backward(values)
        ctx.rest = backend.kernels, x.table, x.activation, curve
        return y

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        kernels, table, activation, curve = ctx.rest
        x, dx = Source(ctx.saved_tensors[0], table, activation), kernels.empty(dy.shape, dy.dtype)
        kernels.call("activate_backward", x, curve, as_pixels(dy), dx)
        return dx, None, None, None
