"""Which rank trains which images of a batch, and how many subdivisions go into one launch."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise
from typing import NamedTuple

from darknetpy.graph.net import Net


class Part(NamedTuple):
    """Images that share batch-norm statistics: a subdivision, or a piece of one."""

    number: int  # within the whole batch
    start: int
    stop: int

    @property
    def images(self) -> int:
        return self.stop - self.start


Launch = list[Part]  # consecutive, and of one size


def _cut(start: int, stop: int, count: int) -> Iterator[tuple[int, int]]:
    """Consecutive slices that cover the range, as evenly as they can."""
    return pairwise(start + (stop - start) * i // count for i in range(count + 1))


def counted_batch(net: Net) -> int:
    """The images per iteration in a .weights file's `seen`: Darknet drops the remainder."""
    return net.batch // net.subdivisions * net.subdivisions


@dataclass(frozen=True)
class Plan:
    """The same on every rank."""

    batch: int
    subdivisions: int  # at least one for each rank
    ranks: int
    images: int  # the most in a part; a larger subdivision is split
    at_once: int = 1  # the most parts in a launch
    pixels: int = 0  # the most in a launch of several parts, so that small sizes run more at once

    @staticmethod
    def whole(net: Net, ranks: int = 1) -> "Plan":
        count = max(net.subdivisions, ranks)
        return Plan(net.batch, count, ranks, images=-(-net.batch // count))

    @cached_property
    def shares(self) -> list[list[Part]]:
        """Each rank's parts. Splitting never moves an image to another rank."""
        slices, shares, number = list(_cut(0, self.batch, self.subdivisions)), [], 0
        for first, last in _cut(0, self.subdivisions, self.ranks):
            pieces = [
                piece
                for start, stop in slices[first:last]
                for piece in _cut(start, stop, -(-(stop - start) // self.images))
            ]
            shares.append([Part(number + i, *piece) for i, piece in enumerate(pieces)])
            number += len(pieces)
        return shares

    @cached_property
    def parts(self) -> list[Part]:
        return [part for share in self.shares for part in share]

    def slots(self, rank: int) -> range:
        return range(self.shares[rank][0].start, self.shares[rank][-1].stop)

    def launches(self, rank: int, area: int) -> list[Launch]:
        """For images of `area` pixels."""
        launches = []
        for images, equals in groupby(self.shares[rank], lambda part: part.images):
            parts, most = list(equals), max(min(self.at_once, self.pixels // (images * area)), 1)
            launches += [parts[a:b] for a, b in _cut(0, len(parts), -(-len(parts) // most))]
        return launches

    def largest_launch(self, area: int) -> tuple[int, int]:
        """The most parts, and the most images, that any rank runs at once."""
        every = [launch for rank in range(self.ranks) for launch in self.launches(rank, area)]
        return max(map(len, every)), max(len(launch) * launch[0].images for launch in every)
