"""reorg3d is space to depth. YOLOv2's reorg is not: see csrc/math/reorg.h."""

from torch import Tensor

from darknetpy.ops.backend import Backend
from darknetpy.ops.resample import Resampling, resample
from darknetpy.ops.source import Source, nchw, nhwc


def reorg(backend: Backend, x: Source, stride: int) -> Source:
    if backend.kernels is None:
        return Source(reference(x.values, stride))
    images, height, width, channels = x.values.shape
    output = (images, height // stride, width // stride, channels * stride**2)
    return resample(backend, x, Resampling("reorg", output))


def reference(x: Tensor, stride: int) -> Tensor:
    images, height, width, channels = x.shape
    blocks = nchw(x).reshape(images, channels // stride**2, height, stride, width, stride)
    planes = blocks.permute(0, 3, 5, 1, 2, 4).reshape(images, -1, height // stride, width // stride)
    return nhwc(planes).contiguous()


def reorg3d(backend: Backend, x: Source, stride: int) -> Source:
    images, height, width, channels = x.values.shape
    output = (images, height // stride, width // stride, channels * stride**2)
    if backend.kernels is None:
        blocks = x.values.unflatten(2, (-1, stride)).unflatten(1, (-1, stride))
        return Source(blocks.transpose(2, 3).reshape(output))
    return resample(backend, x, Resampling("reorg3d", output))
