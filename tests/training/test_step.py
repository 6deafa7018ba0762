"""Subdivisions in one launch, bad steps, and fp16's loss scale."""

import math

import pytest
import torch
from stepping import CFG, CONVOLUTION, batch_for, limit_memory, make_stepper, train, values
from support import PATHS, assert_near, graph_of, make_backend

from darknetpy.ops import conv_library
from darknetpy.ops.backend import Backend
from darknetpy.training.optim import optimiser
from darknetpy.training.step import accumulation, loss_scale
from darknetpy.training.step.micro_batches import BatchSplit

REGION = CFG.split("[yolo]")[0] + "[region]\nanchors=1,1, 2,2\nclasses=2\nnum=2\nsoftmax=1\n"
TORCH, HALF = make_backend("torch"), make_backend("torch", torch.float16)


@pytest.mark.parametrize(("batch", "count", "ranks"), [(64, 32, 1), (64, 20, 3), (7, 2, 4)])
def test_launches_cover_each_image_once_and_hold_equal_parts(batch, count, ranks):
    whole = BatchSplit.whole(graph_of(CFG, batch=batch, subdivisions=count).net, ranks)
    for images in range(1, whole.images + 1):
        plan = BatchSplit(batch, whole.subdivisions, ranks, images, at_once=5, pixels=900)
        launches = [launch for rank in range(ranks) for launch in plan.launches(rank, area=100)]
        parts = [part for launch in launches for part in launch]
        assert [i for part in parts for i in range(part.start, part.stop)] == list(range(batch))
        assert [part.number for part in parts] == list(range(len(parts)))
        assert list(map(plan.slots, range(ranks))) == list(map(whole.slots, range(ranks)))
        for launch in launches:
            assert {part.images for part in launch} == {launch[0].images}
            assert launch[0].images <= images and len(launch) <= min(5, 9 // launch[0].images)


@pytest.mark.parametrize(
    ("cfg", "batch", "count", "first", "launches"),
    [
        (CFG, 64, 32, 1, [64]),
        (CFG, 10, 3, 1, [6, 4]),
        (REGION, 24, 4, 533, [24]),  # the warm-up ends within iteration 534
    ],
    ids=["yolo", "uneven", "region"],
)
def test_one_launch_gives_the_result_of_many(cfg, batch, count, first, launches):
    apart, together = (
        make_stepper(TORCH, at_once, cfg=cfg, batch=batch, subdivisions=count)
        for at_once in (1, 32)
    )
    ran, iterations = limit_memory(together, lambda images: True), range(first, first + 2)
    assert train(together, iterations) == pytest.approx(train(apart, iterations), rel=1e-5)
    assert ran == launches * 2
    assert_near(values(together), values(apart), 1e-6)


def test_flags_for_a_gpu_say_that_they_do_nothing_on_a_cpu():
    stepper = make_stepper(make_backend(PATHS[0]), at_once=4, cuda_graphs=True)
    ran = limit_memory(stepper, lambda images: True)
    assert stepper.start(1, batch_for(stepper, 1)).result().busy is None and ran == [2] * 4
    assert [text.split()[0] for text in stepper.notices()] == ["-at_once", "-cuda_graphs"]


def test_fp16_follows_fp32_at_any_scale():
    start, exact = values(make_stepper(TORCH)), make_stepper(TORCH)
    train(exact)
    for scale in (0.25, 64):
        half = make_stepper(HALF, stored={"loss_scale": scale})
        train(half)
        assert_near(values(half) - start, values(exact) - start, 4 * 2**-11)


def test_an_overflow_halves_the_scale_and_makes_no_update():
    stepper = make_stepper(HALF, stored={"loss_scale": loss_scale.MOST, "good_steps": 7})
    before, outcome = values(stepper), stepper.start(1, batch_for(stepper, 1)).result()
    assert math.isfinite(outcome.loss) and "loss scale is now 32768" in outcome.note
    assert values(stepper).equal(before) and stepper.state()["good_steps"] == 0
    train(stepper, range(2, 12))
    assert values(stepper).isfinite().all() and not values(stepper).equal(before)


@pytest.mark.parametrize("where", ["forward", "backward"])
def test_a_step_that_no_scale_would_mend_counts_as_bad(where):
    scale = 4 if where == "forward" else loss_scale.LEAST
    stepper = make_stepper(HALF, stored={"loss_scale": scale})
    weights = stepper.network.convolutions[0].weights
    if where == "forward":
        weights.data.fill_(1e6)
    else:
        weights.register_hook(lambda gradient: gradient * math.nan)
    assert math.isnan(train(stepper, [1])[0]) and stepper.state()["loss_scale"] == scale


def test_the_scale_grows_and_is_resumed_exactly(monkeypatch):
    monkeypatch.setattr(loss_scale, "GROWTH_INTERVAL", 3)
    unbroken = make_stepper(HALF)
    train(unbroken, range(1, 5))
    resumed = make_stepper(HALF, stored=unbroken.state())
    for stepper in (unbroken, resumed):
        train(stepper, range(5, 7))
        assert stepper.state()["loss_scale"] == 4 * loss_scale.FIRST
        assert stepper.state()["good_steps"] == 0


@pytest.mark.parametrize(
    ("path", "large"), [(PATHS[0], 1 << 17), (PATHS[0], 200), ("emulated", 200)]
)
def test_the_kernels_sums_and_roundings_equal_autograds(monkeypatch, path, large):
    """With shared weights, and across the step where the EMA replaces the weights."""
    monkeypatch.setattr(optimiser, "LARGE", large)
    monkeypatch.setattr(conv_library, "is_faster", lambda *_, **__: True)
    shared = CONVOLUTION.replace("stride=2", "share_index=2")
    cfg = CFG.replace("[convolutional]\nfilters=14", f"{shared}[convolutional]\nfilters=14")
    settings = {"cfg": cfg, "ema_alpha": 0.5, "max_batches": 2004, "batch": 4, "subdivisions": 2}
    results = []
    for by_autograd in False, True:
        if by_autograd:
            monkeypatch.setattr(accumulation, "_reached_once", lambda network: [])
            monkeypatch.setattr(Backend, "rounded_weights", lambda self, weights: weights)
        stepper = make_stepper(make_backend(path, torch.bfloat16), at_once=1, **settings)
        results.append((train(stepper, range(1002, 1006)), values(stepper)))
    assert results[0][0] == results[1][0] and results[0][1].equal(results[1][1])
