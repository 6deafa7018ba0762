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


class Vectors:
    """Where backward writes the gradients of a convolution's biases and scales, in every pass."""

    def __init__(self, biases: Tensor, scales: Tensor | None) -> None:
        self.dbiases = torch.empty_like(biases)
        self.dscales = None if scales is None else torch.empty_like(scales)
        self.parameters: list[Tensor] = []
        self.pairs: list[tuple[Tensor, Tensor]] = []
        for parameter, gradient in (biases, self.dbiases), (scales, self.dscales):
            if parameter is not None and gradient is not None:
                assert parameter.grad is not None
                self.parameters.append(parameter)
                self.pairs.append((parameter.grad, gradient))


class GradientSums:
    """Takes autograd's place for some convolutions, each of which a backward pass must reach once.

    `layers` has their weights, biases and scales. The last two must have a `.grad` that stays in
    place. Each `.grad` is up to date only after `flush`, which tells `on_added` of its parameter.
    """

    def __init__(
        self,
        kernels: Kernels,
        layers: Iterable[tuple[Tensor, Tensor, Tensor | None]],
        on_added: Callable[[Tensor], None] | None = None,
        most_values: int = MOST_VALUES,
    ) -> None:
        self._kernels = kernels
        self._vectors = {id(weights): Vectors(biases, scales) for weights, biases, scales in layers}
        self._on_added = on_added
        self._most_values = most_values
        self._parameters: list[Tensor] = []
        self._pairs: list[tuple[Tensor, Tensor]] = []
        self._values = 0

    def vectors_of(self, weights: Tensor) -> Vectors | None:
        """None for a layer that is left to autograd."""
        return self._vectors.get(id(weights))

    def add(self, weights: Tensor, dweights: Tensor, vectors: Vectors) -> None:
        self._parameters += weights, *vectors.parameters
        self._pairs += vectors.pairs
        self._values += dweights.numel()
        total = weights.grad
        if total is None:
            weights.grad = self._in_fp32(dweights.contiguous())
        else:
            self._pairs.append((total, dweights.contiguous()))
        if len(self._pairs) > MOST_TENSORS - 3 or self._values >= self._most_values:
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
