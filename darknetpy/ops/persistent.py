"""When batch norm behind cuDNN can read its tensors once. See csrc/cuda/persistent.cu."""

import math
from collections.abc import Sequence

from torch import Tensor

from darknetpy.ops.backend import Backend

STRIP_BYTES = 64  # as in csrc/ops/persistent.h
PACK_BYTES = 16


def fits(backend: Backend, sizes: Sequence[int], groups: int, tensors: int) -> bool:
    """Whether shared memory holds a strip of one group's pixels, of this many such tensors."""
    assert backend.kernels is not None
    if backend.beside_nccl or sizes[3] * backend.dtype.itemsize % STRIP_BYTES:
        return False
    return math.prod(sizes[:3]) // groups * tensors <= backend.kernels.persistent_strips


def takes_gradient(backend: Backend, dy: Tensor, groups: int) -> bool:
    """`dy` may be some channels of a route's gradient, and then may start anywhere."""
    pack = PACK_BYTES // dy.itemsize
    is_packed = dy.storage_offset() % pack == dy.stride(2) % pack == 0
    return dy.dtype == backend.dtype and is_packed and fits(backend, dy.shape, groups, tensors=2)
