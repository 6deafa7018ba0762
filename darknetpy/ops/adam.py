"""The step of Adam or AdamW over flat buffers. The rest is as in ops/sgd.py."""

from typing import NamedTuple

from torch import Tensor

from darknetpy.ops.backend import Backend
from darknetpy.ops.sgd import admit


class Adam(NamedTuple):
    """As Sgd, where the names are the same."""

    rate: Tensor  # the rate itself, 1 / (1 - b1^t) and 1 / (1 - b2^t)
    b1: float
    b2: float
    eps: float
    decay: float
    gradient_scale: float
    decayed: int
    decoupled: bool  # decay shrinks the parameters instead of joining their gradients
    unscale: Tensor | None = None


def adam(
    backend: Backend,
    step: Adam,
    parameters: Tensor,
    gradients: Tensor,
    velocities: Tensor,
    squares: Tensor,
    rounded: Tensor | None = None,
) -> None:
    if backend.kernels is not None:
        backend.kernels.call("adam", step, parameters, gradients, velocities, squares, rounded)
        return
    if admit(gradients, step.unscale):
        rate, first_correction, second_correction = step.rate
        gradients.mul_(step.gradient_scale)
        if step.decoupled:
            parameters[: step.decayed].mul_(1 - rate * step.decay)
        else:
            gradients[: step.decayed].add_(parameters[: step.decayed], alpha=step.decay)
        velocities.lerp_(gradients, 1 - step.b1)
        squares.lerp_(gradients.square(), 1 - step.b2)
        spread = (squares * second_correction).sqrt_().add_(step.eps)
        parameters.sub_(rate * first_correction * velocities / spread)
        if rounded is not None:
            rounded.copy_(parameters[: len(rounded)])
    gradients.zero_()
