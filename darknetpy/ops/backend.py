"""Where and how ops run: the device, the precision and the kernel path."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor

from darknetpy.native import Kernels


@dataclass(frozen=True)
class Backend:
    device: torch.device
    dtype: torch.dtype  # of activations; parameters, statistics and heads are always fp32
    kernels: Kernels | None  # None runs the PyTorch references
    use_cudnn: bool = False  # for dense convolution on a GPU
    # For one layer only: from its output's sizes to its place in a route's buffer.
    place: Callable[[tuple[int, ...]], Tensor] | None = None

    @property
    def precision(self) -> str:
        return {torch.bfloat16: "bf16", torch.float16: "fp16"}.get(self.dtype, "fp32")

    @property
    def takes_groups(self) -> bool:
        """Whether one pass can hold several subdivisions, each with its own batch statistics."""
        return self.kernels is None or self.kernels.on_gpu

    def output(self, sizes: tuple[int, ...]) -> Tensor:
        """Where a kernel writes a layer's output. It may be some channels of a wider tensor."""
        assert self.kernels is not None
        return self.place(sizes) if self.place else self.kernels.empty(sizes, self.dtype)

    def references(self) -> "Backend":
        return Backend(self.device, self.dtype, None)

    @contextmanager
    def library_settings(self) -> Iterator[None]:
        """cuDNN's flags are process-wide, so they are set round forward and backward only."""
        if self.device.type != "cuda":
            yield
            return
        cudnn, conv = torch.backends.cudnn, torch.backends.cudnn.conv  # type: ignore[attr-defined]
        before = conv.fp32_precision, cudnn.deterministic, cudnn.benchmark
        conv.fp32_precision, cudnn.deterministic, cudnn.benchmark = "ieee", True, False
        try:
            yield
        finally:
            conv.fp32_precision, cudnn.deterministic, cudnn.benchmark = before
