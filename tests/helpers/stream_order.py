"""Which work on a simulated GPU is known to come before which, as a vector clock for each stream.

Two streams may use the same memory only if the later has waited for the earlier. That includes
memory that was freed: torch's allocator hands a block to the next tensor of the stream that first
asked for it, and waits only for the streams that `record_stream` has named.
"""

import weakref
from collections import Counter
from dataclasses import dataclass, field


class RaceError(AssertionError):
    pass


class Timeline:
    """One stream's queue. `clock` has how many items of each queue are certain to have ended."""

    def __init__(self):
        self.clock = Counter()
        self.freed = Counter()  # the uses of its freed blocks that the allocator will not wait for

    def follow(self, clock):
        self.clock |= clock


@dataclass
class _Block:
    home: Timeline
    bytes: int
    uses: Counter = field(default_factory=Counter)  # each stream's last
    recorded: set = field(default_factory=set)


class StreamOrder:
    def __init__(self):
        self.host = Counter()  # what the host has seen end, and so comes before all that it queues
        self.peak_bytes = 0
        self._bytes = 0
        self._blocks = {}

    def allocate(self, tensor, stream):
        """Does nothing for a tensor whose memory is known already."""
        storage = tensor.untyped_storage()
        if id(storage) in self._blocks:
            return
        if stream.freed - (stream.clock | self.host):
            raise RaceError("freed memory is reused while another stream has it: no record_stream")
        self._blocks[id(storage)] = _Block(stream, storage.nbytes())
        self._bytes += storage.nbytes()
        self.peak_bytes = max(self.peak_bytes, self._bytes)
        weakref.finalize(storage, self._free, id(storage))

    def use(self, tensors, stream, what):
        stream.follow(self.host)
        stream.clock[stream] += 1
        for block in filter(None, map(self._block_of, tensors)):
            if block.uses - stream.clock:
                raise RaceError(f"{what} uses memory that another stream may still have: no wait")
            block.uses[stream] = stream.clock[stream]

    def record_stream(self, tensor, stream):
        self._block_of(tensor).recorded.add(stream)

    def _block_of(self, tensor):
        return self._blocks.get(id(tensor.untyped_storage()))

    def _free(self, key):
        block = self._blocks.pop(key)
        self._bytes -= block.bytes
        awaited = Counter()
        for stream in block.recorded:
            awaited |= stream.clock
        block.home.freed |= {key: tick for key, tick in block.uses.items() if tick > awaited[key]}
