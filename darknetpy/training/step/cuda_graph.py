"""A batch's forward and backward passes as one CUDA graph, which the host launches in one call."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

Work = Callable[[Sequence[Tensor]], Tensor]


@dataclass(frozen=True)
class _Recording:
    graph: torch.cuda.CUDAGraph
    inputs: list[Tensor]
    result: Tensor


class CudaGraphRunner:
    """Keeps one graph, since each holds a whole step's memory."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._stream = torch.cuda.Stream(device)
        self._key: Hashable = None
        self._recording: _Recording | None = None

    def forget(self) -> None:
        self._key = self._recording = None

    def run(self, key: Hashable, work: Work, inputs: Sequence[Tensor]) -> Tensor:
        """A graph freezes every number and address. So all that varies must be in `inputs`, or in
        tensors that stay in place, or else in `key`. A new key's first call is an ordinary one."""
        key = key, *(tensor.shape for tensor in inputs)
        if key != self._key:
            self._key = key
            self._recording = None
            return self._warm_up(work, inputs)
        if self._recording is None:
            graph = torch.cuda.CUDAGraph()
            fixed = [torch.empty_like(x) for x in inputs]
            # NCCL's watchdog thread may call CUDA meanwhile.
            with torch.cuda.graph(graph, stream=self._stream, capture_error_mode="thread_local"):
                result = work(fixed)
            self._recording = _Recording(graph, fixed, result)
        for place, tensor in zip(self._recording.inputs, inputs, strict=True):
            place.copy_(tensor)
        self._recording.graph.replay()
        return self._recording.result

    def _warm_up(self, work: Work, inputs: Sequence[Tensor]) -> Tensor:
        """On the stream that will record: cuDNN and our kernels set up for each stream once."""
        main = torch.cuda.current_stream(self._device)
        self._stream.wait_stream(main)
        try:
            with torch.cuda.stream(self._stream):
                return work(inputs)
        finally:
            main.wait_stream(self._stream)
