"""The one door to torch.distributed. In a process that runs alone, every call is a no-op.

Every rank must make the same calls in the same order. Python values travel over gloo, so that
agreeing on one never waits for a GPU. Tensors on a GPU travel over NCCL.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

from darknetpy.errors import DarknetError, DeviceError, TrainingError

Value = TypeVar("Value")

# A rank may wait long for another, which reads a dataset or a slow disk. It is the heartbeat that
# tells a dead rank from a slow one.
PATIENCE = timedelta(days=1)
HEARTBEAT_SECONDS = 0.5
SILENCE = timedelta(seconds=60)  # from a machine that vanished without closing its connections
FIRST_SUM_SECONDS = 120  # for NCCL to connect the GPUs, once every rank is ready
GRACE_SECONDS = 5  # to notice a lost rank and finish a backup, before the process is ended
LOST = "another rank has died or lost its connection. Add -resume to go on from the last backup."


class _Heartbeat(threading.Thread):
    """Tells each rank of another's end, even while it computes or waits for its GPU."""

    def __init__(self, abandon: Callable[[str], None]) -> None:
        super().__init__(name="heartbeat", daemon=True)
        self.group = dist.new_group(backend="gloo", timeout=SILENCE)
        self.cause: str | None = None  # why the run has to end
        self._abandon, self._ended = abandon, threading.Event()
        self._ending: str | None = None  # this rank's error, or "" for none

    def run(self) -> None:
        endings: list[Any] = [None] * dist.get_world_size()
        try:
            while None in endings and not any(endings):
                self._ended.wait(HEARTBEAT_SECONDS)
                dist.all_gather_object(endings, self._ending, self.group)
            self.cause = next(filter(None, endings), None)
        except RuntimeError:
            self.cause = LOST
        if self.cause and not self._ended.wait(GRACE_SECONDS):
            self._abandon(self.cause)

    def end(self, error: str) -> None:
        """Returns when every rank has ended, or has heard of an error."""
        self._ending = error
        self._ended.set()
        self.join()


@dataclass
class _Ranks:
    rank: int = 0
    size: int = 1
    local_size: int = 1
    heartbeat: _Heartbeat | None = None
    gpus: Any = None  # the NCCL group, once a tensor has needed it


_ranks = _Ranks()


def rank() -> int:
    return _ranks.rank


def size() -> int:
    return _ranks.size


def local_size() -> int:
    """The ranks that share this machine's cores and memory."""
    return _ranks.local_size


def is_leader() -> bool:
    return rank() == 0


@contextmanager
def joined(
    own: int, count: int, local: int, meeting_place: str | None, abandon: Callable[[str], None]
) -> Iterator[None]:
    """As rank `own` of `count`, with `local` on this machine. Without a place, at torchrun's.

    `abandon` is given the cause, on another thread, if this rank goes on after another has failed.
    """
    global _ranks
    try:
        dist.init_process_group("gloo", meeting_place or "env://", PATIENCE, count, own)
        heartbeat = _Heartbeat(abandon)
    except (RuntimeError, ValueError) as error:
        raise DeviceError(
            f"rank {own} of {count} cannot join the others: {str(error).splitlines()[0]}. Start "
            "every rank with torchrun. On a machine with several networks, name the right one in "
            "GLOO_SOCKET_IFNAME. To train in one process, unset WORLD_SIZE."
        ) from error
    _ranks, ending = _Ranks(own, count, local, heartbeat), ""
    heartbeat.start()
    try:
        yield
    except BaseException as error:
        ending = f"rank {own}: {error if isinstance(error, DarknetError) else repr(error)}"
        raise
    finally:
        heartbeat.end(ending)
        if heartbeat.cause and _ranks.gpus is not None:
            _ranks.gpus.abort()  # or its kernels would wait for the lost rank for ever
        _ranks = _Ranks()
        with suppress(RuntimeError):
            dist.destroy_process_group()
    if heartbeat.cause:
        raise TrainingError(heartbeat.cause)


@contextmanager
def _talking() -> Iterator[None]:
    """Where a call fails because a rank is gone, the error says so."""
    try:
        yield
    except RuntimeError as error:
        assert _ranks.heartbeat is not None
        for _ in range(20):
            if _ranks.heartbeat.cause:
                raise TrainingError(_ranks.heartbeat.cause) from error
            _ranks.heartbeat.join(HEARTBEAT_SECONDS / 4)
        raise TrainingError(f"the ranks cannot reach each other: {error}") from error


def agree(value: int) -> int:
    """The largest that any rank has."""
    if size() == 1:
        return value
    values = torch.tensor([value], dtype=torch.int64)
    with _talking():
        dist.all_reduce(values, dist.ReduceOp.MAX)
    return int(values)


def broadcast(value: Value) -> Value:
    """Rank 0's."""
    values = [value]
    if size() > 1:
        with _talking():
            dist.broadcast_object_list(values, 0)
    return values[0]


def gather(value: Value) -> list[Value]:
    """Each rank's, in order, on every rank."""
    values = [value] * size()
    if size() > 1:
        with _talking():
            dist.all_gather_object(values, value)
    return values


def _group_for(tensor: Tensor) -> Any:
    if tensor.is_cuda and _ranks.gpus is None:
        _ranks.gpus = dist.new_group(backend="nccl", timeout=PATIENCE)
        _prove(_ranks.gpus, tensor.device)
    return _ranks.gpus if tensor.is_cuda else None


def _prove(group: Any, device: torch.device) -> None:
    """A first sum, with a deadline. Where GPUs cannot reach each other's memory though the driver
    says that they can, NCCL waits in silence, and may do so inside the call that starts the sum."""
    outcome: SimpleQueue[str | None] = SimpleQueue()

    def add_ones() -> None:
        try:
            ones = torch.ones(1, device=device)
            dist.all_reduce(ones, group=group)
            outcome.put(None if ones.item() == size() else "came out wrong")
        except RuntimeError as error:
            outcome.put(f"failed ({str(error).splitlines()[0]})")

    agree(0)  # so that a slow rank does not use up the others' time
    threading.Thread(target=add_ones, name="first sum", daemon=True).start()
    try:
        fault = outcome.get(timeout=FIRST_SUM_SECONDS)
    except Empty:
        fault = f"did not end within {FIRST_SUM_SECONDS} seconds"
    if fault:
        raise DeviceError(
            f"the GPUs cannot reach each other: NCCL's first sum {fault}. Run again with "
            "NCCL_P2P_DISABLE=1, which sends through the computer's memory. Across machines, name "
            "the network in NCCL_SOCKET_IFNAME. NCCL_DEBUG=INFO shows what NCCL tries."
        )


def copy_from_leader(tensor: Tensor) -> None:
    if size() > 1:
        with _talking():
            dist.broadcast(tensor, 0, _group_for(tensor))


def start_sum(tensor: Tensor) -> Callable[[], None]:
    """Sums over the ranks in place, in the background. Call the result before reading the tensor:
    on a GPU that makes the stream wait, and not the host."""
    if size() == 1:
        return lambda: None
    with _talking():
        work = dist.all_reduce(tensor, group=_group_for(tensor), async_op=True)

    def finish() -> None:
        with _talking():
            work.wait()

    return finish
