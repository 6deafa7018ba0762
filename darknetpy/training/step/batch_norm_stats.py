"""Batch norm's rolling (running) statistics: their momentum, undoing a step, joining the ranks'."""

import math
from itertools import accumulate

import torch
from torch import Tensor

from darknetpy.graph.net import Schedule
from darknetpy.model.layers import rolling_momentum
from darknetpy.model.network import Network
from darknetpy.training import distributed
from darknetpy.training.step.micro_batches import BatchSplit

FASTEST = 0.1  # momentum


def rolling_momenta(split: BatchSplit, schedule: Schedule, iteration: int) -> list[float]:
    """How far the statistics move at each micro-batch of an iteration."""
    if schedule.only_measures(iteration):  # they become the plain mean of those micro-batches'
        before = (iteration - 1 - schedule.last_update) * len(split.micro_batches)
        return [1 / (before + x.number + 1) for x in split.micro_batches]
    before = (iteration - 1) * len(split.micro_batches)
    return [rolling_momentum(1, before + x.number, FASTEST) for x in split.micro_batches]


class RollingStatistics:
    """Moves the statistics into one tensor, so that one copy can undo a step."""

    def __init__(self, network: Network, device: torch.device) -> None:
        pairs = ((layer.rolling_mean, layer.rolling_variance) for layer in network.convolutions)
        parts = [part for pair in pairs for part in pair if part is not None]
        self.values = torch.cat([*parts, torch.zeros(0, device=device)])
        for part, end in zip(parts, accumulate(map(len, parts)), strict=True):
            part.data = self.values[end - len(part) : end]
        self._before = self.values.clone()

    def remember(self) -> None:
        self._before.copy_(self.values)

    def undo(self) -> None:
        self.values.copy_(self._before)

    def undo_unless(self, is_good: Tensor) -> None:
        torch.where(is_good, self.values, self._before, out=self.values)

    def join_ranks(self, split: BatchSplit, momenta: list[float], cost: Tensor) -> Tensor:
        """Gives every rank the statistics of one process that ran all micro-batches in turn. The
        cost rides along, and its sum is returned.

        The update is linear, so one process's change is the sum of each rank's change, faded by
        the micro-batches that come after that rank's.
        """
        if split.ranks == 1:
            return cost
        own = split.shares[distributed.rank()]
        later = momenta[own[-1].number + 1 :]
        fade = math.prod(1 - momentum for momentum in later)
        message = torch.cat([(self.values - self._before) * fade, cost.view(1)])
        distributed.start_sum(message)()
        torch.add(self._before, message[:-1], out=self.values)
        return message[-1]
