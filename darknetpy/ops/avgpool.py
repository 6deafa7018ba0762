"""Average pooling with Darknet's padding, which is left out of each mean."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from darknetpy.ops.backend import Backend
from darknetpy.ops.resample import Resampling, resample
from darknetpy.ops.source import Source, nchw, nhwc


class MeanWindow(NamedTuple):
    size_y: int
    size_x: int
    stride_y: int = 1
    stride_x: int = 1
    pad: int = 0  # over both sides; an odd pixel goes to the right and the bottom


def avgpool(backend: Backend, x: Source, window: MeanWindow) -> Source:
    if backend.kernels is None:
        return Source(reference(x.values, window))
    images, height, width, channels = x.values.shape
    rows = (height + window.pad - window.size_y) // window.stride_y + 1
    columns = (width + window.pad - window.size_x) // window.stride_x + 1
    return resample(backend, x, Resampling("avgpool", (images, rows, columns, channels), (window,)))


def reference(x: Tensor, window: MeanWindow) -> Tensor:
    if window.pad == 0 and window[:2] == x.shape[1:3]:
        return x.mean(dim=(1, 2), keepdim=True)
    sides = (window.pad // 2, window.pad - window.pad // 2) * 2
    means, inside = (
        F.avg_pool2d(F.pad(nchw(values), sides), window[:2], window[2:4])
        for values in (x, torch.ones_like(x[:1, :, :, :1]))
    )
    return nhwc(means / inside)
