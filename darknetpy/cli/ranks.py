"""Training as several processes: starting them for -gpus 0,1, or being one of torchrun's.

With -gpus the user's own process is rank 0, so signals, pipes and the exit status work as for one.
"""

import os
import subprocess
import sys
import tempfile
import threading
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from typing import NamedTuple, NoReturn

from darknetpy import progress
from darknetpy.errors import UsageError
from darknetpy.system import machine

MEETING_PLACE = "DARKNETPY_MEETING_PLACE"  # set for the ranks that -gpus starts


class Seat(NamedTuple):
    """This process's place among the ranks. The fields are torchrun's variables."""

    rank: int = 0
    world_size: int = 1
    local_rank: int = 0
    local_world_size: int = 1

    @staticmethod
    def given() -> "Seat":
        """Clusters set RANK and WORLD_SIZE for a whole job, but only a launcher sets all four."""
        texts = [os.environ.get(name.upper(), "") for name in Seat._fields]
        return Seat(*map(int, texts)) if all(map(str.isdecimal, texts)) else Seat()

    def variables(self) -> dict[str, str]:
        return {name.upper(): str(value) for name, value in self._asdict().items()}


@contextmanager
def hushed(seat: Seat) -> Iterator[None]:
    """Rank 0 alone prints."""
    if seat.rank == 0:
        yield
        return
    with open(os.devnull, "w") as nowhere, redirect_stdout(nowhere), redirect_stderr(nowhere):
        yield


def show_error(seat: Seat, message: str) -> None:
    """Once on each machine: all ranks end with the same error, and rank 0 may be gone."""
    if seat.local_rank == 0:
        progress.error(message)


@contextmanager
def joined(seat: Seat, values: Namespace) -> Iterator[None]:
    """Narrows `values` to this rank's GPU and share of the cores."""
    if seat.world_size == 1 and len(values.gpus or ()) < 2:
        yield
        return
    with ExitStack() as stack:
        place = os.environ.get(MEETING_PLACE)
        if seat.world_size == 1:
            seat = Seat(0, len(values.gpus), 0, len(values.gpus))
            place = stack.enter_context(_other_ranks(seat, values))
        elif place:
            threading.Thread(target=_end_with_launcher, daemon=True).start()
        _take_share(seat, values)

        from darknetpy.training import distributed

        with distributed.joined(
            seat.rank, seat.world_size, seat.local_world_size, place, lambda x: _abandon(seat, x)
        ):
            yield


def _take_share(seat: Seat, values: Namespace) -> None:
    import torch

    count, hidden = seat.local_world_size, os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    has_gpus = not hidden and (torch.cuda.is_available() or machine.has_nvidia_card())
    if values.nogpu or values.i == -1 or not has_gpus:
        if values.gpus:
            reason = "the CPU was asked for" if has_gpus else "there is no GPU here"
            progress.notice(f"-gpus: {reason}, so {count} ranks share the CPU.")
        values.nogpu, values.gpus = True, None
    else:
        gpus = values.gpus or range(values.i or 0, (values.i or 0) + count)
        if len(gpus) != count:
            raise UsageError(
                f"-gpus names {len(gpus)}, but this machine runs {count} ranks. Leave -gpus out, "
                f"or give torchrun --nproc-per-node {len(gpus)}."
            )
        values.gpus = [gpus[seat.local_rank]]
    if count > 1:
        cores = machine.physical_cores() if values.nogpu else machine.cores()
        values.threads = max((values.threads or cores) // count, 1)


@contextmanager
def _other_ranks(seat: Seat, values: Namespace) -> Iterator[str]:
    """They meet through a file and talk over loopback, so no port is open to the network."""
    if len(set(values.gpus)) < len(values.gpus):
        raise UsageError("-gpus names a GPU twice. Name each once, as in -gpus 0,1.")
    if sys.platform != "linux":
        raise UsageError("several GPUs need NCCL, which only Linux has. Name one, or use WSL2.")
    for name in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"):
        os.environ.setdefault(name, "lo")
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="darknetpy-"))
        place, is_over = f"file://{folder}/ranks", threading.Event()
        shared = os.environ | {MEETING_PLACE: place, "PYTHONPATH": os.pathsep.join(sys.path)}
        for rank in range(1, seat.world_size):
            child = subprocess.Popen(
                [sys.executable, "-P", "-m", "darknetpy", *values.arguments],
                stdin=subprocess.PIPE,
                env=shared | seat._replace(rank=rank, local_rank=rank).variables(),
            )
            stack.callback(_reap, child)
            threading.Thread(target=_watch, args=(child, rank, is_over), daemon=True).start()
        stack.callback(is_over.set)
        yield place


def _reap(child: "subprocess.Popen[bytes]") -> None:
    with child:
        try:
            child.wait(5)
        except subprocess.TimeoutExpired:
            child.kill()


def _watch(child: "subprocess.Popen[bytes]", rank: int, is_over: threading.Event) -> None:
    """For a rank that dies before all have met, when there is no heartbeat yet."""
    if (status := child.wait()) and not is_over.wait(10):
        _abandon(Seat(), f"rank {rank} ended with status {status}.")


def _end_with_launcher() -> NoReturn:
    os.read(sys.stdin.fileno(), 1)  # returns when the launcher's end of the pipe closes
    os._exit(1)


def _abandon(seat: Seat, cause: str) -> NoReturn:
    """Backups are replaced in one step, so the last one stays whole."""
    try:
        with redirect_stderr(sys.__stderr__):
            show_error(seat, cause)
    finally:
        os._exit(1)
