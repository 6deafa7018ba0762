"""Our CUDA kernels against the references, on this GPU and on the user's own layers.

It runs in a child process, so that a crash or a hang becomes a message. Where the card
admits no second process, it runs in this one.
"""

import hashlib
import pickle
import sys
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import torch
from torch import Tensor

from darknetpy import native, progress
from darknetpy.errors import DeviceError
from darknetpy.graph.graph import Graph
from darknetpy.ops.backend import Backend
from darknetpy.selfcheck.layers import compare_layers
from darknetpy.selfcheck.others import compare_others
from darknetpy.system import child, machine

CHILD = child.module(__name__)
TIMEOUT = 300  # seconds; a card newer than the build first has to compile the kernels
CANNOT_OPEN = "the GPU admits no second process"  # what the child then prints
# As a share of the norm. bf16 keeps 8 bits and fp16 11, and the paths round at different points.
TOLERANCES = {torch.float32: 1e-3, torch.bfloat16: 2**-5, torch.float16: 2**-8}


def ensure_kernels_work(graph: Graph, backend: Backend) -> None:
    if backend.kernels is not None and backend.kernels.on_gpu:
        check_once(graph, backend, identity_of(backend.device))


def identity_of(device: torch.device) -> str:
    """Of this build, this torch and this card."""
    library = Path(str(native.cuda_extension().__file__)).stat()
    card = torch.cuda.get_device_properties(device)
    build = library.st_size, library.st_mtime_ns
    return repr((*build, torch.__version__, card.name, str(card.uuid)))


def marker_of(graph: Graph, backend: Backend, identity: str) -> Path:
    """The file that remembers a pass for this identity, these layers and these settings."""
    settings = backend.dtype, backend.use_cudnn
    key = repr((identity, settings, graph.net.channels, [(x, x.inputs) for x in graph.layers]))
    return machine.cache_folder() / "selfcheck" / hashlib.sha256(key.encode()).hexdigest()


def remember(marker: Path) -> None:
    try:
        marker.parent.mkdir(parents=True, exist_ok=True)
        marker.touch()
    except OSError as error:
        progress.warn(f"cannot write to {marker.parent} ({error.strerror}); the check will repeat.")


def ask_child(command: Sequence[str], graph: Graph, backend: Backend, timeout: float) -> str | None:
    """The fault that it finds, if any. The child calls `read_request`."""
    request = pickle.dumps((graph, backend.device, backend.dtype, backend.use_cudnn))
    outcome = child.run(command, timeout, request)
    return CANNOT_OPEN if CANNOT_OPEN in outcome.output else outcome.fault


def read_request() -> tuple[Graph, Backend]:
    graph, device, dtype, use_cudnn = pickle.load(sys.stdin.buffer)
    try:
        torch.cuda.set_device(device)
        torch.ones(1, device=device).item()
    except RuntimeError:
        # The parent has done just this. So the card is in exclusive-process mode, or is full.
        print(CANNOT_OPEN)
        sys.exit(1)
    return graph, Backend(device, dtype, native.cuda_kernels(device), use_cudnn)


def check_once(
    graph: Graph,
    backend: Backend,
    identity: str,
    command: Sequence[str] = CHILD,
    timeout: float = TIMEOUT,
) -> None:
    marker = marker_of(graph, backend, identity)
    if marker.exists():
        return
    progress.say("Checking our kernels against PyTorch on this GPU, once for this network...")
    fault = ask_child(command, graph, backend, timeout)
    if fault == CANNOT_OPEN:
        progress.say(f"The check runs in this process, since {CANNOT_OPEN}.")
        fault = _check_here(graph, backend)
    if fault:
        raise DeviceError(
            f"Our CUDA kernels failed their check on this GPU: {fault}\n"
            "Add -kernels torch to run on the GPU with PyTorch's ops instead. "
            "`darknetpy doctor` may tell more."
        )
    remember(marker)


def _check_here(graph: Graph, backend: Backend) -> str | None:
    gpus = [backend.device] if backend.device.type == "cuda" else []
    # The caller may be detecting, or inside autocast, and has random numbers of its own.
    with (
        torch.random.fork_rng(gpus),
        torch.inference_mode(False),
        torch.enable_grad(),
        torch.autocast(backend.device.type, enabled=False),
    ):
        try:
            return first_mismatch(graph, backend)
        except RuntimeError as error:
            return str(error).splitlines()[0]


def error_of(ours: Tensor, reference: Tensor) -> float:
    """As a share of the reference's norm."""
    ours, reference = ours.float(), reference.float()
    return float((ours - reference).norm() / reference.norm().clamp(min=1e-6))


def first_mismatch(graph: Graph, backend: Backend) -> str | None:
    torch.default_generator.manual_seed(0)
    if backend.device.type == "cuda":
        with torch.cuda.device(backend.device):
            torch.cuda.manual_seed(0)
    with backend.library_settings():
        for what, *pair in chain(compare_layers(graph, backend), compare_others(backend)):
            if not (error := error_of(*pair)) <= TOLERANCES[backend.dtype]:
                return f"{what} differs from the reference by {error:.1%}."
    return None
