"""Runs the real CUDA sources on the CPU, more strictly than a GPU would.

Every tensor is copied between guard bytes, fresh outputs and the workspace are poisoned, and each
call runs twice, with blocks and threads in opposite orders, and must give the same bits. That finds
wrong indexing and missing barriers. Vectors must be aligned, and an asynchronous copy lands only at
its wait. It says nothing of speed.
"""

import importlib.util
import os
import sys
from functools import cache
from pathlib import Path

import torch

from csrc import build, toolchain
from darknetpy.native import DTYPE_CODES, CudaKernels

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
GUARD = 4096
POISON = 0xFF  # a NaN in fp32 and in bf16


class EmulatorError(RuntimeError):
    pass


@cache
def _module():
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"  # ninja
    tools = toolchain.current()
    project = build.Project(ROOT / "build/ninja/emulated", tools)
    project.compile_bindings(HERE / "module.cpp")
    # This folder comes before csrc/ on the include path, which swaps cuda/launch.cuh.
    flags = ["-O2", "-Wno-unknown-pragmas", "-DDN_TARGET=emulated", f"-I{HERE}", "-x", "c++"]
    sources = [*build.kernel_sources("cuda/*.cu"), HERE / "fibers.cpp", HERE / "planted.cu"]
    project.compile("kernels", sources, tools.command(*flags))
    library = project.link("_emulated", tools.link_command(), tools.python_library())
    spec = importlib.util.spec_from_file_location("_emulated", library)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.emulated


def _bytes(tensor):
    return torch.empty(0, dtype=torch.uint8).set_(tensor.untyped_storage())


class EmulatedKernels(CudaKernels):
    workspace_floats = 1 << 17

    def __init__(self, architecture=80):
        super().__init__("emulated", _module(), torch.device("cpu"))
        self.architecture = architecture
        self.target.set_architecture(architecture)
        self.has_mma = self.target.has_mma(0)

    def stream(self):
        return 0

    def empty(self, shape, dtype=torch.float32):
        tensor = super().empty(shape, dtype)
        _bytes(tensor).fill_(POISON)
        return tensor

    def address(self, tensor):
        original = _bytes(tensor)
        if original.data_ptr() not in self._copies:
            guarded = torch.full((len(original) + 2 * GUARD,), POISON, dtype=torch.uint8)
            guarded[GUARD:-GUARD] = original
            self._copies[original.data_ptr()] = original, guarded
            self.target.add_buffer(guarded.data_ptr() + GUARD, len(original))
        start = self._copies[original.data_ptr()][1].data_ptr() + GUARD
        return start + tensor.storage_offset() * tensor.element_size()

    def describe(self, value):
        """Each tensor as the extension takes it without asking torch, so at any address."""
        if isinstance(value, tuple):
            return tuple(map(self.describe, value))
        if not isinstance(value, torch.Tensor):
            return value
        if value.device != self.device or value.dtype not in DTYPE_CODES:
            raise ValueError(f"the emulator cannot take a {value.dtype} tensor on {value.device}")
        return self.address(value), DTYPE_CODES[value.dtype], value.shape, value.stride()

    def call(self, kernel, *arguments):
        _bytes(self.launch()[3]).fill_(POISON)
        self.target.set_architecture(self.architecture)
        runs = []
        for backwards in (False, True):
            self._copies = {}
            self.target.clear_buffers()
            self.target.set_reversed(backwards)
            getattr(self.target, kernel)(*self.describe((self.launch(), *arguments)))
            runs.append(list(self._copies.values()))
        for (_, first), (_, second) in zip(*runs, strict=True):
            if (first[:GUARD] != POISON).any() or (first[-GUARD:] != POISON).any():
                raise EmulatorError(f"{kernel} wrote outside a buffer")
            if not first.equal(second):
                raise EmulatorError(f"{kernel} depends on the order of its threads")
        for original, guarded in runs[0]:
            original.copy_(guarded[GUARD:-GUARD])
