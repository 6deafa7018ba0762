"""A batch's forward and backward passes on a CPU, recorded once and then replayed.

It does for a CPU what a CUDA graph does for a GPU, under the same rules, and changes no bit. The
layers' Python and autograd are a tenth of a small net's step on one core, and more on several.
"""

import math
import weakref
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_leaves, tree_map_only

from darknetpy.loader.plan import Planner
from darknetpy.model.network import Network
from darknetpy.model.parameters import stored_floats
from darknetpy.native import Kernels, TensorAddress, as_pixels
from darknetpy.ops import conv_library
from darknetpy.ops.backend import Backend
from darknetpy.ops.source import Source
from darknetpy.system import usage
from darknetpy.training import distributed
from darknetpy.training.step.cuda_graph import Work

aten = torch.ops.aten


class _Blocks:
    """The recording's memory. A block is lent again once the step has dropped its tensor."""

    def __init__(self, kernels: Kernels) -> None:
        self._kernels = kernels
        self._by_address: dict[int, Tensor] = {}
        self._free: dict[int, list[Tensor]] = defaultdict(list)

    def lend(self, shape: Sequence[int], dtype: torch.dtype) -> Tensor:
        size = math.prod(shape) * dtype.itemsize
        if not size:
            return self._kernels.empty(tuple(shape), dtype)
        free = self._free[size]
        block = free.pop() if free else self._kernels.empty((size,), torch.uint8)
        self._by_address[block.data_ptr()] = block
        loan = memoryview(block.numpy())  # type: ignore[arg-type]
        weakref.finalize(loan, free.append, block)
        return torch.frombuffer(loan, dtype=dtype).view(shape).detach()

    def __contains__(self, tensor: Tensor) -> bool:
        return tensor.untyped_storage().data_ptr() in self._by_address

    def lasting(self, tensor: Tensor) -> Tensor:
        """The same memory, in a tensor that does not keep its block from being lent again."""
        if tensor not in self:
            return tensor
        block = self._by_address[tensor.untyped_storage().data_ptr()]
        layout = tensor.shape, tensor.stride(), int(tensor.storage_offset())
        return block.view(tensor.dtype).as_strided(*layout)


class _Tape(TorchDispatchMode):
    """Our kernels' calls and torch's ops, in order. As a mode, it notes the latter as they run."""

    def __init__(self, kernels: Kernels) -> None:
        super().__init__()
        self.blocks = _Blocks(kernels)
        self.calls: list[Callable[[], object]] = []
        self._kernels = kernels
        self._tensors: list[Tensor] = []  # outside the blocks, whose addresses the calls have

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # which would import it, and take seconds

    def call(self, kernel: str, *arguments: object) -> None:
        addresses = tree_map_only(Tensor, self._address, arguments)
        self.calls.append(partial(self._kernels.call, kernel, *addresses))
        self.calls[-1]()

    def __torch_dispatch__(self, op: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        assert op is not aten._local_scalar_dense.default, "a replay cannot read a tensor's value"
        if op is aten.add.Tensor and not kwargs and _are_alike_pixels(*args):
            # Autograd's sum of two gradients, which torch is slow over in bf16.
            total = self.blocks.lend(args[0].shape, args[0].dtype)
            self.call("store", *map(Source, args), total)
            return total
        result = op(*args, **kwargs)
        if op.is_view or op is aten._unsafe_view.default or isinstance(result, bool):
            return result
        args, kwargs = tree_map_only(Tensor, self.blocks.lasting, (args, kwargs))
        if op._schema.is_mutable:
            self.calls.append(partial(op, *args, **kwargs))
            return result
        result = tree_map_only(Tensor, self._moved, result)
        places = [self.blocks.lasting(x) for x in tree_leaves(result)]
        self.calls.append(partial(_write_results, partial(op, *args, **kwargs), places))
        return result

    def _address(self, tensor: Tensor) -> TensorAddress:
        if tensor not in self.blocks:
            self._tensors.append(tensor)
        return TensorAddress.of(tensor)

    def _moved(self, tensor: Tensor) -> Tensor:
        place = self.blocks.lend(tensor.shape, tensor.dtype)
        return place.as_strided(tensor.shape, tensor.stride()).copy_(tensor)


def _are_alike_pixels(a: object, b: object) -> bool:
    if not (isinstance(a, Tensor) and isinstance(b, Tensor) and a.dim() == 4):
        return False
    is_alike = a.shape == b.shape and a.dtype == b.dtype == torch.bfloat16
    return is_alike and as_pixels(a) is a and as_pixels(b) is b


def _write_results(op: Callable[[], object], places: list[Tensor]) -> None:
    for place, result in zip(places, tree_leaves(op()), strict=True):
        place.copy_(result)


class Replayer(Kernels):
    """The kernels that a step is to call, and with `run` a CudaGraphRunner's counterpart."""

    def __init__(self, kernels: Kernels, parameters: Iterable[Tensor]) -> None:
        super().__init__(kernels.name, kernels.target, kernels.device)
        self._kernels = kernels
        self._parameters = list(parameters)
        self._key: Hashable = None
        self._tape: _Tape | None = None  # while it records
        self._replay: Work | None = None

    def call(self, kernel: str, *arguments: object) -> None:
        (self._tape or self._kernels).call(kernel, *arguments)

    def empty(self, shape: tuple[int, ...], dtype: torch.dtype = torch.float32) -> Tensor:
        if self._tape is None:
            return self._kernels.empty(shape, dtype)
        with _disable_current_modes():
            return self._tape.blocks.lend(shape, dtype)

    def forget(self) -> None:
        self._key = self._replay = None

    def run(self, key: Hashable, work: Work, inputs: Sequence[Tensor]) -> Tensor:
        key = key, *((tensor.shape, tensor.dtype) for tensor in inputs)
        if key != self._key:
            self._key, self._replay = key, None
            return work(inputs)
        return self._replay(inputs) if self._replay else self._record(work, inputs)

    def _record(self, work: Work, inputs: Sequence[Tensor]) -> Tensor:
        fixed = [tensor.clone() for tensor in inputs]
        # Large weights have one only from backward to the update.
        without_gradient = [x for x in self._parameters if x.grad is None]
        self._tape = tape = _Tape(self._kernels)
        try:
            with tape:
                result = work(fixed)
        finally:
            self._tape = None
        gradients = [(x, x.grad) for x in without_gradient]

        @torch.no_grad()
        def replay(inputs: Sequence[Tensor]) -> Tensor:
            for place, tensor in zip(fixed, inputs, strict=True):
                place.copy_(tensor)
            for call in tape.calls:
                call()
            for parameter, gradient in gradients:
                parameter.grad = gradient
            return result

        self._replay = replay
        return result


def replayer_for(network: Network, backend: Backend) -> Replayer | None:
    """For a small net of one size, on one rank, that runs on our CPU kernels alone.

    A large net gains little, and its backups need the memory that a recording would hold.
    """
    if backend.kernels is None or backend.on_gpu or distributed.size() > 1:
        return None
    uses_library = any(
        conv_library.is_faster(backend, layer.weights.shape, layer.settings.shape)
        for layer in network.convolutions
    )
    is_large = 4 * stored_floats(network) >= usage.LARGE_COPY
    if uses_library or is_large or len(Planner(network.graph, 1, 0).sizes()) > 1:
        return None
    return Replayer(backend.kernels, network.parameters())
