"""A training step by op, and the limits of this machine that each is measured against."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import torch
import torch.nn.functional as F
from torch import Tensor

from darknetpy.graph.graph import Graph
from darknetpy.loader.batches import Batch
from darknetpy.model.network import Network
from darknetpy.native import Kernels, TensorAddress
from darknetpy.ops.backend import Backend
from darknetpy.ops.conv_library import ConvShape
from darknetpy.ops.devices import synchronise
from darknetpy.ops.source import nchw
from darknetpy.training.step.stepper import Stepper

Result = TypeVar("Result")
OTHER = "Python, autograd, gradient sums"
TITLES = {
    "store": "route, shortcut, stored activations",
    "norm_backward": "batch-norm gradient sums",
}


@dataclass
class Op:
    """Totals for one iteration. A convolution's FLOPs are the direct method's."""

    name: str
    calls: int = 0
    seconds: float = 0
    flops: float = 0
    bytes: float = 0  # of each tensor that it is given, once


def best_seconds(work: Callable[[], object], device: torch.device, budget: float) -> float:
    times: list[float] = []
    while len(times) < 2 or sum(times) < budget:
        start = time.perf_counter()
        work()
        synchronise(device)
        times.append(time.perf_counter() - start)
    return min(times)


def machine_limits(backend: Backend, budget: float) -> tuple[float, float]:
    """GFLOP/s, the better of the libraries' matrix product and convolution, and GB/s, of a copy."""
    device, side = backend.device, 8192 if backend.device.type == "cuda" else 1024
    matrix = torch.randn(side, side, device=device, dtype=backend.dtype)
    image, weights = (
        nchw(matrix.view(-1, 64, 64, 128)),
        nchw(matrix.view(-1, 1, 1, 128)[:128].repeat(1, 3, 3, 1)),
    )
    with backend.library_settings():
        product = 2 * side**3 / best_seconds(lambda: matrix @ matrix, device, budget)
        seconds = best_seconds(lambda: F.conv2d(image, weights, padding=1), device, budget)
    source, target = torch.ones(2, 1 << 26, device=device).unbind()
    copy = 2 * source.nbytes / best_seconds(lambda: target.copy_(source), device, budget)
    return max(product, 2 * 9 * 128 * image.numel() / seconds) / 1e9, copy / 1e9


def _tensors(values: Any) -> Iterator[Tensor | TensorAddress]:
    if isinstance(values, Tensor | TensorAddress):
        yield values
    elif isinstance(values, tuple):
        for value in values:
            yield from _tensors(value)


class _TimedKernels(Kernels):
    def __init__(self, inner: Kernels) -> None:
        super().__init__(inner.name, inner.target, inner.device)
        self.inner = inner
        self.on_gpu = inner.on_gpu
        self.has_mma = inner.has_mma
        self.ops: dict[str, Op] = {}

    def call(self, kernel: str, *arguments: Any) -> None:
        self._time(kernel, lambda: self.inner.call(kernel, *arguments), arguments)

    def empty(self, shape: tuple[int, ...], dtype: torch.dtype = torch.float32) -> Tensor:
        return self.inner.empty(shape, dtype)

    def delegate(self, function: Callable[..., Result], *arguments: Any) -> Result:
        return self._time(f"library_{function.__name__}", lambda: function(*arguments), arguments)

    def _time(self, kernel: str, work: Callable[[], Result], arguments: tuple[Any, ...]) -> Result:
        synchronise(self.device)
        start = time.perf_counter()
        result = work()
        synchronise(self.device)
        seconds = time.perf_counter() - start
        name, flops = _describe(kernel, arguments)
        op = self.ops.setdefault(name, Op(name))
        op.calls += 1
        op.seconds += seconds
        op.flops += flops
        op.bytes += sum(tensor.nbytes for tensor in _tensors((arguments, result)))
        return result


def _describe(kernel: str, arguments: tuple[Any, ...]) -> tuple[str, float]:
    shape = next((value for value in arguments if isinstance(value, ConvShape)), None)
    if shape is None:
        return TITLES.get(kernel, kernel.replace("_", " ")), 0
    x, weights = next(_tensors(arguments)), arguments[1]
    origin, direction = kernel.split("_")
    size = weights.shape[1]
    kind = (
        "depthwise"
        if shape.groups > 1 and weights.shape[3] == 1
        else f"{size}x{size}/{shape.stride_x}"
    )
    # Backward's last two arguments say which gradients are wanted.
    wanted = (value is not None and value is not False for value in arguments[-2:])
    passes = 1 if direction == "forward" else sum(wanted)
    pixels = math.prod(shape.output(x.shape, weights.shape)[:3])
    flops = 2 * passes * math.prod(weights.shape) * pixels
    return f"conv {kind} {direction}" + " (library)" * (origin == "library"), flops


def profile_step(graph: Graph, backend: Backend, batch: Batch, budget: float) -> list[Op]:
    """The ops of the fastest of a few iterations, longest first."""
    assert backend.kernels is not None
    kernels = _TimedKernels(backend.kernels)
    stepper = Stepper(
        Network(graph, seed=0).to(backend.device), replace(backend, kernels=kernels), 0
    )
    runs: list[tuple[float, list[Op]]] = []
    while len(runs) < 3 or sum(seconds for seconds, _ in runs) < budget:
        kernels.ops, start = {}, time.perf_counter()
        stepper.step(len(runs) + 1, batch)
        runs.append((time.perf_counter() - start, list(kernels.ops.values())))
    total, ops = min(runs, key=lambda run: run[0])
    ops.append(Op(OTHER, seconds=total - sum(op.seconds for op in ops)))
    return sorted(ops, key=lambda op: -op.seconds)
