"""Traffic between the host and the device. On a GPU the host queues it, and does not wait."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from darknetpy.formats.image import Image

ALIGNMENT = 16  # bytes, of each array in a shared copy
# Waits for a step. Gives its figures, and the share of time that the GPU was busy.
Reading = Callable[[], tuple[list[float], float | None]]


class Streams:
    """A CPU's: every call has ended when it returns."""

    lag = 0  # the steps that may be under way while another is launched

    def __init__(self, device: torch.device) -> None:
        self.device = device

    def allocate(self, shape: tuple[int, ...]) -> Image:
        return np.empty(shape, np.uint8)

    def upload(self, arrays: Sequence[NDArray[Any]]) -> list[Tensor]:
        return [torch.from_numpy(array).to(self.device) for array in arrays]

    def begin_step(self) -> None:
        pass

    def end_step(self, figures: Tensor) -> Reading:
        return lambda: (figures.tolist(), None)


class CudaStreams(Streams):
    """Uploads have a stream of their own, so that they run beside the step before."""

    lag = 1

    def __init__(self, device: torch.device) -> None:
        super().__init__(device)
        self._copies = torch.cuda.Stream(device)
        self._sources: deque[tuple[torch.cuda.Event, list[Tensor]]] = deque()
        self._began = self._mark()
        self._ended: torch.cuda.Event | None = None

    def allocate(self, shape: tuple[int, ...]) -> Image:
        """Pinned, so that the loader draws straight into memory that the GPU can fetch."""
        return torch.empty(shape, dtype=torch.uint8, pin_memory=True).numpy()

    def upload(self, arrays: Sequence[NDArray[Any]]) -> list[Tensor]:
        """Bytes, such as images, travel as they are. The rest are small, and share a copy."""
        small = [array for array in arrays if array.dtype != np.uint8]
        sent = [array for array in arrays if array.dtype == np.uint8]
        tensors = iter(self._copy([_packed(small), *sent] if small else sent))
        unpacked = _unpacked(next(tensors), small) if small else iter(())
        return [next(tensors if array.dtype == np.uint8 else unpacked) for array in arrays]

    def _copy(self, arrays: Sequence[NDArray[Any]]) -> list[Tensor]:
        while self._sources and self._sources[0][0].query():
            self._sources.popleft()
        compute = torch.cuda.current_stream(self.device)
        sources = [torch.from_numpy(array).pin_memory() for array in arrays]
        with torch.cuda.stream(self._copies):
            tensors = [source.to(self.device, non_blocking=True) for source in sources]
        copied = self._copies.record_event()
        compute.wait_event(copied)
        # Neither end of a copy may be reused while a stream still needs it.
        self._sources.append((copied, sources))
        for tensor in tensors:
            tensor.record_stream(compute)
        return tensors

    def begin_step(self) -> None:
        self._began = self._mark()

    def end_step(self, figures: Tensor) -> Reading:
        on_host = figures.to("cpu", non_blocking=True)
        began = self._began
        since = self._ended or began
        ended = self._ended = self._mark()

        def read() -> tuple[list[float], float]:
            ended.synchronize()
            return on_host.tolist(), began.elapsed_time(ended) / since.elapsed_time(ended)

        return read

    def _mark(self) -> torch.cuda.Event:
        # A blocking event sleeps where the default spins, which leaves that core to the loader.
        event = torch.cuda.Event(enable_timing=True, blocking=True)
        event.record(torch.cuda.current_stream(self.device))
        return event


def _packed(arrays: Sequence[NDArray[Any]]) -> NDArray[np.uint8]:
    parts = (array.tobytes() + bytes(-array.nbytes % ALIGNMENT) for array in arrays)
    return np.frombuffer(bytearray().join(parts), np.uint8)


def _unpacked(block: Tensor, arrays: Sequence[NDArray[Any]]) -> Iterator[Tensor]:
    start = 0
    for array in arrays:
        dtype = torch.from_numpy(array).dtype
        yield block[start : start + array.nbytes].view(dtype).view(array.shape)
        start += array.nbytes + -array.nbytes % ALIGNMENT


def streams_for(device: torch.device) -> Streams:
    return CudaStreams(device) if device.type == "cuda" else Streams(device)
