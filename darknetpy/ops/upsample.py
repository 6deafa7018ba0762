"""Nearest-neighbour upsampling, times a scale."""

import torch.nn.functional as F
from torch import Tensor

from darknetpy.ops.backend import Backend
from darknetpy.ops.resample import Resampling, resample
from darknetpy.ops.source import Source, nchw, nhwc


def upsample(backend: Backend, x: Source, stride: int, scale: float) -> Source:
    if backend.kernels is None:
        return Source(reference(x.values, stride, scale))
    images, height, width, channels = x.values.shape
    output = (images, height * stride, width * stride, channels)
    return resample(backend, x, Resampling("upsample", output, (scale,)))


def reference(x: Tensor, stride: int, scale: float) -> Tensor:
    return nhwc(F.interpolate(nchw(x if scale == 1 else x * scale), scale_factor=stride))
