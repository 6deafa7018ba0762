"""A whole step of the real code on the simulated card, with tensors that hold no values."""

import numpy as np
from launches import CountingGpu
from support import ROOT

from darknetpy.bench import images
from darknetpy.bench.run import steady
from darknetpy.dataset.index import Dataset
from darknetpy.graph.graph import load_graph
from darknetpy.loader.batches import Loader
from darknetpy.model.network import Network
from darknetpy.training.memory import planner
from darknetpy.training.step.stepper import Stepper

BATCH = 64


def photos(folder):
    """A batch's worth, as links to one file. The first step leaves them all on the card."""
    one = images.generate(folder, 1, (640, 480), 1)
    paths = [folder / f"{number}.jpg" for number in range(BATCH)]
    for path in paths:
        path.symlink_to(one.images[0])
    starts = np.arange(BATCH + 1) * len(one.boxes)
    return Dataset("photos", list(map(str, paths)), np.tile(one.boxes, (BATCH, 1)), starts)


def second_step(monkeypatch, dataset, free_memory):
    """Of yolov4-tiny in bf16, from the upload to the reading of its loss."""
    graph = steady(load_graph(str(ROOT / "cfg/yolov4-tiny.cfg"), {"batch": str(BATCH)}))
    with monkeypatch.context() as patch, CountingGpu(patch) as gpu:
        patch.setattr(planner, "room", lambda _: free_memory)
        backend = gpu.backend()
        with backend.device:
            network = Network(graph, seed=None)
        memory = planner.MemoryPlanner(graph, backend)
        stepper = Stepper(network, backend, 0, memory)
        loader = Loader(graph, dataset, 0, 1)
        stepper.augment_for(loader)
        for iteration in 1, 2:
            gpu.launches = 0
            (batch,) = loader.batches([iteration], stepper.slots, stepper.allocate)
            stepper.start(iteration, batch)
    return gpu, memory


def test_a_step_takes_few_launches_and_keeps_inputs_only_where_there_is_room(monkeypatch, tmp_path):
    dataset, launches = photos(tmp_path), []
    for free in 80_000_000_000, 3_300_000_000:
        gpu, memory = second_step(monkeypatch, dataset, free)
        assert memory.split.largest_launch(416 * 416) == (4, 64)
        stated = float(memory.introduction()[0].split()[2]) * 1e9
        assert gpu.order.peak_bytes < stated < free
        launches.append(gpu.launches)
    assert 200 < launches[0] <= 240
    assert launches[0] < launches[1]
