"""Dense convolution through oneDNN and cuDNN, and the rule for when to use them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from darknetpy import native
from darknetpy.ops.backend import Backend
from darknetpy.ops.source import nchw, nhwc

Pair = tuple[int, int]

# Counts of weights. Up to THIN, a layer is bound by memory, so that fusing its passes wins.
THIN = 20_000
POINTWISE_LIMIT = 140_000
AVX2_LIMIT = 500_000
BF16_LIMITS = {"amx": math.inf, "avx512bf16": 500_000}  # of the targets that multiply in bf16
# The classes of shape that `auto` gives to our kernels in bf16. A dense one belongs here only once
# `make gpu-check` has measured it to be as fast as cuDNN.
OURS_ON_GPU = {"depthwise"}


class ConvShape(NamedTuple):
    stride_y: int = 1
    stride_x: int = 1
    pad: int = 0  # pixels per side
    dilation: int = 1
    groups: int = 1

    def output(self, x: Sequence[int], weights: Sequence[int]) -> tuple[int, int, int, int]:
        spare = 2 * self.pad - (weights[1] - 1) * self.dilation - 1
        height, width = (x[1] + spare) // self.stride_y + 1, (x[2] + spare) // self.stride_x + 1
        return x[0], height, width, weights[0]

    def torch_arguments(self) -> tuple[Pair, Pair, Pair, int]:
        return self[:2], (self.pad, self.pad), (self.dilation, self.dilation), self.groups


def shape_class(weights: Sequence[int], shape: ConvShape) -> str:
    """A name for the convolutions that one of our CUDA kernels runs at much the same efficiency."""
    filters, size, _, channels = weights
    if shape.groups > 1:
        return "depthwise" if shape.groups == filters and channels == 1 else "grouped"
    if size == 3 and channels <= 3:
        return "first"
    width = "thin" if min(filters, channels) <= 64 else "wide"
    return f"{size}x{size}/{max(shape.stride_y, shape.stride_x)} {width}"


def is_faster(backend: Backend, weights: Sequence[int], shape: ConvShape) -> bool:
    """A fixed rule, so that a run repeats: docs/architecture.md has the measurements behind it."""
    filters, size, _, channels = weights
    kind = shape_class(weights, shape)
    if backend.kernels is None or kind == "depthwise":
        return False
    if backend.kernels.on_gpu:
        return backend.use_cudnn and not (backend.dtype == torch.bfloat16 and kind in OURS_ON_GPU)
    if backend.dtype == torch.bfloat16:
        is_wide = size == 3 and shape == ConvShape(pad=1) and min(filters, channels) >= 64
        if is_wide and backend.kernels.name == "avx512bf16":
            return False  # Winograd's, as csrc/cpu/bf16/winograd.cpp chooses
        if shape.groups == 1 and backend.kernels.name in BF16_LIMITS:
            return filters * size * size * channels > BF16_LIMITS[backend.kernels.name]
        # Ours multiplies in fp32, and oneDNN's bf16 is fast only where the processor has it.
        return native.cpu_extension().has_bf16 and filters * size * size * channels > THIN
    if size == 3 and shape == ConvShape(pad=1) and filters >= 32 and channels >= 16:
        return False  # Winograd's, as csrc/cpu/winograd.cpp chooses
    if backend.kernels.name == "avx2":
        return filters * size * size * channels > AVX2_LIMIT
    return filters * size * size * channels > (POINTWISE_LIMIT if size == 1 else THIN)


def forward(x: Tensor, weights: Tensor, shape: ConvShape) -> Tensor:
    z = F.conv2d(nchw(x), nchw(weights).to(x.dtype), None, *shape.torch_arguments())
    return nhwc(z).contiguous()


def backward(
    x: Tensor, weights: Tensor, dz: Tensor, shape: ConvShape, needs_dx: bool, needs_dweights: bool
) -> tuple[Tensor | None, Tensor | None]:
    stride, pad, dilation, groups = shape.torch_arguments()
    dx, dweights, _ = torch.ops.aten.convolution_backward(
        *(nchw(dz), nchw(x), nchw(weights).to(x.dtype), None),
        *(stride, pad, dilation, False, (0, 0), groups, (needs_dx, needs_dweights, False)),
    )
    return nhwc(dx) if needs_dx else None, nhwc(dweights) if needs_dweights else None
