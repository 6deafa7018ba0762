"""A whole benchmark, from top to bottom."""

import hashlib
import os
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from darknetpy import __version__
from darknetpy.bench import images, loading, parts
from darknetpy.bench.profile import machine_limits, profile_step
from darknetpy.bench.race import race
from darknetpy.bench.results import Results
from darknetpy.bench.trainers import Contestant, Job, TorchTrainer, fastest_eager_mode
from darknetpy.dataset.index import Dataset
from darknetpy.errors import DeviceError, UsageError
from darknetpy.graph.graph import Graph
from darknetpy.graph.heads import Head
from darknetpy.loader.batches import Loader
from darknetpy.ops.backend import Backend
from darknetpy.ops.devices import Hardware, choose_backend, device_name

# A rate of 0 does the same work, and keeps an untrained net from diverging into NaN arithmetic.
OVERRIDES = {"learning_rate": "0", "policy": "constant", "max_batches": "100000000"}

# These hold torch, our kernels, oneDNN and MKL to AVX2, on a processor that has more.
AVX2_SETTINGS = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}


def is_held_to_avx2() -> bool:
    held = [name for name, value in AVX2_SETTINGS.items() if os.environ.get(name) == value]
    if 0 < len(held) < len(AVX2_SETTINGS):
        settings = " ".join(f"{name}={value}" for name, value in AVX2_SETTINGS.items())
        raise UsageError(
            f"{held[0]} holds only some of the code to AVX2, so the race would be unfair. "
            f"Set all of these, or none: {settings}"
        )
    return bool(held)


def steady(graph: Graph) -> Graph:
    """The net as it is timed: at the cfg's own size, with every layer learning."""
    layers = (replace(x, random=0) if isinstance(x, Head) else x for x in graph.layers)
    return replace(graph, layers=tuple(replace(x, stopbackward=0) for x in layers))


class Benchmark:
    def __init__(self, graph: Graph, hardware: Hardware) -> None:
        self.graph, self.hardware = steady(graph), hardware
        self.held_to_avx2 = is_held_to_avx2()
        self.backend: Backend = choose_backend(hardware, training=True)
        if self.backend.kernels is None:
            raise DeviceError("bench times our kernels, and this GPU has none. Add -nogpu.")

    def settings(self) -> dict[str, Any]:
        net = self.graph.net
        shapes = [tuple(shape) for shape in self.graph.shapes.values()]
        return {
            "layers": hashlib.sha256(repr(shapes[1:]).encode()).hexdigest()[:12],
            **{key: getattr(net, key) for key in ("width", "height", "batch", "subdivisions")},
            "precision": self.backend.precision,
            "threads": torch.get_num_threads(),
            "device": self.backend.device.type,
        }

    def run(
        self,
        dataset: Dataset | None,
        seconds: float,
        darknet: str | None,
        overrides: Mapping[str, str],
        settle: bool,
    ) -> Results:
        graph, backend, budget = self.graph, self.backend, seconds / 40
        with tempfile.TemporaryDirectory(prefix="darknetpy-") as name:
            folder = Path(name)
            dataset = dataset or images.generate(folder, 32, (640, 480), graph.last_head.classes)
            job = Job(graph, dataset, self.hardware)
            with ExitStack() as stack:
                trainers: dict[str, Contestant] = {}
                if darknet:
                    from darknetpy.bench.darknet import DarknetTrainer  # which needs POSIX

                    peer = stack.enter_context(
                        closing(DarknetTrainer(darknet, job, overrides, folder))
                    )
                    peer.train(1)  # which also pauses it
                eager = fastest_eager_mode(job)
                for kind in ("ours", "torch"):
                    trainers[kind] = stack.enter_context(closing(TorchTrainer(job, kind)))
                trainers["eager"] = stack.enter_context(closing(TorchTrainer(job, eager)))
                if darknet:
                    trainers["darknet"] = peer
                speeds = race(trainers, graph.net.batch, seconds, settle)
                peaks = {name: trainer.peak_bytes() for name, trainer in trainers.items()}

            (batch,) = Loader(graph, dataset, 0, job.loader_threads).batches([1])
            ops = profile_step(graph, backend, batch, budget)
            gflops, gbytes = machine_limits(backend, budget / 2)
            inference = parts.inference_speeds(graph, choose_backend(self.hardware, False), budget)
            loader = loading.loader_speeds(job, budget)
        machine = {
            "device": device_name(backend),
            "kernels": backend.kernels and backend.kernels.name,
            "held_to_avx2": self.held_to_avx2,
            "eager": str(eager),
            "darknetpy": __version__,
            "torch": torch.__version__,
            "gflops": gflops,
            "gbytes_per_second": gbytes,
        }
        return Results(self.settings(), machine, speeds, peaks, ops, inference, loader)
