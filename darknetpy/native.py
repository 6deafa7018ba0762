"""The one door through which tensors reach the compiled extension."""

import math
import sys
from collections.abc import Callable
from functools import cache, cached_property
from types import ModuleType
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor

from darknetpy.errors import DeviceError
from darknetpy.extension import load, load_cpu
from darknetpy.system import openmp

Result = TypeVar("Result")

# In the order of dn::Dtype.
_DTYPES = (
    *(torch.float32, torch.bfloat16),
    *(torch.uint8, torch.int16, torch.int32, torch.int64),
    torch.float16,
)
DTYPE_CODES = {dtype: code for code, dtype in enumerate(_DTYPES)}
ON_CPU = -1  # a launch's device


class TensorAddress(NamedTuple):
    """A kernel takes this in a tensor's place, and reads it faster."""

    address: int
    dtype: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    @classmethod
    def of(cls, tensor: Tensor) -> "TensorAddress":
        return cls(tensor.data_ptr(), DTYPE_CODES[tensor.dtype], (*tensor.shape,), tensor.stride())

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * _DTYPES[self.dtype].itemsize


class Kernels:
    """One target's kernels, as csrc/core/kernels.h declares them.

    Arguments are tensors, numbers, None, and tuples of those for the parameter structs. The
    extension checks their devices, dtypes, layouts, alignment and shapes, and raises ValueError.
    """

    on_gpu = False

    def __init__(self, name: str, target: ModuleType, device: torch.device) -> None:
        self.name = name
        self.target = target
        self.device = device

    @cached_property
    def has_mma(self) -> bool:
        """Whether the code that runs here has the tensor-core convolutions."""
        if not self.on_gpu:
            return False
        index = self.device.index or 0
        with torch.cuda.device(index):
            return bool(self.target.has_mma(index))

    def call(self, kernel: str, *arguments: object) -> None:
        getattr(self.target, kernel)(self.launch(), *arguments)

    def delegate(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """Work that a library does in a kernel's place. It passes here so that it can be timed."""
        return function(*arguments)

    def empty(self, shape: tuple[int, ...], dtype: torch.dtype = torch.float32) -> Tensor:
        return torch.empty(shape, dtype=dtype, device=self.device)

    def launch(self) -> tuple[int, int, int, Tensor | None]:
        return torch.get_num_threads(), ON_CPU, 0, None


class CpuKernels(Kernels):
    def __init__(self, name: str, target: ModuleType, device: torch.device) -> None:
        super().__init__(name, target, device)
        self._lend = cpu_extension().lend

    def empty(self, shape: tuple[int, ...], dtype: torch.dtype = torch.float32) -> Tensor:
        """In memory that earlier tensors have used, and so has no pages left to fault in."""
        # torch.from_dlpack ends in this, after checks that take longer than the allocation.
        return torch._C._from_dlpack(self._lend(shape, DTYPE_CODES[dtype]))


class CudaKernels(Kernels):
    on_gpu = True
    workspace_floats = 1 << 24

    def __init__(self, name: str, target: ModuleType, device: torch.device) -> None:
        super().__init__(name, target, device)
        self._index = device.index or 0
        self._workspaces: dict[int, Tensor] = {}

    def call(self, kernel: str, *arguments: object) -> None:
        if torch.cuda.current_device() == self._index:
            return super().call(kernel, *arguments)
        # Our CUDA runtime makes its GPU the thread's current one, for torch as well.
        with torch.cuda.device(self._index):
            return super().call(kernel, *arguments)

    def stream(self) -> int:
        # As Triton reads it. torch.cuda.current_stream builds a Python object at each call.
        return torch._C._cuda_getCurrentRawStream(self._index)

    def launch(self) -> tuple[int, int, int, Tensor | None]:
        # The stream is read at each call, since backward runs on another thread.
        stream = self.stream()
        if stream not in self._workspaces:
            self._workspaces[stream] = self.empty((self.workspace_floats,))
        return 1, self._index, stream, self._workspaces[stream]


def release_buffers() -> None:
    """Returns to the system the memory that the CPU kernels keep for their next tensors."""
    if extension := sys.modules.get("darknetpy._cpu"):
        extension.release_buffers()


def as_pixels(tensor: Tensor) -> Tensor:
    """An NHWC tensor in a layout that kernels take: autograd may hand backward any strides."""
    if tensor.is_contiguous():
        return tensor
    _, height, width, channels = tensor.shape
    step = tensor.stride(2)
    is_channel_slice = tensor.stride() == (height * width * step, width * step, step, 1)
    return tensor if is_channel_slice and step >= channels else tensor.contiguous()


def cpu_extension() -> ModuleType:
    return _with_threads(load_cpu())


@cache
def _with_threads(extension: ModuleType) -> ModuleType:
    if not openmp.function("omp_get_thread_num"):
        raise DeviceError(
            f"torch {torch.__version__} was built without OpenMP, whose threads our CPU kernels "
            "use. Install PyPI's torch."
        )
    extension.use_openmp(openmp.address_of)
    return extension


def cuda_extension() -> ModuleType:
    return load(
        "_cuda",
        "There is a GPU, but darknetpy was built without its CUDA kernels. Run `darknetpy doctor` "
        "to get them, or use -kernels torch for PyTorch's ops on the GPU, or -nogpu for the CPU",
    )


def cpu_kernels(instruction_set: str | None = None) -> Kernels:
    """The CPU kernels for the best instruction set that this processor has, or for a given one."""
    extension = cpu_extension()
    name = instruction_set or extension.targets[0]
    return CpuKernels(name, getattr(extension, name), torch.device("cpu"))


def cuda_kernels(device: torch.device) -> Kernels:
    extension = cuda_extension()
    return CudaKernels(f"CUDA {extension.toolkit}", extension.cuda, device)
