"""Counting the launches of a training step on the simulated card."""

import torch
from emulator import EmulatedKernels
from simulated_cuda import Gpu, tensors_in
from torch.utils._pytree import tree_map_only

from darknetpy.native import CudaKernels
from darknetpy.ops.backend import Backend

META = torch.device("meta")
aten = torch.ops.aten
NO_LAUNCH = {aten.empty, aten.empty_like, aten.empty_strided, aten.new_empty, aten._unsafe_view}


def _is_channels_last(tensor):
    return tensor.is_contiguous(memory_format=torch.channels_last)


def _channels_last(tensor):
    return (
        torch.empty_like(tensor, memory_format=torch.channels_last) if tensor.ndim == 4 else tensor
    )


class CountingGpu(Gpu):
    """A copy to or from the host is a launch too."""

    def __init__(self, monkeypatch):
        super().__init__(monkeypatch)
        self.launches = 0

    def backend(self, dtype=torch.bfloat16):
        return Backend(META, dtype, CountingKernels(self), use_cudnn=True)

    def on_copy(self, what, tensor):
        self.launches += 1

    def run_op(self, op, arguments, keywords):
        result = op(*arguments, **keywords)
        if op.overloadpacket in (aten.convolution, aten.convolution_backward):
            # cuDNN answers channels-last operands in kind, and meta tensors do not.
            assert all(map(_is_channels_last, tensors_in(arguments))), "cuDNN would copy an operand"
            result = tree_map_only(torch.Tensor, _channels_last, result)
        self._count(op, arguments, result)
        return result

    def _count(self, op, arguments, result):
        kind = op.overloadpacket
        if kind in NO_LAUNCH or not any(x.is_meta for x in tensors_in(arguments, result)):
            return
        # One for each product. cuDNN may add kernels of its own, which only a real card can show.
        self.launches += sum(arguments[-1]) if kind is aten.convolution_backward else 1


class CountingKernels(EmulatedKernels):
    """The real launchers run, with their checks, and each of their launches is counted."""

    workspace_floats = CudaKernels.workspace_floats

    def __init__(self, gpu):
        super().__init__()
        self.gpu = gpu
        self.device = META

    def empty(self, shape, dtype=torch.float32):
        return torch.empty(shape, dtype=dtype, device=META)

    def address(self, tensor):
        """Of a block of its own, aligned as torch's allocator aligns them."""
        return (id(tensor.untyped_storage()) << 16) + tensor.storage_offset() * tensor.itemsize

    def call(self, kernel, *arguments):
        self.gpu.queue(kernel, tensors_in(arguments))
        before = self.target.launches()
        self.target.set_architecture(self.architecture)
        self.target.set_counting(True)
        try:
            getattr(self.target, kernel)(*self.describe((self.launch(), *arguments)))
        finally:
            self.target.set_counting(False)
        self.gpu.launches += self.target.launches() - before
