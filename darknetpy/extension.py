"""Loads the compiled modules, and describes numpy arrays to them. It needs no torch."""

import importlib
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from darknetpy.errors import DeviceError

ONE_THREAD = (1, -1, 0, None)  # a dn::Launch on the CPU
_DTYPE_CODES = {np.dtype(np.uint8): 2, np.dtype(np.int32): 4, np.dtype(np.int64): 5}  # dn::Dtype


def load(name: str, advice: str) -> ModuleType:
    try:
        return importlib.import_module(f"darknetpy.{name}")
    except ImportError as error:
        raise DeviceError(f"{advice} ({error})") from error


def load_cpu() -> ModuleType:
    return load("_cpu", "darknetpy's kernels are not built. Reinstall it, or run `make build`")


def describe(array: NDArray[Any]) -> tuple[Any, ...]:
    """An array as a kernel's argument. The caller keeps the array alive during the call."""
    strides = tuple([stride // array.itemsize for stride in array.strides])
    return array.ctypes.data, _DTYPE_CODES[array.dtype], array.shape, strides
