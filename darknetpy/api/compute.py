"""Setting up the device and the network for a call, with no lasting change to the process."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace

import torch

from darknetpy import native, progress
from darknetpy.api.inputs import PathLike
from darknetpy.errors import UsageError
from darknetpy.graph.graph import Graph
from darknetpy.inference.network import make_predictor, uses_engine
from darknetpy.inference.predictor import Predictor
from darknetpy.model.network import Network
from darknetpy.model.parameters import load_weights
from darknetpy.model.table import layer_summary, layer_table
from darknetpy.ops.backend import Backend
from darknetpy.ops.devices import Hardware, capped_allocator, choose_backend, describe
from darknetpy.selfcheck import ensure_kernels_work

CHOICES = {"precision": ("auto", "fp32", "bf16", "fp16"), "kernels": ("auto", "native", "torch")}


def parse_hardware(
    device: str | torch.device | None, threads: int | None, precision: str, kernels: str
) -> Hardware:
    """Without `threads`, torch's own setting counts."""
    for name, value in ("precision", precision), ("kernels", kernels):
        if value not in CHOICES[name]:
            raise UsageError(f"{name} must be {' or '.join(CHOICES[name])}, not {value!r}.")
    if threads is not None and threads < 1:
        raise UsageError(f"threads must be 1 or more, not {threads!r}.")
    if device is None:
        return Hardware(None, threads, precision, kernels)
    if not (match := re.fullmatch(r"cpu|cuda(?::(\d+))?", str(device))):
        raise UsageError(f"device must be 'cpu', 'cuda' or such as 'cuda:1', not {device!r}.")
    return Hardware(-1 if match[0] == "cpu" else int(match[1] or 0), threads, precision, kernels)


@contextmanager
def using_threads(threads: int | None) -> Iterator[None]:
    before = torch.get_num_threads()
    try:
        _set_threads(threads or before)
        yield
    finally:
        _set_threads(before)


def _set_threads(count: int) -> None:
    if count != torch.get_num_threads():  # setting it empties oneDNN's cache
        torch.set_num_threads(count)


@contextmanager
def backend_for(hardware: Hardware, training: bool) -> Iterator[Backend]:
    """torch's thread count, its current GPU and its allocator's cap are put back afterwards."""
    gpu = torch.cuda.current_device() if torch.cuda.is_initialized() else 0
    hardware = replace(hardware, threads=hardware.threads or torch.get_num_threads())
    try:
        with using_threads(hardware.threads):
            backend = choose_backend(hardware, training, tune_allocator=False)
            with capped_allocator(backend.device) if training else nullcontext():
                yield backend
    finally:
        if training:
            native.release_buffers()
        if torch.cuda.is_initialized():
            torch.cuda.set_device(gpu)


def load_predictor(graph: Graph, weights: PathLike, backend: Backend) -> Predictor:
    network = _loaded(graph, weights)
    is_brief = sys.stderr.isatty() and not progress.shows_layers()
    layers = layer_summary(graph) if is_brief else layer_table(graph, backend, uses_engine(backend))
    progress.aside("\n".join([*describe(backend), *layers]))
    return _checked_predictor(network, backend)


def quiet_predictor(graph: Graph, weights: PathLike, backend: Backend) -> Predictor:
    """Without the description of the device and the layers."""
    return _checked_predictor(_loaded(graph, weights), backend)


def _loaded(graph: Graph, weights: PathLike) -> Network:
    network = Network(graph, seed=None)
    load_weights(network, os.fspath(weights), backbone_allowed=False)
    return network


def _checked_predictor(network: Network, backend: Backend) -> Predictor:
    ensure_kernels_work(network.graph, backend)
    return make_predictor(network.to(backend.device), backend)
