"""Our CUDA kernels against the references, on this GPU and on the user's own layers.

It runs in a child process, so that a crash or a hang becomes a message. Layers are compared one at
a time on the same inputs: through a whole untrained net, rounding would grow to hide real faults.
"""

import copy
import hashlib
import os
import pickle
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path

import torch
from torch import Tensor, nn

from darknetpy import machine, native, progress
from darknetpy.errors import DeviceError, FileError
from darknetpy.graph.graph import Graph
from darknetpy.graph.layers import IMAGE, Layer, Shape
from darknetpy.model.heads import Head
from darknetpy.model.layers import Convolution, Pass
from darknetpy.model.network import build_layer
from darknetpy.ops.activation import Activation
from darknetpy.ops.backend import Backend
from darknetpy.ops.head import Truths
from darknetpy.ops.nms import Suppression, nms
from darknetpy.ops.sgd import Sgd, sgd
from darknetpy.ops.shortcut import shortcut
from darknetpy.ops.source import Source, materialise

CHILD = (sys.executable, "-P", "-m", "darknetpy.selfcheck")
TIMEOUT = 300  # seconds; a card newer than the build first has to compile the kernels
IMAGES = 2
# As a share of the norm. bf16 keeps 8 bits, and the two paths round at different points.
TOLERANCES = {torch.float32: 1e-3, torch.bfloat16: 2**-5}

Comparison = tuple[str, Tensor, Tensor]  # what it is, ours, the reference's


def ensure_kernels_work(graph: Graph, backend: Backend) -> None:
    if backend.kernels is not None and backend.kernels.on_gpu:
        library = Path(str(native.cuda_extension().__file__)).stat()
        card = torch.cuda.get_device_properties(backend.device)
        identity = (
            library.st_size,
            library.st_mtime_ns,
            torch.__version__,
            card.name,
            str(card.uuid),
        )
        check_once(graph, backend, repr(identity))


def check_once(
    graph: Graph,
    backend: Backend,
    identity: str,
    child: Sequence[str] = CHILD,
    timeout: float = TIMEOUT,
) -> None:
    """Remembers a pass for this build and card (`identity`), these layers and these settings."""
    settings = backend.dtype, backend.use_cudnn
    key = repr((identity, settings, graph.net.channels, [(x, x.inputs) for x in graph.layers]))
    marker = machine.cache_folder() / "selfcheck" / hashlib.sha256(key.encode()).hexdigest()
    if marker.exists():
        return
    progress.say("Checking our kernels against PyTorch on this GPU, once for this network...")
    if fault := _run_child(child, pickle.dumps((graph, backend.device, *settings)), timeout):
        raise DeviceError(
            f"Our CUDA kernels failed their check on this GPU: {fault}\n"
            "Add -kernels torch to run on the GPU with PyTorch's ops instead."
        )
    try:
        marker.parent.mkdir(parents=True, exist_ok=True)
        marker.touch()
    except OSError as error:
        progress.warn(f"cannot write to {marker.parent} ({error.strerror}); the check will repeat.")


def _run_child(child: Sequence[str], request: bytes, timeout: float) -> str | None:
    # The child must import what we did, and nothing from the current folder (-P).
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    try:
        result = subprocess.run(
            child, input=request, capture_output=True, timeout=timeout, env=environment
        )
    except subprocess.TimeoutExpired:
        return f"it hung for {timeout:g} seconds."
    if result.returncode == 0:
        return None
    if result.returncode < 0:
        return f"it crashed with signal {-result.returncode}."
    lines = result.stderr.decode(errors="replace").strip().splitlines()
    errors = [line for line in lines if "Error" in line]
    return (errors or lines or [f"it exited with status {result.returncode}."])[-1]


def first_mismatch(graph: Graph, backend: Backend) -> str | None:
    torch.manual_seed(0)
    with backend.library_settings():
        for what, ours, reference in _comparisons(graph, backend):
            difference = (ours.double() - reference.double()).norm()
            error = float(difference / reference.double().norm().clamp(min=1e-6))
            if not error <= TOLERANCES[backend.dtype]:
                return f"{what} differs from the reference by {error:.1%}."
    return None


def _small_shapes(graph: Graph) -> dict[int, Shape]:
    for side in (64, 128):
        with suppress(FileError):  # this net does not take that size
            return graph.shapes_at(side + 64, side)
    return graph.shapes


def _comparisons(graph: Graph, backend: Backend) -> Iterator[Comparison]:
    shapes, done = _small_shapes(graph), set[tuple[Layer, tuple[Shape, ...]]]()
    clock = torch.tensor([1, 0], device=backend.device)
    run = Pass(backend, shapes[-1].width, shapes[-1].height, clock)
    for spec in graph.layers:
        sizes = tuple(shapes[link] for link in spec.inputs)
        if (spec, sizes) in done:
            continue
        done.add((spec, sizes))
        layer = _random_layer(graph, spec, backend)
        inputs = [torch.randn(IMAGES, h, w, c).to(backend.device) for c, h, w in sizes]
        if isinstance(layer, Head):
            found = _compare_head(layer, inputs[0], graph.last_head.classes, run)
        else:
            inputs = [x.to(backend.dtype) for x in inputs]
            if spec.inputs == (IMAGE,):
                inputs = [torch.randint_like(inputs[0], 256, dtype=torch.uint8)]
            found = chain(
                _compare_training(layer, inputs, run), _compare_inference(layer, inputs, run)
            )
        for what, ours, reference in found:
            yield f"the {what} of layer {spec.index} ({spec.place})", ours, reference
    yield from _compare_sgd_and_nms(backend)


def _random_layer(graph: Graph, spec: Layer, backend: Backend) -> nn.Module:
    layer = build_layer(graph, spec)
    if isinstance(layer, Convolution):
        for part in (*layer.parameters(), *layer.buffers()):
            part.detach().uniform_(0.5, 1)
        layer.randomise(torch.default_generator)
        layer.weights.data = layer.weights.data.to(backend.dtype).float()
    return layer.to(backend.device)


def _output(layer: nn.Module, inputs: list[Tensor], run: Pass) -> Tensor:
    """As in a network, each input is bytes, or is read through an activation by the kernels."""
    backend, sources = run.backend, []
    for x in inputs:
        if x.dtype == torch.uint8:
            sources.append(
                Source(x if backend.kernels else materialise(backend, Source(x), backend.dtype))
            )
        else:
            sources.append(
                shortcut(backend, [Source(x), Source(torch.zeros_like(x))], Activation.relu)
            )
    return materialise(backend, layer(sources, run), torch.float32)


def _compare_inference(layer: nn.Module, inputs: list[Tensor], run: Pass) -> list[Comparison]:
    with torch.no_grad():
        ours, reference = (
            _output(layer, inputs, replace(run, backend=backend, clock=None))
            for backend in (run.backend, run.backend.references())
        )
    return [("output at inference", ours, reference)]


def _compare_training(layer: nn.Module, inputs: list[Tensor], run: Pass) -> Iterator[Comparison]:
    outputs, leaves, statistics = [], [], []
    for backend in (run.backend, run.backend.references()):
        module, xs = (
            copy.deepcopy(layer),
            [x.clone().requires_grad_(x.is_floating_point()) for x in inputs],
        )
        outputs.append(_output(module, xs, replace(run, backend=backend, momentum=0.5)))
        leaves.append([leaf for leaf in (*xs, *module.parameters()) if leaf.requires_grad])
        statistics.append(module.buffers())
    yield "output", outputs[0].detach(), outputs[1].detach()
    for moved, expected in zip(*statistics, strict=True):
        yield "rolling statistics", moved, expected
    if leaves[0]:
        # Where rounding put the two on different sides of an activation's kink, neither is wrong.
        dy = torch.randn_like(outputs[0]) * ((outputs[0] > 0) == (outputs[1] > 0))
        ours, reference = map(torch.autograd.grad, outputs, leaves, [dy, dy])
        for pair in zip(ours, reference, strict=True):
            yield "gradient", *pair


def _compare_head(head: Head, x: Tensor, classes: int, run: Pass) -> Iterator[Comparison]:
    sizes = 0.05 + 0.9 * torch.rand(IMAGES, 8, 1) ** 2 * (0.5 + torch.rand(IMAGES, 8, 2) / 2)
    rows = torch.cat([torch.randint(classes, (IMAGES, 8, 1)), torch.rand(IMAGES, 8, 2), sizes], 2)
    truths, plain = (
        Truths.of(list(rows.numpy()), x.device),
        replace(run, backend=run.backend.references()),
    )
    x = x.sigmoid() if getattr(head.spec, "new_coords", False) else x
    yield "detections", head.decode(x, run), head.decode(x, plain)
    yield from zip(
        ("deltas", "cost"), head.loss(x, truths, run), head.loss(x, truths, plain), strict=True
    )


def _compare_sgd_and_nms(backend: Backend) -> Iterator[Comparison]:
    ours = torch.randn(3, 1001).to(backend.device)
    reference, step = ours.clone(), Sgd(ours.new_tensor([0.1]), 0.9, 0.5, 0.25, 700)
    sgd(backend, step, *ours)
    sgd(backend.references(), step, *reference)
    yield "the SGD update", ours, reference
    boxes = (torch.rand(600, 4) * 0.4 + 0.05).to(backend.device)
    starts = torch.tensor([0, 500, 600], dtype=torch.int32, device=backend.device)
    rule = Suppression(0.45, True, 0.6)
    yield "NMS", nms(backend, boxes, starts, rule), nms(backend.references(), boxes, starts, rule)


def main() -> None:
    graph, device, dtype, use_cudnn = pickle.load(sys.stdin.buffer)
    torch.cuda.set_device(device)
    sys.exit(first_mismatch(graph, Backend(device, dtype, native.cuda_kernels(device), use_cudnn)))


if __name__ == "__main__":
    main()
