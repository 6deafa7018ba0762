"""The nets that have budgets, and one step of each."""

import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from darknetpy.bench import images
from darknetpy.bench.run import steady
from darknetpy.dataset.index import Dataset
from darknetpy.graph.graph import load_graph
from darknetpy.loader.batches import Loader
from darknetpy.model.network import Network
from darknetpy.training.memory import planner
from darknetpy.training.step.stepper import Stepper
from gpu_budget import ROOT
from gpu_budget.counting import CUDNN, OURS, TORCH, CountingGpu

BATCH = 64
PHOTO = (640, 480)
FREE_MEMORY = 80_000_000_000  # an H100's


class Budget(NamedTuple):
    net: str
    size: int
    launches: int  # of any origin, without CUDA graphs
    gigabytes: float  # that our kernels read and write


BUDGETS = [Budget("yolov4-tiny", 416, 240, 7.5), Budget("yolov4", 608, 1200, 105)]


def photos(folder):
    """A batch's worth, as links to one file. The first step leaves them all on the card."""
    one = images.generate(folder, 1, PHOTO, 1)
    paths = [folder / f"{number}.jpg" for number in range(BATCH)]
    for path in paths:
        path.symlink_to(one.images[0])
    starts = np.arange(BATCH + 1) * len(one.boxes)
    return Dataset("photos", list(map(str, paths)), np.tile(one.boxes, (BATCH, 1)), starts)


def count_step(net, size, free_memory=FREE_MEMORY):
    """The second step of the published cfg in bf16, from the upload to the reading of its loss."""
    settings = {"batch": str(BATCH), "width": str(size), "height": str(size)}
    graph = steady(load_graph(str(ROOT / f"cfg/{net}.cfg"), settings))
    with (
        tempfile.TemporaryDirectory() as folder,
        pytest.MonkeyPatch.context() as patch,
        CountingGpu(patch) as gpu,
    ):
        patch.setattr(planner, "room", lambda _: free_memory)
        backend = gpu.backend()
        with backend.device:
            network = Network(graph, seed=None)
        memory = planner.MemoryPlanner(graph, backend)
        stepper = Stepper(network, backend, 0, memory)
        loader = Loader(graph, photos(Path(folder)), 0, 1)
        stepper.augment_for(loader)
        for iteration in 1, 2:
            gpu.counts.clear()
            (batch,) = loader.batches([iteration], stepper.slots, stepper.allocate)
            stepper.start(iteration, batch)
    return gpu, memory


def table(gpu):
    rows = sorted(gpu.counts.items(), key=lambda row: (row[0][0], -row[1].launches))
    return [
        f"  {origin:<7}{name:<22}{count.launches:>9}{count.bytes / 1e9:>9.2f}"
        for (origin, name), count in rows
    ]


def judge(budget, gpu):
    """The figures in words, and whether they are within the budget."""
    launches = gpu.total(OURS, CUDNN, TORCH).launches
    gigabytes = gpu.total(OURS).bytes / 1e9
    holds = launches <= budget.launches and gigabytes <= budget.gigabytes
    words = (
        f"{budget.net}: {launches} launches of {budget.launches}, "
        f"{gigabytes:.2f} GB of {budget.gigabytes:g}"
    )
    return words if holds else f"{words}, OVER", holds


def main(budgets=BUDGETS):
    verdicts = []
    for budget in budgets:
        gpu, memory = count_step(budget.net, budget.size)
        title = f"{budget.net} at {budget.size}, batch={BATCH}"
        print(f"{title:<31}{'launches':>9}{'GB':>9}", *table(gpu), sep="\n")
        print(f"  Its tensors peak at {gpu.order.peak_bytes / 1e9:.2f} GB. A run would say:")
        print(f"  {memory.introduction()[0]}\n")
        verdicts.append(judge(budget, gpu))
    print("; ".join(words for words, _ in verdicts))
    return int(not all(holds for _, holds in verdicts))
