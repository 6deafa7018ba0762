"""The device and the threads that a user asks for, as far as they can be settled without torch."""

import ctypes
import os
import sys
from dataclasses import dataclass
from functools import cache

from darknetpy import progress
from darknetpy.system import machine


@dataclass(frozen=True)
class Hardware:
    """What the user asked for."""

    gpu: int | None = None  # None takes the first if there is one; a negative number, the CPU
    threads: int | None = None
    precision: str = "auto"
    kernels: str = "auto"

    @property
    def refuses_gpu(self) -> bool:
        if self.gpu is None:
            return os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
        return self.gpu < 0

    def is_surely_cpu(self) -> bool:
        """Otherwise only torch can tell, and it says what is wrong with a GPU too."""
        return self.refuses_gpu or not (self.gpu or _has_driver() or machine.has_nvidia_card())

    def note_missing_gpu(self) -> None:
        """For a run that is on the CPU."""
        if self.gpu == 0:  # as in many a pasted recipe
            progress.notice("GPU 0 was asked for, but this machine has none, so the CPU runs.")


def _has_driver() -> bool:
    """A Jetson's GPU shows in no other way."""
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True


def default_threads() -> int:
    """torch's setting where it is loaded, and otherwise what it would start with."""
    if torch := sys.modules.get("torch"):
        return int(torch.get_num_threads())
    return _threads_without_torch()


@cache
def _threads_without_torch() -> int:
    setting = os.environ.get("OMP_NUM_THREADS", "")
    return (int(setting) if setting.isdecimal() else 0) or machine.physical_cores()


def cpu_name(threads: int) -> str:
    return f"CPU, {machine.processor_name()}, {threads} thread{'s' * (threads > 1)}"


def setup_lines(device: str, precision: str, kernels: str) -> list[str]:
    return [f"device: {device}", f"precision: {precision}", f"kernels: {kernels}"]
