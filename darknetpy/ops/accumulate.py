"""Adding a backward pass's gradients to the parameters' sums, many tensors to a launch.

Autograd would cast and add each tensor with ops of its own, three or four for every convolution.
"""

from collections.abc import Callable, Iterable, Sequence

import torch
from torch import Tensor

from darknetpy.native import Kernels

MOST_TENSORS = 96  # in a launch, as in csrc/ops/update.h
MOST_VALUES = 1 << 23  # that may wait, since they hold memory until they are added


def accumulate(kernels: Kernels | None, pairs: Sequence[tuple[Tensor, Tensor]]) -> None:
    """Adds the second of each pair, in any precision, to the first, which is fp32."""
    if kernels is not None:
        kernels.call("accumulate", tuple(pairs))
        return
    for total, term in pairs:
        total.add_(term)


class GradientSums:
    """Takes autograd's place for some parameters, each of which a backward pass must reach once.

    Their `.grad` is up to date only after `flush`. `on_added` is then told of each parameter.
    """

    def __init__(
        self,
        kernels: Kernels,
        parameters: Iterable[Tensor],
        on_added: Callable[[Tensor], None] | None = None,
        most_values: int = MOST_VALUES,
    ) -> None:
        self._kernels = kernels
        self._taken = {id(parameter) for parameter in parameters}
        self._on_added = on_added
        self._most_values = most_values
        self._parameters: list[Tensor] = []
        self._pairs: list[tuple[Tensor, Tensor]] = []
        self._values = 0

    def takes(self, parameter: Tensor) -> bool:
        return id(parameter) in self._taken

    def add(self, parameter: Tensor, gradient: Tensor) -> None:
        self._parameters.append(parameter)
        self._values += gradient.numel()
        total = parameter.grad
        if total is None:
            parameter.grad = self._in_fp32(gradient.contiguous())
        else:
            self._pairs.append((total, gradient.contiguous()))
        if len(self._pairs) == MOST_TENSORS or self._values >= self._most_values:
            self.flush()

    def flush(self) -> None:
        if self._pairs:
            accumulate(self._kernels, self._pairs)
        if self._on_added:
            for parameter in self._parameters:
                self._on_added(parameter)
        self.discard()

    def discard(self) -> None:
        self._parameters = []
        self._pairs = []
        self._values = 0

    def _in_fp32(self, weights: Tensor) -> Tensor:
        if weights.dtype == torch.float32:
            return weights
        wide = self._kernels.empty(weights.shape)
        self._kernels.call("store", (weights, None, 0, None), None, wide)
        return wide
