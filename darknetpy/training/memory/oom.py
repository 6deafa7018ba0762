"""Telling an out-of-memory (OOM) error from others. Each library has its own words for it."""

_PHRASES = (
    "out of memory",  # CUDA
    "can't allocate memory",  # torch on a CPU
    "std::bad_alloc",
    "_STATUS_ALLOC_FAILED",  # cuDNN and cuBLAS
    "_ALLOCATION_FAILED",  # cuDNN 9
    "unable to find an engine",  # torch, when no way of cuDNN's could get its workspace
)


def is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, RuntimeError):
        return any(phrase in str(error) for phrase in _PHRASES)
    return isinstance(error, MemoryError)
