"""Counting each launch on the simulated card, and the bytes that it reads and writes."""

from collections import defaultdict
from dataclasses import dataclass

import torch
from emulator import EmulatedKernels
from simulated_cuda import Gpu, tensors_in
from torch.utils._pytree import tree_map_only

from darknetpy.native import CudaKernels
from darknetpy.ops.backend import Backend

OURS, CUDNN, TORCH = "ours", "cuDNN", "torch"
META = torch.device("meta")
MULTIPROCESSORS = 132  # an H100's
aten = torch.ops.aten
NO_LAUNCH = {aten.empty, aten.empty_like, aten.empty_strided, aten.new_empty, aten._unsafe_view}
ONLY_WRITE = {aten.copy_, aten.fill_, aten.zero_}


@dataclass
class Count:
    launches: int = 0
    bytes: int = 0  # as if no cache kept any from one launch to the next


def _bytes(*values):
    return sum(tensor.nbytes for tensor in tensors_in(values))


def _is_channels_last(tensor):
    return tensor.is_contiguous(memory_format=torch.channels_last)


def _channels_last(tensor):
    return (
        torch.empty_like(tensor, memory_format=torch.channels_last) if tensor.ndim == 4 else tensor
    )


class CountingGpu(Gpu):
    """`counts` is by origin and name. A copy to or from the host is a launch too."""

    def __init__(self, monkeypatch):
        super().__init__(monkeypatch)
        self.counts = defaultdict(Count)

    def backend(self, dtype=torch.bfloat16):
        return Backend(META, dtype, CountingKernels(self), use_cudnn=True)

    def add(self, origin, name, launches, size):
        count = self.counts[origin, name]
        count.launches += launches
        count.bytes += size

    def total(self, *origins):
        counts = [count for (origin, _), count in self.counts.items() if origin in origins]
        return Count(sum(x.launches for x in counts), sum(x.bytes for x in counts))

    def on_copy(self, what, tensor):
        self.add(TORCH, what, 1, tensor.nbytes)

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
        size = _bytes(arguments[1:] if kind in ONLY_WRITE else arguments, result)
        # One for each product. cuDNN may add kernels of its own, which only a real card can show.
        if kind is aten.convolution:
            self.add(CUDNN, "forward", 1, size)
        elif kind is aten.convolution_backward:
            self.add(CUDNN, "gradients", sum(arguments[-1]), size)
        else:
            self.add(TORCH, kind.__name__, 1, size)


class CountingKernels(EmulatedKernels):
    """The real launchers run, with their checks, and each of their launches is counted."""

    workspace_floats = CudaKernels.workspace_floats

    def __init__(self, gpu):
        super().__init__(multiprocessors=MULTIPROCESSORS)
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
        self.target.set_card(*self.card)
        self.target.set_counting(True)
        try:
            getattr(self.target, kernel)(*self.describe((self.launch(), *arguments)))
        finally:
            self.target.set_counting(False)
        size = _bytes(arguments, _both_read_and_written(kernel, arguments))
        self.gpu.add(OURS, _title(kernel, arguments), self.target.launches() - before, size)


def _both_read_and_written(kernel, arguments):
    if kernel in ("sgd", "adam"):
        return arguments[1:-1]
    return [total for total, _ in arguments[0]] if kernel == "accumulate" else []


def _title(kernel, arguments):
    if kernel != "store":
        return kernel
    source, term, _ = arguments
    if source.gradient is not None:
        return "store: gradient"
    if term is not None:
        return "store: sum"
    return "store: copy" if source.table is None else "store: activation"
