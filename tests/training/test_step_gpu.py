"""The step's way with a GPU: on a simulated one everywhere, and on a real one where there is."""

import math
import re
from dataclasses import replace

import pytest
import torch
from stepping import CFG, batch_for, limit_memory, make_stepper, train, values
from support import assert_near, make_backend

from darknetpy.errors import UsageError
from darknetpy.loader.batches import Batch


def test_subdivisions_in_one_launch_train_as_on_a_cpu(gpu):
    cpu, together = make_stepper(make_backend("torch")), make_stepper(gpu.backend(), at_once=4)
    launches = limit_memory(together, lambda images: True)
    assert train(together) == pytest.approx(train(cpu), rel=1e-4)
    assert launches == [8] * 3
    assert_near(values(together), values(cpu), 1e-5)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_steps_are_launched_without_waiting_and_read_late(gpu, dtype):
    prompt, late = (make_stepper(gpu.backend(dtype), at_once=2) for _ in range(2))
    losses = train(prompt)
    with gpu.forbidding_waits():
        pending = [late.start(i, batch_for(late, i)) for i in (1, 2, 3)]
    outcomes = [each.result() for each in pending]
    assert [outcome.loss for outcome in outcomes] == losses and late.lag == 1
    assert values(late).equal(values(prompt))
    assert all(0 < outcome.busy <= 1 for outcome in outcomes)


def test_a_bad_step_is_skipped_before_the_host_knows(gpu):
    plain, upset = (make_stepper(gpu.backend(), at_once=4) for _ in range(2))
    batches = [batch_for(upset, i) for i in (1, 2, 3)]
    for rows in batches[1].boxes:
        rows[:, 3] = math.nan
    pending = [upset.start(i, batch) for i, batch in enumerate(batches, 1)]
    first, bad, last = (each.result().loss for each in pending)
    assert math.isnan(bad) and [first, last] == train(plain, (1, 3))
    assert values(upset).equal(values(plain))


def test_a_batch_without_a_box_and_one_already_loaded(gpu):
    first, second = (make_stepper(gpu.backend(), at_once=4) for _ in range(2))
    batch = batch_for(first, 1)
    batch = Batch(batch.images, [rows[:0] for rows in batch.boxes])
    assert first.step(1, batch) == second.step(1, second.load(batch)) > 0


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_graphs_replay_the_same_bits_across_a_resize_and_a_thaw(gpu, dtype):
    cfg = CFG.replace("probability=.2", "probability=.2\nstopbackward=3")
    runs = []
    for cuda_graphs in (False, True):
        stepper = make_stepper(gpu.backend(dtype), 2, cuda_graphs, cfg=cfg, burn_in=5)
        sides = enumerate([8] * 6 + [12] * 2, 1)
        runs.append(
            ([stepper.step(i, batch_for(stepper, i, x)) for i, x in sides], values(stepper))
        )
    assert runs[0][0] == runs[1][0] and runs[0][1].equal(runs[1][1])


def test_a_graph_is_recorded_once_and_again_after_running_out_of_memory(simulated):
    stepper = make_stepper(simulated.backend(), at_once=4, cuda_graphs=True)
    limit_memory(stepper, lambda images: len(images) <= 4 or simulated.graph is None)
    counts = []
    for i in range(1, 6):
        before = simulated.launches
        stepper.step(i, batch_for(stepper, i))
        counts.append(simulated.launches - before)
    assert simulated.graphs == 3 and counts[4] == 1 < counts[0]  # the update alone
    plain = make_stepper(make_backend("torch"))
    train(plain, range(1, 6))
    assert_near(values(stepper), values(plain), 1e-5)


def test_all_that_trains_the_same_is_given_up_before_a_subdivision_is_split(simulated):
    stepper = make_stepper(simulated.backend(), 2, cuda_graphs=True, batch=4, subdivisions=2)
    limit_memory(stepper, lambda images: len(images) == 1)
    train(stepper, [1])
    *harmless, split = stepper.notices()
    assert [re.search("repeated (.*), which trains the same", x)[1] for x in harmless] == [
        "with activations made again in backward",
        "with 1 subdivision at once",
        "without CUDA graphs",
    ]
    assert "changes batch norm" in split


def test_graphs_are_refused_where_they_cannot_work(gpu):
    with pytest.raises(UsageError, match="-kernels torch"):
        make_stepper(gpu.backend().references(), cuda_graphs=True)


def test_the_loader_draws_into_pinned_memory(simulated):
    stepper = make_stepper(simulated.backend(), at_once=4)
    batch = batch_for(stepper, 1)
    images = stepper.allocate(batch.images.shape)
    images[:] = batch.images
    assert stepper.load(Batch(images, batch.boxes)).images.equal(torch.from_numpy(batch.images))
    assert simulated.staged_bytes < images.nbytes / 10


def test_the_busy_share_counts_the_wait_between_steps(simulated):
    stepper = make_stepper(simulated.backend(), at_once=4)
    train(stepper, [1])
    simulated.milliseconds *= 4
    assert stepper.start(2, batch_for(stepper, 2)).result().busy == pytest.approx(0.25)


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_a_card_that_really_runs_out_of_memory_runs_fewer_at_once():
    backend = replace(make_backend("cuda"), use_cudnn=True)
    stepper = make_stepper(backend, batch=64, subdivisions=16, width=1024, height=1024)
    stepper.step(1, batch_for(stepper, 1))
    torch.cuda.synchronize()
    torch.cuda.empty_cache()
    total = torch.cuda.get_device_properties(0).total_memory
    torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + 1e9) / total)
    try:
        assert math.isfinite(stepper.step(2, batch_for(stepper, 2)))
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert "at once, which trains the same" in stepper.notices()[-1]
