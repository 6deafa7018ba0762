"""Telling an out-of-memory (OOM) error from others. Each library has its own words for it."""

from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")
_PHRASES = (
    "out of memory",  # CUDA
    "can't allocate memory",  # torch on a CPU
    "std::bad_alloc",
    "_STATUS_ALLOC_FAILED",  # cuDNN and cuBLAS
    "_ALLOCATION_FAILED",  # cuDNN 9
)


def is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, RuntimeError):
        return any(phrase in str(error) for phrase in _PHRASES)
    return isinstance(error, MemoryError)


def unless_out_of_memory(work: Callable[[], Result]) -> Result | None:
    """None if memory ran out. The error is gone by then, with the tensors that it held."""
    try:
        return work()
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
    return None
