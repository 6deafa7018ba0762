"""A convolution's operands, in the form that its kernels take (see csrc/cuda/conv.cu).

The CPU kernels compute a source once per strip. A GPU's would for every tap and tile, so there a
source is stored just before use, and dropped after.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from darknetpy.native import Kernels
from darknetpy.ops.backend import Backend
from darknetpy.ops.conv_library import ConvShape, shape_class
from darknetpy.ops.source import Source, store

CHUNK = 8  # the tensor-core kernels copy this many bf16 at a time
LARGEST_MMA_SIZE = 15


class Operands(NamedTuple):
    x: Source
    weights: Tensor  # in bf16, they ask for the tensor cores
    shape: ConvShape


def prepare(backend: Backend, x: Source, weights: Tensor, shape: ConvShape) -> Operands:
    kernels = backend.kernels
    assert kernels is not None
    if not kernels.on_gpu:
        return Operands(x, weights, shape)
    if backend.dtype == torch.bfloat16 and kernels.has_mma and _suits_mma(weights, shape):
        rounded = _in_chunks(kernels, Source(backend.rounded_weights(weights))).values
        return Operands(_in_chunks(kernels, x), rounded, shape)
    if x.table is not None:
        x = Source(store(kernels, x, backend.dtype))
    return Operands(x, weights, shape)


def prepare_gradient(kernels: Kernels, operands: Operands, dz: Source, needs_dx: bool) -> Source:
    if not kernels.on_gpu:
        return dz
    if operands.weights.dtype == torch.bfloat16:
        return _in_chunks(kernels, dz)
    # The first layer's weight gradient reads each dz once.
    is_first = shape_class(operands.weights.shape, operands.shape) == "first"
    if is_first and not needs_dx:
        return dz
    return Source(store(kernels, dz, dz.values.dtype))


def _suits_mma(weights: Tensor, shape: ConvShape) -> bool:
    filters, size, _, channels = weights.shape
    if size > LARGEST_MMA_SIZE or shape_class(weights.shape, shape) == "first":
        return False
    return shape.groups == 1 or channels % CHUNK == filters // shape.groups % CHUNK == 0


def _in_chunks(kernels: Kernels, source: Source) -> Source:
    """In bf16, with each pixel starting on a chunk and zeros to fill its last."""
    values = source.values
    channels = values.shape[3]
    places = channels, values.storage_offset(), *values.stride()[:3]
    is_plain = source.table is None and values.dtype == torch.bfloat16
    if is_plain and not any(place % CHUNK for place in places):
        return source
    out = kernels.empty((*values.shape[:3], channels + -channels % CHUNK), torch.bfloat16)
    if channels % CHUNK:
        out[..., channels:].zero_()
    kernels.call("store", source, None, out[..., :channels])
    return Source(out[..., :channels])
