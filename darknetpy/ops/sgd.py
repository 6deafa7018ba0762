"""Darknet's SGD step over flat buffers. It also clears the gradients.

`rounded`, if given, gets as many of the first parameters as it holds, in its own 16 bits.
"""

from typing import NamedTuple

from torch import Tensor

from darknetpy.ops.backend import Backend


class Sgd(NamedTuple):
    rate: Tensor
    momentum: float
    decay: float
    gradient_scale: float
    decayed: int  # how many parameters, from the first, get weight decay
    unscale: Tensor | None = None  # multiplies the gradients; 0 only clears them


def sgd(
    backend: Backend,
    step: Sgd,
    parameters: Tensor,
    gradients: Tensor,
    velocities: Tensor,
    rounded: Tensor | None = None,
) -> None:
    if backend.kernels is not None:
        backend.kernels.call("sgd", step, parameters, gradients, velocities, rounded)
        return
    if admit(gradients, step.unscale):
        velocities.mul_(step.momentum).add_(gradients, alpha=step.gradient_scale)
        velocities[: step.decayed].add_(parameters[: step.decayed], alpha=step.decay)
        parameters.addcmul_(velocities, step.rate, value=-1)
        if rounded is not None:
            rounded.copy_(parameters[: len(rounded)])
    gradients.zero_()


def admit(gradients: Tensor, unscale: Tensor | None) -> bool:
    """For the references, which may wait on the device: unscales, and says whether to step."""
    factor = 1 if unscale is None else unscale.item()
    if factor not in (0, 1):
        gradients.mul_(factor)
    return factor != 0
