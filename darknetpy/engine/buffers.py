"""Where each layer's output lies in the one block of memory that a net runs in. No torch."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from darknetpy.graph.layers import Shape

LINE = 16  # floats in a cache line


@dataclass(eq=False)
class Buffer:
    """An NHWC tensor. One that a route joins to others becomes some channels of the route's."""

    shape: Shape
    inside: "Channels | None" = None
    is_dense: bool = False

    @property
    def stride(self) -> int:
        """Pixels start on cache lines where that wastes little."""
        channels = self.shape.channels
        padded = _whole_lines(channels)
        return channels if self.is_dense or padded > channels * 9 / 8 else padded

    @property
    def floats(self) -> int:
        return _whole_lines(self.shape.height * self.shape.width * self.stride)


class Channels(NamedTuple):
    """Some consecutive channels of a buffer."""

    buffer: Buffer
    first: int
    width: int

    @classmethod
    def fresh(cls, shape: Shape) -> "Channels":
        return cls(Buffer(shape), 0, shape.channels)

    @property
    def shape(self) -> Shape:
        return self.buffer.shape._replace(channels=self.width)

    def part(self, first: int, width: int) -> "Channels":
        return Channels(self.buffer, self.first + first, width)

    def resolved(self) -> "Channels":
        """As channels of a buffer that has memory of its own."""
        outer = self.buffer.inside
        return self if outer is None else outer.resolved().part(self.first, self.width)


def allocate(uses: Iterable[Iterable[Channels]]) -> dict[Buffer, int]:
    """Each buffer's offset in floats, given what each step touches.

    Buffers share memory unless both are in use at once. The largest are placed first, each as low
    as it fits, which keeps the block small and so in the cache.
    """
    first_use: dict[Buffer, int] = {}
    last_use: dict[Buffer, int] = {}
    for step, touched in enumerate(uses):
        for channels in touched:
            buffer = channels.resolved().buffer
            first_use.setdefault(buffer, step)
            last_use[buffer] = step

    offsets: dict[Buffer, int] = {}
    for buffer in sorted(first_use, key=lambda each: -each.floats):
        rivals = [
            other
            for other in offsets
            if first_use[other] <= last_use[buffer] and first_use[buffer] <= last_use[other]
        ]
        offset = 0
        for rival in sorted(rivals, key=offsets.__getitem__):
            if offset + buffer.floats <= offsets[rival]:
                break
            offset = max(offset, offsets[rival] + rival.floats)
        offsets[buffer] = offset
    return offsets


def _whole_lines(floats: int) -> int:
    return -(-floats // LINE) * LINE
