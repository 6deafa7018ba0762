"""The trainers that take turns. Each has its own process, for its own allocator and peak memory."""

import itertools
import multiprocessing
import os
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any, Protocol

import torch

from darknetpy.bench.eager import EagerMode, EagerTrainer
from darknetpy.bench.profile import best_seconds
from darknetpy.dataset.index import Dataset
from darknetpy.errors import DeviceError
from darknetpy.graph.graph import Graph
from darknetpy.loader.batches import Loader
from darknetpy.model.network import Network
from darknetpy.ops.backend import Backend
from darknetpy.ops.devices import DTYPES, Hardware, choose_backend, synchronise
from darknetpy.system import machine, usage
from darknetpy.training.step.stepper import Stepper


class Contestant(Protocol):
    def train(self, iterations: int) -> float:
        """Returns the seconds that they took."""

    def peak_bytes(self) -> int: ...

    def close(self) -> None: ...


@dataclass(frozen=True)
class Job:
    graph: Graph
    dataset: Dataset
    hardware: Hardware

    @property
    def loader_threads(self) -> int:
        return self.hardware.threads or machine.cores()


def _eager_backend(hardware: Hardware) -> Backend:
    """Eager PyTorch reuses freed memory and asks for huge pages, as we do."""
    os.environ["THP_MEM_ALLOC_ENABLE"] = "1"
    usage.keep_freed_memory()
    return choose_backend(replace(hardware, kernels="torch"), training=True)


def _try_eager_modes(job: Job) -> EagerMode:
    backend = _eager_backend(job.hardware)
    precisions = {backend.precision}
    if backend.device.type == "cpu" and job.hardware.precision == "auto":
        precisions.add("fp32")
        if torch.ops.mkldnn._is_mkldnn_bf16_supported():
            precisions.add("bf16")

    def seconds(mode: EagerMode) -> float:
        trainer = EagerTrainer(
            job.graph, backend.device, DTYPES[mode.precision], mode.channels_last
        )
        return best_seconds(trainer.step, backend.device, 0)

    modes = itertools.starmap(EagerMode, itertools.product(sorted(precisions), (True, False)))
    return min(modes, key=seconds)


def fastest_eager_mode(job: Job) -> EagerMode:
    """Tried in a process of its own, so that a slower mode's memory counts in no peak."""
    with closing(_Child("eager")) as child:
        mode: EagerMode = child.ask(_try_eager_modes, job)
    return mode


class _Worker:
    """Lives in the child process."""

    def __init__(self, job: Job, kind: str | EagerMode) -> None:
        self.loader: Loader | None = None
        if isinstance(kind, EagerMode):
            self.device = _eager_backend(job.hardware).device
            eager = EagerTrainer(job.graph, self.device, DTYPES[kind.precision], kind.channels_last)
            self.step: Callable[[], object] = eager.step
            return
        hardware = job.hardware if kind == "ours" else replace(job.hardware, kernels="torch")
        backend = choose_backend(hardware, training=True)
        self.device = backend.device
        stepper = Stepper(Network(job.graph, seed=0).to(backend.device), backend, seed=0)
        self.loader = Loader(job.graph, job.dataset, 0, job.loader_threads)
        stepper.augment_for(self.loader)
        batches = enumerate(self.loader.batches(itertools.count(1), None, stepper.allocate), 1)
        self.step = lambda: stepper.start(*next(batches))

    def train(self, iterations: int) -> float:
        start = time.perf_counter()
        for _ in range(iterations):
            self.step()
        synchronise(self.device)
        # Otherwise the loader would work ahead for free during another trainer's turn.
        if self.loader:
            self.loader.wait()
        return time.perf_counter() - start

    def peak_bytes(self) -> int:
        if self.device.type == "cuda":
            return torch.cuda.max_memory_allocated(self.device)
        return usage.peak_bytes(os.getpid())


_workers: list[_Worker] = []


def _start(job: Job, kind: str | EagerMode) -> None:
    _workers.append(_Worker(job, kind))


def _call(method: str, *arguments: int) -> Any:
    return getattr(_workers[0], method)(*arguments)


class _Child:
    def __init__(self, name: str) -> None:
        self._name = name
        self._process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))

    def ask(self, function: Callable[..., Any], *arguments: object) -> Any:
        try:
            return self._process.submit(function, *arguments).result()
        except BrokenProcessPool as error:
            raise DeviceError(
                f"The {self._name} trainer's process died, most likely for lack of memory: bench "
                "keeps three trainers loaded. Try -set batch=4 -set subdivisions=1."
            ) from error

    def close(self) -> None:
        self._process.shutdown(cancel_futures=True)


class TorchTrainer:
    """`kind` is ours, torch (the whole of -kernels torch), or a mode of eager PyTorch."""

    def __init__(self, job: Job, kind: str | EagerMode) -> None:
        self._child = _Child("eager" if isinstance(kind, EagerMode) else kind)
        self._child.ask(_start, job, kind)

    def train(self, iterations: int) -> float:
        return float(self._child.ask(_call, "train", iterations))

    def peak_bytes(self) -> int:
        return int(self._child.ask(_call, "peak_bytes"))

    def close(self) -> None:
        self._child.close()
