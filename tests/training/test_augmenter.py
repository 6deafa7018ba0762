"""Augmentation on a GPU: on a simulated one everywhere, and on a real one where there is."""

import re

import numpy as np
import pytest
from augmenting import SIZES, waves
from stepping import limit_memory, make_stepper
from support import make_backend

from darknetpy.loader.batches import Loader
from darknetpy.training import setup
from darknetpy.training.memory import planner

AUGMENTED = {"mosaic": 1, "rotate90": 1, "hue": 0.1, "saturation": 1.5, "exposure": 1.5}
DECODED = 3 * sum(width * height for width, height in SIZES)
ITERATIONS = range(1, 6)


@pytest.fixture
def dataset(tmp_path):
    dataset = waves(tmp_path)
    dataset.boxes[:, 0] %= 2
    return dataset


def attached(card, dataset, limit=None, cuda_graphs=False, **net):
    stepper = make_stepper(card.backend(), 2, cuda_graphs, batch=4, subdivisions=2, **net)
    loader = Loader(stepper.network.graph, dataset, 1, 2)
    story = stepper.augment_for(loader, limit)
    return stepper, loader.batches(ITERATIONS, stepper.slots, stepper.allocate), story


@pytest.mark.parametrize("mixing", [{}, {"mosaic": 0, "mixup": 1}])
def test_it_draws_the_hosts_images_whichever_of_them_it_keeps(gpu, dataset, mixing):
    runs = []
    for limit in None, DECODED // 2, 0:
        stepper, batches, _ = attached(gpu, dataset, limit, **AUGMENTED | mixing)
        runs.append(np.array([stepper.load(batch).images.cpu().numpy() for batch in batches]))
    assert np.array_equal(runs[0], runs[1]) and np.array_equal(runs[0], runs[2])
    on_host = Loader(stepper.network.graph, dataset, 1, 1).batches(ITERATIONS)
    differences = np.abs(runs[0].astype(int) - [batch.images for batch in on_host])
    # The colours may round the other way.
    assert differences.max() <= 1 and differences.mean() < 0.002


def test_an_image_travels_until_the_gpu_has_it_and_the_host_never_waits(gpu, dataset):
    stepper, batches, story = attached(gpu, dataset, **AUGMENTED)
    sent = []
    with gpu.forbidding_waits():
        for iteration, batch in enumerate(batches, 1):
            stepper.start(iteration, batch)
            sent.append(0 if batch.images.pixels is None else batch.images.pixels.nbytes)
    # The loader is three batches ahead when the first reaches the GPU.
    assert sent == [DECODED] * 3 + [0] * 2 and "keeps all" in story


def test_a_step_that_runs_out_of_memory_gives_the_images_up(gpu, dataset):
    runs = []
    for is_short in False, True:
        stepper, batches, _ = attached(gpu, dataset, **AUGMENTED)
        losses = []
        for iteration, batch in enumerate(batches, 1):
            if is_short and iteration == 4:
                assert batch.images.reads_residents
                limit_memory(stepper, lambda _, held=stepper._augmenter: not held.keeps_images)
            losses.append(stepper.step(iteration, batch))
        runs.append(losses)
    assert runs[0] == runs[1]
    assert [re.search("repeated (.*), which trains", x)[1] for x in stepper.notices()] == [
        "with activations made again in backward",
        "with no images kept on the GPU",
    ]


def test_the_images_get_only_memory_that_the_steps_leave(simulated, dataset, monkeypatch):
    needed = make_stepper(simulated.backend(), 2, batch=4, subdivisions=2)._memory._step_bytes()
    monkeypatch.setattr(planner, "room", lambda _: (needed + DECODED) / planner.GPU_SHARE)
    stepper, _, story = attached(simulated, dataset)
    assert 0 < stepper._augmenter.residents.capacity <= DECODED // 2
    assert "The CPU scales the rest" in story


def test_what_only_the_host_can_draw_stays_there_and_is_said(simulated, dataset):
    _, batches, story = attached(simulated, dataset, blur=3)
    assert story == "augmentation: on the CPU, since blur= runs only there."
    assert all(isinstance(batch.images, np.ndarray) for batch in batches)


@pytest.mark.parametrize(("flags", "kept"), [("", "keeps all"), ("-cache off", "keeps 0.00 of")])
def test_a_run_draws_on_its_gpu_and_says_so(project, monkeypatch, flags, kept):
    run = setup.run_training
    emulated = make_backend("emulated")
    monkeypatch.setattr(setup, "ensure_kernels_work", lambda *_: None)
    monkeypatch.setattr(
        setup,
        "run_training",
        lambda data, graph, _, options: run(data, graph, emulated, options),
    )
    small = "-set max_batches=2 -set width=32 -set height=32 -no_cuda_graphs"
    result = project.train(f"{small} {flags}")
    assert re.search(f"augmentation: on the GPU, which also {kept}", result.out)
