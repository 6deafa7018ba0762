"""The trainers that take turns. Each has its own process, for its own allocator and peak memory."""

import itertools
import multiprocessing
import os
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, replace
from typing import Any, Protocol

import torch

from darknetpy import machine
from darknetpy.bench.eager import EagerTrainer
from darknetpy.dataset.index import Dataset
from darknetpy.errors import DeviceError
from darknetpy.graph.graph import Graph
from darknetpy.loader.batches import Loader
from darknetpy.model.network import Network
from darknetpy.ops.devices import Hardware, choose_backend, synchronise
from darknetpy.training.step import Stepper


class Trainer(Protocol):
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


class _Worker:
    """Lives in the child process."""

    def __init__(self, job: Job, kind: str) -> None:
        hardware = job.hardware if kind == "ours" else replace(job.hardware, kernels="torch")
        backend = choose_backend(hardware, training=True, tune_allocator=kind != "eager")
        self.device, self.loader = backend.device, None
        if kind == "eager":
            self.step: Callable[[], object] = EagerTrainer(
                job.graph, backend.device, backend.dtype
            ).step
            return
        stepper = Stepper(Network(job.graph, seed=0).to(backend.device), backend, seed=0)
        self.loader = Loader(job.graph, job.dataset, 0, job.loader_threads)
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
        return machine.peak_bytes(os.getpid())


_workers: list[_Worker] = []


def _start(job: Job, kind: str) -> None:
    _workers.append(_Worker(job, kind))


def _call(method: str, *arguments: int) -> Any:
    return getattr(_workers[0], method)(*arguments)


class TorchTrainer:
    """`kind` is ours, torch (the whole of -kernels torch) or eager (see eager.py)."""

    def __init__(self, job: Job, kind: str) -> None:
        self.kind = kind
        self._process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        self._ask(_start, job, kind)

    def train(self, iterations: int) -> float:
        return float(self._ask(_call, "train", iterations))

    def peak_bytes(self) -> int:
        return int(self._ask(_call, "peak_bytes"))

    def close(self) -> None:
        self._process.shutdown(cancel_futures=True)

    def _ask(self, function: Callable[..., Any], *arguments: object) -> Any:
        try:
            return self._process.submit(function, *arguments).result()
        except BrokenProcessPool as error:
            raise DeviceError(
                f"The {self.kind} trainer's process died, most likely for lack of memory: bench "
                "keeps three trainers loaded. Try -set batch=4 -set subdivisions=1."
            ) from error
