"""Which rank trains which images of a batch, and how many micro-batches go into one launch."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise
from math import ceil
from typing import NamedTuple

from darknetpy.graph.net import Net


class MicroBatch(NamedTuple):
    """Images that share batch-norm statistics: a subdivision, or a piece of one."""

    number: int  # within the whole batch
    start: int
    stop: int

    @property
    def images(self) -> int:
        return self.stop - self.start


Launch = list[MicroBatch]  # consecutive, and of one size


def _cut(start: int, stop: int, count: int) -> Iterator[tuple[int, int]]:
    """Consecutive slices that cover the range, as evenly as they can."""
    return pairwise(start + (stop - start) * i // count for i in range(count + 1))


@dataclass(frozen=True)
class BatchSplit:
    """The same on every rank."""

    batch: int
    subdivisions: int  # at least one for each rank
    ranks: int
    images: int  # the most in a micro-batch; a larger subdivision is split
    at_once: int = 1  # the most micro-batches in a launch
    pixels: int = 0  # the most in a launch of several, so that small sizes run more at once

    @staticmethod
    def whole(net: Net, ranks: int = 1) -> "BatchSplit":
        """With each subdivision as one micro-batch."""
        count = max(net.subdivisions, ranks)
        return BatchSplit(net.batch, count, ranks, images=ceil(net.batch / count))

    @cached_property
    def shares(self) -> list[list[MicroBatch]]:
        """Each rank's micro-batches. Splitting never moves an image to another rank."""
        subdivisions = list(_cut(0, self.batch, self.subdivisions))
        shares = []
        number = 0
        for first, last in _cut(0, self.subdivisions, self.ranks):
            pieces = [
                piece
                for start, stop in subdivisions[first:last]
                for piece in _cut(start, stop, ceil((stop - start) / self.images))
            ]
            shares.append([MicroBatch(number + i, *piece) for i, piece in enumerate(pieces)])
            number += len(pieces)
        return shares

    @cached_property
    def micro_batches(self) -> list[MicroBatch]:
        return [micro_batch for share in self.shares for micro_batch in share]

    def slots(self, rank: int) -> range:
        return range(self.shares[rank][0].start, self.shares[rank][-1].stop)

    def launches(self, rank: int, area: int) -> list[Launch]:
        """For images of `area` pixels."""
        launches = []
        for images, group in groupby(self.shares[rank], lambda micro_batch: micro_batch.images):
            equals = list(group)
            most = max(min(self.at_once, self.pixels // (images * area)), 1)
            launches += [equals[a:b] for a, b in _cut(0, len(equals), ceil(len(equals) / most))]
        return launches

    def largest_launch(self, area: int) -> tuple[int, int]:
        """The most micro-batches, and the most images, that any rank runs at once."""
        every = [launch for rank in range(self.ranks) for launch in self.launches(rank, area)]
        return max(map(len, every)), max(len(launch) * launch[0].images for launch in every)
