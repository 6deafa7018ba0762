"""The all-reduce of the ranks' gradients, in buckets that set off while backward is running."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import torch
from torch import Tensor

from darknetpy.training import distributed
from darknetpy.training.optim.flat_buffers import FlatBuffer
from darknetpy.training.optim.optimiser import Optimiser

BUCKET = 1 << 21  # floats; large enough that a message's latency is nothing beside its transfer


@dataclass
class _Bucket:
    """Parameters whose gradients lie side by side."""

    buffer: FlatBuffer
    start: int
    stop: int
    parameters: list[Tensor]
    waiting: int = 0  # for this many gradients

    def send(self) -> Callable[[], None]:
        return distributed.start_sum(self.buffer.gradients()[self.start : self.stop])


def warm_up(device: torch.device) -> None:
    """NCCL takes memory for each way of summing when a message's size first calls for it."""
    if distributed.size() > 1 and device.type == "cuda":
        for floats in 1, BUCKET >> 6, BUCKET:
            distributed.start_sum(torch.zeros(floats, device=device))()
        torch.cuda.synchronize(device)


def _buckets(optimiser: Optimiser) -> list[_Bucket]:
    """In the order in which backward completes them, which is from the last layer to the first."""
    order = {id(part): number for number, part in enumerate(optimiser.network.parameters())}
    buckets = list[_Bucket]()
    for _, buffer in optimiser.buffers:
        for part, place in zip(buffer.parts, buffer.split(buffer.values), strict=True):
            start = int(place.storage_offset() - buffer.values.storage_offset())
            follows = start and order[id(part)] > order[id(buckets[-1].parameters[-1])]
            if not follows or start - buckets[-1].start >= BUCKET:
                buckets.append(_Bucket(buffer, start, start, []))
            buckets[-1].parameters.append(part)
            buckets[-1].stop = start + part.numel()
    return sorted(buckets, key=lambda bucket: -order[id(bucket.parameters[0])])


class GradientAllReduce:
    """Every rank sends every bucket once in each attempt at a step, in the same order, even after
    it ran out of memory. So the ranks' messages always pair up."""

    def __init__(self, optimiser: Optimiser) -> None:
        self._buckets = _buckets(optimiser) if distributed.size() > 1 else []
        self._bucket_of = {id(x): bucket for bucket in self._buckets for x in bucket.parameters}
        self._sums: list[Callable[[], None]] = []
        self._is_last = False

    def watch(self, parameters: Iterable[Tensor]) -> None:
        """For those whose gradients autograd adds up. Call `arrived` for the others."""
        if self._buckets:
            for part in parameters:
                part.register_post_accumulate_grad_hook(self.arrived)

    def overlap(self) -> None:
        """The coming backward pass is the batch's last, so its gradients are final."""
        self._is_last = True
        for bucket in self._buckets:
            bucket.waiting = len(bucket.parameters)

    def finish(self) -> None:
        for bucket in self._buckets[len(self._sums) :]:
            self._sums.append(bucket.send())
        for finish in self._sums:
            finish()
        self._sums = []
        self._is_last = False

    def arrived(self, part: Tensor) -> None:
        if not self._is_last:
            return
        self._bucket_of[id(part)].waiting -= 1
        for bucket in self._buckets[len(self._sums) :]:
            if bucket.waiting:
                break
            self._sums.append(bucket.send())
