"""Where and how ops run: the device, the precision and the kernel path."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor

from darknetpy.native import Kernels
from darknetpy.ops.accumulate import GradientSums
from darknetpy.ops.cudnn import cudnn_settings, watching_engines


@dataclass(frozen=True)
class Backend:
    device: torch.device
    dtype: torch.dtype  # of activations; parameters, statistics and heads are always fp32
    kernels: Kernels | None  # None runs the PyTorch references
    use_cudnn: bool = False  # for dense convolution on a GPU
    cudnn_benchmark: bool = False  # see ops.cudnn
    # For one layer only: from its output's sizes to its place in a route's buffer.
    place: Callable[[tuple[int, ...]], Tensor] | None = None
    # The rest is set only within a training step.
    rounded: Mapping[int, Tensor] | None = None  # weights in `dtype`, by the id of the fp32 ones
    sums: GradientSums | None = None
    keeps_inputs: bool = False  # a convolution's activated input stays until backward

    @property
    def precision(self) -> str:
        return {torch.bfloat16: "bf16", torch.float16: "fp16"}.get(self.dtype, "fp32")

    @property
    def on_gpu(self) -> bool:
        return self.kernels.on_gpu if self.kernels else self.device.type == "cuda"

    @property
    def takes_groups(self) -> bool:
        """Whether one pass can hold several subdivisions, each with its own batch statistics."""
        return self.kernels is None or self.kernels.on_gpu

    def output(self, sizes: tuple[int, ...]) -> Tensor:
        """Where a kernel writes a layer's output. It may be some channels of a wider tensor."""
        assert self.kernels is not None
        return self.place(sizes) if self.place else self.kernels.empty(sizes, self.dtype)

    def rounded_weights(self, weights: Tensor) -> Tensor:
        """The copy in 16 bits that the optimiser keeps, or else the weights themselves."""
        return self.rounded.get(id(weights), weights) if self.rounded else weights

    def references(self) -> "Backend":
        return Backend(self.device, self.dtype, None)

    @contextmanager
    def library_settings(self) -> Iterator[None]:
        """cuDNN's flags are process-wide, so they are set round forward and backward only."""
        if self.device.type != "cuda":
            yield
            return
        benchmark = self.cudnn_benchmark
        with cudnn_settings(benchmark), watching_engines(self.device, benchmark):
            yield
