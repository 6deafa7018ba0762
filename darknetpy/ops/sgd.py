"""Darknet's SGD step over flat buffers. It also clears the gradients."""

from typing import NamedTuple

from torch import Tensor

from darknetpy.ops.backend import Backend


class Sgd(NamedTuple):
    rate: Tensor
    momentum: float
    decay: float
    gradient_scale: float
    decayed: int  # how many parameters, from the first, get weight decay


def sgd(
    backend: Backend, step: Sgd, parameters: Tensor, gradients: Tensor, velocities: Tensor
) -> None:
    if backend.kernels is not None:
        backend.kernels.call("sgd", step, parameters, gradients, velocities)
        return
    velocities.mul_(step.momentum).add_(gradients, alpha=step.gradient_scale)
    velocities[: step.decayed].add_(parameters[: step.decayed], alpha=step.decay)
    parameters.addcmul_(velocities, step.rate, value=-1)
    gradients.zero_()
