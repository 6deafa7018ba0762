"""Summing the ranks' gradients, in buckets that set off while backward is still running."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from darknetpy import distributed

BUCKET = 1 << 21  # floats; large enough that a message's latency is nothing beside its transfer


@dataclass
class _Bucket:
    """Parameters whose gradients lie side by side, or one whose gradient is a tensor of its own."""

    parameters: list[Tensor]
    waiting: int = 0  # for this many gradients

    def gradients(self) -> Tensor:
        first, last = self.parameters[0], self.parameters[-1]
        if first.grad is None:
            first.grad = torch.zeros_like(first)
        assert last.grad is not None
        length = last.grad.storage_offset() + last.numel() - first.grad.storage_offset()
        return first.grad.as_strided((int(length),), (1,))


def _buckets(parameters: list[Tensor]) -> list[_Bucket]:
    """In the order in which backward completes them. `parameters` are in the layers' order."""
    order = {id(part): number for number, part in enumerate(parameters)}
    places = {part.grad.storage_offset(): part for part in parameters if part.grad is not None}
    runs, floats = list[list[Tensor]](), BUCKET
    for _, part in sorted(places.items()):
        if floats >= BUCKET or order[id(part)] < order[id(runs[-1][-1])]:
            runs.append([])
            floats = 0
        runs[-1].append(part)
        floats += part.numel()
    runs += [[part] for part in parameters if part.grad is None]
    return [_Bucket(run) for run in sorted(runs, key=lambda run: -order[id(run[0])])]


class Exchange:
    """Every rank sends every bucket once in each attempt at a step, in the same order, even after
    it ran out of memory. So the ranks' messages always pair up."""

    def __init__(self, network: torch.nn.Module) -> None:
        """After the optimiser has moved the gradients into its buffer."""
        trained: list[Tensor] = [part for part in network.parameters() if part.requires_grad]
        self._buckets = _buckets(trained) if distributed.size() > 1 else []
        self._bucket_of = {id(x): bucket for bucket in self._buckets for x in bucket.parameters}
        self._sums: list[Callable[[], None]] = []
        self._is_last = False
        for bucket in self._buckets:
            for part in bucket.parameters:
                part.register_post_accumulate_grad_hook(self._arrived)

    def overlap(self) -> None:
        """The coming backward pass is the batch's last, so its gradients are final."""
        self._is_last = True
        for bucket in self._buckets:
            bucket.waiting = len(bucket.parameters)

    def finish(self) -> None:
        for bucket in self._buckets[len(self._sums) :]:
            self._sums.append(distributed.start_sum(bucket.gradients()))
        for finish in self._sums:
            finish()
        self._sums, self._is_last = [], False

    def _arrived(self, part: Tensor) -> None:
        if not self._is_last:
            return
        self._bucket_of[id(part)].waiting -= 1
        for bucket in self._buckets[len(self._sums) :]:
            if bucket.waiting:
                break
            self._sums.append(distributed.start_sum(bucket.gradients()))
