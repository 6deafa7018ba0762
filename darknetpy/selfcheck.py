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
from pathlib import Path

import torch
from torch import Tensor, nn

from darknetpy import native, progress
from darknetpy.errors import DeviceError, FileError
from darknetpy.graph.graph import Graph
from darknetpy.graph.layers import Layer, Shape
from darknetpy.model.heads import Head
from darknetpy.model.layers import Convolution, Pass
from darknetpy.model.network import build_layer
from darknetpy.ops.backend import Backend
from darknetpy.ops.head import Truths
from darknetpy.ops.nms import Suppression, nms
from darknetpy.ops.sgd import Sgd, sgd
from darknetpy.ops.source import Source, materialise

CHILD = (sys.executable, "-m", "darknetpy.selfcheck")
TIMEOUT = 300  # seconds; a card newer than the build first has to compile the kernels
IMAGES = 2
# As a share of the norm. bf16 keeps 8 bits, and the two paths round at different points.
TOLERANCES = {torch.float32: 1e-3, torch.bfloat16: 2**-5}

Comparison = tuple[str, Tensor, Tensor]  # what it is, ours, the reference's


def ensure_kernels_work(graph: Graph, backend: Backend) -> None:
    if backend.kernels is not None and backend.kernels.on_gpu:
        library = Path(str(native.cuda_extension().__file__)).stat()
        card = torch.cuda.get_device_properties(backend.device)
        identity = library.st_size, library.st_mtime_ns, torch.__version__, card.name, card.uuid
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
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    marker = cache / "darknetpy/selfcheck" / hashlib.sha256(key.encode()).hexdigest()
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
    try:
        result = subprocess.run(child, input=request, capture_output=True, timeout=timeout)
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
        layer = build_layer(graph, spec)
        if isinstance(layer, Convolution):
            layer.randomise(torch.default_generator)
            layer.weights.data = layer.weights.data.to(backend.dtype).float()
        layer.to(backend.device)
        inputs = [torch.randn(IMAGES, h, w, c).to(backend.device) for c, h, w in sizes]
        if isinstance(layer, Head):
            found = _compare_head(layer, inputs[0], graph.last_head.classes, run)
        else:
            found = _compare_layer(layer, [x.to(backend.dtype) for x in inputs], run)
        for what, ours, reference in found:
            yield f"the {what} of layer {spec.index} ({spec.place})", ours, reference
    yield from _compare_sgd_and_nms(backend)


def _compare_layer(layer: nn.Module, inputs: list[Tensor], run: Pass) -> Iterator[Comparison]:
    outputs, leaves = [], []
    for backend in (run.backend, run.backend.references()):
        module, xs = copy.deepcopy(layer), [x.clone().requires_grad_() for x in inputs]
        output = module([Source(x) for x in xs], replace(run, backend=backend))
        outputs.append(materialise(backend, output, torch.float32))
        leaves.append([*xs, *module.parameters()])
    yield "output", outputs[0].detach(), outputs[1].detach()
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
