"""Setting up the device and the network for a call, with no lasting change to the process.

Detecting on a CPU with the engine never imports torch, which would take longer than all the rest.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING

from darknetpy import progress
from darknetpy.engine.program import Engine, engine_has
from darknetpy.errors import UsageError
from darknetpy.graph.graph import Graph
from darknetpy.graph.table import layer_summary, table_rows
from darknetpy.graph.weights import read_floats
from darknetpy.inference.engine import EngineRuntime
from darknetpy.inference.runtime import Runtime
from darknetpy.system.hardware import Hardware, cpu_name, setup_lines

if TYPE_CHECKING:
    import torch

    from darknetpy.ops.backend import Backend

CHOICES = {"precision": ("auto", "fp32", "bf16", "fp16"), "kernels": ("auto", "native", "torch")}


def parse_hardware(
    device: str | torch.device | None, threads: int | None, precision: str, kernels: str
) -> Hardware:
    """Without `threads`, torch's own setting counts, if it is loaded."""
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
    import torch

    before = torch.get_num_threads()
    try:
        _set_threads(threads or before)
        yield
    finally:
        _set_threads(before)


def _set_threads(count: int) -> None:
    import torch

    if count != torch.get_num_threads():  # setting it empties oneDNN's cache
        torch.set_num_threads(count)


@contextmanager
def backend_for(hardware: Hardware, training: bool) -> Iterator[Backend]:
    """torch's thread count, its current GPU and its allocator's cap are put back afterwards."""
    import torch

    from darknetpy import native
    from darknetpy.ops.devices import capped_allocator, choose_backend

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


@contextmanager
def open_runtime(
    graph: Graph, weights: str, hardware: Hardware, verbose: bool
) -> Iterator[Runtime]:
    """With `verbose`, it says where the net runs, and lists its layers."""
    precision = "fp32" if hardware.precision == "auto" else hardware.precision
    if hardware.kernels != "torch" and engine_has(precision) and hardware.is_surely_cpu():
        hardware.note_missing_gpu()
        engine = Engine(graph, read_floats(graph, weights), hardware.threads, precision=precision)
        if verbose:
            kernels = f"native (ours for {engine.instruction_set})"
            setup = setup_lines(cpu_name(engine.threads), precision, kernels)
            _describe(graph, setup, lambda: table_rows(graph, lambda _: "ours"))
        yield EngineRuntime(engine)
        return

    from darknetpy.inference.network import make_predictor
    from darknetpy.model.parameters import load_network
    from darknetpy.model.table import layer_table
    from darknetpy.ops.devices import describe
    from darknetpy.selfcheck import ensure_kernels_work

    with backend_for(hardware, training=False) as backend:
        network = load_network(graph, weights)
        if verbose:
            _describe(graph, describe(backend), lambda: layer_table(graph, backend))
        ensure_kernels_work(graph, backend)
        yield make_predictor(network.to(backend.device), backend).runtime


def _describe(graph: Graph, setup: list[str], table: Callable[[], list[str]]) -> None:
    layers = table() if progress.shows_layers() else layer_summary(graph)
    progress.aside("\n".join([*setup, *layers]))
