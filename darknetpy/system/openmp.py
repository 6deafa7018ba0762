"""torch's OpenMP runtime, whose threads our CPU kernels share. torch must be loaded."""

import ctypes
import sys
from typing import Any


def function(name: str) -> Any:
    """None if the runtime has no such function."""
    # A library's handle also finds what it depends on, except on Windows.
    library = "libiomp5md.dll" if sys.platform == "win32" else sys.modules["torch._C"].__file__
    return getattr(ctypes.CDLL(library), name, None)


def address_of(name: str) -> int:
    return ctypes.cast(function(name), ctypes.c_void_p).value or 0
