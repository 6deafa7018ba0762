"""The one door to the compiled extension, and the only module that takes a tensor's address."""

import importlib
import math
from collections.abc import Callable
from functools import cached_property
from types import ModuleType
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from darknetpy.errors import DeviceError

Result = TypeVar("Result")
CACHE_LINE = 64

# In the order of dn::Dtype.
_DTYPES = (torch.float32, torch.bfloat16, torch.uint8, torch.int16, torch.int32, torch.int64)
_GPU_DTYPES = (*_DTYPES, torch.float16)


class Kernels:
    """One target's kernels, as csrc/core/kernels.h declares them.

    Arguments are tensors, numbers, None, and tuples of those for the parameter structs. The
    extension checks their dtypes, layouts, alignment and shapes, and raises ValueError.
    """

    on_gpu = False

    def __init__(self, name: str, target: ModuleType, device: torch.device) -> None:
        self.name = name
        self.target = target
        self.device = device
        self._codes = {x: i for i, x in enumerate(_GPU_DTYPES if self.on_gpu else _DTYPES)}

    @cached_property
    def has_mma(self) -> bool:
        """Whether the code that runs here has the tensor-core convolutions."""
        return self.on_gpu and bool(self.target.has_mma(self.device.index or 0))

    def call(self, kernel: str, *arguments: object) -> None:
        getattr(self.target, kernel)(*self._encode((self.launch(), *arguments)))

    def delegate(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """Work that a library does in a kernel's place. It passes here so that it can be timed."""
        return function(*arguments)

    def empty(self, shape: tuple[int, ...], dtype: torch.dtype = torch.float32) -> Tensor:
        return torch.empty(shape, dtype=dtype, device=self.device)

    def launch(self) -> tuple[int, int, int, Tensor | None]:
        return torch.get_num_threads(), 0, 0, None

    def address(self, tensor: Tensor) -> int:
        return tensor.data_ptr()

    def _encode(self, values: tuple[Any, ...]) -> tuple[Any, ...]:
        return tuple(
            [
                self._describe(value)
                if isinstance(value, Tensor)
                else self._encode(value)
                if isinstance(value, tuple)
                else value
                for value in values
            ]
        )

    def _describe(self, tensor: Tensor) -> tuple[Any, ...]:
        if tensor.device != self.device or tensor.dtype not in self._codes:
            raise ValueError(
                f"the {self.name} kernels cannot take a {tensor.dtype} tensor on {tensor.device}"
            )
        return self.address(tensor), self._codes[tensor.dtype], tensor.shape, tensor.stride()


class CpuKernels(Kernels):
    def empty(self, shape: tuple[int, ...], dtype: torch.dtype = torch.float32) -> Tensor:
        # torch's aligned allocations leave slivers that keep glibc from joining freed blocks, which
        # costs a large net a sixth more memory. numpy's are plain, and ask for huge pages.
        count = math.prod(shape)
        if count < 1 << 14:
            return torch.empty(shape, dtype=dtype)
        block = torch.from_numpy(np.empty(count * dtype.itemsize + CACHE_LINE, np.uint8))
        start = -block.data_ptr() % CACHE_LINE // dtype.itemsize
        return torch.empty(0, dtype=dtype).set_(block.untyped_storage(), start, shape, ())


class CudaKernels(Kernels):
    on_gpu = True
    workspace_floats = 1 << 24

    def __init__(self, name: str, target: ModuleType, device: torch.device) -> None:
        super().__init__(name, target, device)
        self._workspaces: dict[int, Tensor] = {}

    def stream(self) -> int:
        return int(torch.cuda.current_stream(self.device).cuda_stream)

    def launch(self) -> tuple[int, int, int, Tensor | None]:
        # The stream is read at each call, since backward runs on another thread.
        stream = self.stream()
        if stream not in self._workspaces:
            self._workspaces[stream] = self.empty((self.workspace_floats,))
        return 1, self.device.index or 0, stream, self._workspaces[stream]


def as_pixels(tensor: Tensor) -> Tensor:
    """An NHWC tensor in a layout that kernels take: autograd may hand backward any strides."""
    if tensor.is_contiguous():
        return tensor
    _, height, width, channels = tensor.shape
    step = tensor.stride(2)
    is_channel_slice = tensor.stride() == (height * width * step, width * step, step, 1)
    return tensor if is_channel_slice and step >= channels else tensor.contiguous()


def _load(name: str, advice: str) -> ModuleType:
    # torch is loaded by now, so the extension binds to its OpenMP runtime and shares its threads.
    try:
        return importlib.import_module(f"darknetpy.{name}")
    except ImportError as error:
        raise DeviceError(f"{advice} ({error})") from error


def cpu_extension() -> ModuleType:
    return _load("_cpu", "darknetpy's kernels are not built. Reinstall it, or run `make build`")


def cuda_extension() -> ModuleType:
    return _load(
        "_cuda",
        "There is a GPU, but darknetpy was built without its CUDA kernels. Put nvcc on PATH and "
        "reinstall, or use -kernels torch for PyTorch's ops on the GPU, or -nogpu for the CPU",
    )


def cpu_kernels(instruction_set: str | None = None) -> Kernels:
    """The CPU kernels for the best instruction set that this processor has, or for a given one."""
    extension = cpu_extension()
    name = instruction_set or extension.targets[0]
    return CpuKernels(name, getattr(extension, name), torch.device("cpu"))


def cuda_kernels(device: torch.device) -> Kernels:
    extension = cuda_extension()
    return CudaKernels(f"CUDA {extension.toolkit}", extension.cuda, device)
