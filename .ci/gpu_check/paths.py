"""What each of a step's faster paths is worth: one net's speed with it on and off.

All but the first are measured without CUDA graphs, which would hide what they save the host.
"""

import sys
import tempfile
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

from darknetpy.bench import images
from darknetpy.model.placement import Placement
from darknetpy.training.memory.planner import MemoryPlanner
from darknetpy.training.optim.optimiser import Optimiser
from darknetpy.training.step import accumulation
from gpu_check.nets import backend_on, graph_of
from gpu_check.targets import IMAGES, Ours, apart

BASELINE = "without CUDA graphs"
GRAPHS = "with CUDA graphs"
BENCHMARK = "with -cudnn_benchmark"
# What users cannot turn off: the function that provides it, and an answer that does not.
SWITCHES = {
    "without kept inputs": (MemoryPlanner, "keeps_inputs", False),
    "without 16-bit weights": (Optimiser, "_round_weights", {}),
    "without joint gradient sums": (accumulation, "_reached_once", []),
    "without pooled routes": (Placement, "_fuse_pools", None),
}


def measure(name, device, dataset, way):
    backend = replace(backend_on(device, "auto"), cudnn_benchmark=way == BENCHMARK)
    switch = nullcontext()
    if way in SWITCHES:
        owner, function, answer = SWITCHES[way]
        switch = patch.object(owner, function, return_value=answer)
    with switch:
        return Ours(graph_of(name, device), backend, dataset, way == GRAPHS).time_on_device(way)


def summary(rates):
    baseline = rates[BASELINE]
    if not baseline:
        return f"{BASELINE} failed"
    changes = [
        f"{way} {rate / baseline - 1:+.1%}" if rate else f"{way} FAILED"
        for way, rate in rates.items()
        if way != BASELINE
    ]
    return "; ".join([f"{baseline:.0f} img/s", *changes])


def main(device, name):
    graph = graph_of(name, device)
    print(f"{name:<40}{'img/s':>9}{'peak GB':>9}")
    with tempfile.TemporaryDirectory() as folder:
        count = 2 if device == "cpu" else IMAGES
        dataset = apart(images.generate, Path(folder), count, (640, 480), graph.last_head.classes)
        ways = BASELINE, GRAPHS, BENCHMARK, *SWITCHES
        rates = {way: apart(measure, name, device, dataset, way) for way in ways}
    print(summary(rates))
    return int(not all(rates.values()))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
