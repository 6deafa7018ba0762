"""Parameters moved into one buffer, beside their gradients and moments, for one launch."""

from collections.abc import Sequence
from itertools import accumulate, groupby

import torch
from torch import Tensor, nn

ALIGNMENT = 16  # floats; libraries want each tensor on a cache line


class FlatBuffer:
    rounded: Tensor | None = None  # the values that decay, in the 16 bits that convolutions take

    def __init__(
        self,
        decayed: Sequence[nn.Parameter],
        others: Sequence[nn.Parameter],
        moments: Sequence[str],
    ) -> None:
        self.parts = [*decayed, *others]
        rooms = [-(-part.numel() // ALIGNMENT) * ALIGNMENT for part in self.parts]
        self._starts = [0, *accumulate(rooms)]
        self.decayed = self._starts[len(decayed)]  # how many floats, from the first
        self.values = self.parts[0].new_zeros(self._starts[-1])
        self.moments = {name: torch.zeros_like(self.values) for name in moments}
        self._gradients = torch.zeros_like(self.values)
        views = zip(self.parts, self.split(self.values), self.split(self._gradients), strict=True)
        for part, values, gradients in views:
            part.data = values.copy_(part.data)
            part.grad = gradients

    def split(self, buffer: Tensor) -> list[Tensor]:
        """Each parameter's place in the values, the gradients or a moment."""
        places = zip(self.parts, self._starts, strict=False)
        return [buffer[start : start + part.numel()].view_as(part) for part, start in places]

    def stacks(self, buffer: Tensor) -> list[Tensor]:
        """Each run of weights of one shape, as a view of layers x filters x the rest."""
        stacks = []
        for shape, run in groupby(self.split(buffer), key=lambda part: part.shape):
            first, *others = run
            room = -(-first.numel() // ALIGNMENT) * ALIGNMENT
            length = first.numel() // shape[0]
            stacks.append(first.as_strided((1 + len(others), shape[0], length), (room, length, 1)))
        return stacks

    def keep_rounded(self, dtype: torch.dtype) -> dict[int, Tensor]:
        """Returns the rounded copy of each parameter that decays, by the parameter's id."""
        self.rounded = self.values[: self.decayed].to(dtype)
        return {
            id(part): self.rounded[start : start + part.numel()].view(part.shape)
            for part, start in zip(self.parts, self._starts, strict=False)
            if start < self.decayed
        }

    def round_again(self) -> None:
        """After anything but the optimiser's kernel has changed the values."""
        if self.rounded is not None:
            self.rounded.copy_(self.values[: self.decayed])

    def gradients(self) -> Tensor:
        return self._gradients

    def discard_gradients(self) -> None:
        self._gradients.zero_()

    def release_gradients(self) -> None:
        """Follows a step, which has cleared them."""


class LoneBuffer(FlatBuffer):
    """Weights that stay where they are, and have a gradient only from backward to the step."""

    def __init__(self, weights: nn.Parameter, moments: Sequence[str]) -> None:
        self.parts = [weights]
        self._starts = [0]
        self.decayed = weights.numel()
        self.values = weights.detach().view(-1)
        self.moments = {name: torch.zeros_like(self.values) for name in moments}

    def gradients(self) -> Tensor:
        weights = self.parts[0]
        made = weights.grad
        weights.grad = torch.zeros_like(weights) if made is None else made.contiguous()
        return weights.grad.view(-1)

    def discard_gradients(self) -> None:
        self.parts[0].grad = None

    release_gradients = discard_gradients
