"""What each of a step's faster paths is worth: one net's speed with it on and off.

Each is set against the default, which has CUDA graphs. Augmentation is measured with the real
loader, on the two cores that Colab has.
"""

import os
import sys
import tempfile
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import torch

from darknetpy.bench import images
from darknetpy.model.placement import Placement
from darknetpy.ops import backend as backend_module
from darknetpy.ops.cudnn import cudnn_settings
from darknetpy.training.memory.planner import MemoryPlanner
from darknetpy.training.optim.optimiser import Optimiser
from darknetpy.training.step import accumulation
from gpu_check.nets import backend_on, graph_of
from gpu_check.targets import IMAGES, Ours, apart

BASELINE = "the default"
NO_GRAPHS = "without CUDA graphs"
# -cudnn_benchmark does two things: it lets cuDNN use engines that do not repeat, and times them.
UNREPEATABLE = "without cuDNN's determinism"
BENCHMARK = "with -cudnn_benchmark"
# What users cannot turn off: the function that provides it, and an answer that does not.
SWITCHES = {
    "without kept inputs": (MemoryPlanner, "keeps_inputs", False),
    "without 16-bit weights": (Optimiser, "_round_weights", {}),
    "without joint gradient sums": (accumulation, "_reached_once", []),
    "without pooled routes": (Placement, "_fuse_pools", None),
}
CORES = 2
ON_HOST = "augmenting on the CPU"
ON_GPU = "augmenting on the GPU"
NOTHING_KEPT = "on the GPU, with no images kept"


def measure_loading(name, device, dataset, way):
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORES])
    backend = backend_on(device, "auto")
    switch = nullcontext()
    if way == NOTHING_KEPT:
        switch = patch.object(MemoryPlanner, "gpu_cache_limit", return_value=0)
    with switch:
        run = Ours(graph_of(name, device), backend, dataset, backend.on_gpu, way != ON_HOST)
    return run.time_with_loader(way)


@contextmanager
def unrepeatable_settings(benchmark):
    with cudnn_settings(benchmark):
        torch.backends.cudnn.deterministic = False
        yield


def measure(name, device, dataset, way):
    backend = replace(backend_on(device, "auto"), cudnn_benchmark=way == BENCHMARK)
    switch = nullcontext()
    if way in SWITCHES:
        owner, function, answer = SWITCHES[way]
        switch = patch.object(owner, function, return_value=answer)
    if way == UNREPEATABLE:
        switch = patch.object(backend_module, "cudnn_settings", unrepeatable_settings)
    with switch:
        graphs = backend.on_gpu and way != NO_GRAPHS
        return Ours(graph_of(name, device), backend, dataset, graphs).time_on_device(way)


def summary(rates):
    """Each rate against the first."""
    (title, baseline), *others = rates.items()
    if not baseline:
        return f"{title} failed"
    changes = [
        f"{way} {rate / baseline - 1:+.1%}" if rate else f"{way} FAILED" for way, rate in others
    ]
    return "; ".join([f"{title} {baseline:.0f} img/s", *changes])


def main(device, name):
    graph = graph_of(name, device)
    print(f"{name:<40}{'img/s':>9}{'peak GB':>9}")
    with tempfile.TemporaryDirectory() as folder:
        count = 2 if device == "cpu" else IMAGES
        dataset = apart(images.generate, Path(folder), count, (640, 480), graph.last_head.classes)
        ways = BASELINE, NO_GRAPHS, UNREPEATABLE, BENCHMARK, *SWITCHES
        rates = {way: apart(measure, name, device, dataset, way) for way in ways}
        ways = ON_HOST, ON_GPU, NOTHING_KEPT
        loading = {way: apart(measure_loading, name, device, dataset, way) for way in ways}
    print(f"{summary(rates)}. On {CORES} cores, {summary(loading)}")
    return int(not all((rates | loading).values()))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
