"""Loads the compiled modules, and describes numpy arrays to them. It needs no torch."""

import importlib
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from darknetpy.errors import DeviceError

ONE_THREAD = (1, -1, 0, None)  # a dn::Launch on the CPU
# As dn::Dtype.
_DTYPE_CODES = {np.dtype(name): code for name, code in {"f4": 0, "u1": 2, "i4": 4, "i8": 5}.items()}
# As dn::Activation, which a convolution applies, and dn::Curve, which goes on from it.
FUSED_ACTIVATIONS = ("linear", "leaky", "relu", "logistic", "mish", "swish")
CURVES = (
    *FUSED_ACTIVATIONS,
    *("revleaky", "relie", "ramp", "relu6", "hardtan", "lhtan", "plse", "stair", "loggy", "tanh"),
    *("elu", "selu", "gelu", "hard_mish", "normalize_channels", "normalize_channels_softmax"),
    "normalize_channels_softmax_maxval",
)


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
