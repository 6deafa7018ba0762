"""Real gloo processes on loopback against one process. Run as a script, this file is a rank."""

import math
import os
import queue
import subprocess
import sys
from contextlib import suppress
from itertools import groupby
from unittest.mock import patch

import pytest
import torch
from stepping import CFG, batch_for, limit_memory, make_stepper, train, values
from support import PATHS, assert_near, make_backend

from darknetpy.errors import DarknetError
from darknetpy.training import distributed
from darknetpy.training.optim import optimiser
from darknetpy.training.step import all_reduce, loss_scale

RANKS = 3
OURS, TORCH = make_backend(PATHS[0]), make_backend("torch")
HALF = make_backend("torch", torch.float16)
FROZEN = CFG.replace("probability=.2", "probability=.2\nstopbackward={}")
# Each is trained by the ranks, and by one process with the changes that follow it.
CASES = {
    "whole subdivisions": ({"batch": 12, "subdivisions": 6}, {}),
    "uneven": ({"batch": 11, "subdivisions": 5}, {}),
    "too few": ({"batch": 12, "subdivisions": 2}, {"subdivisions": 3}),
    "at once": ({"backend": TORCH, "at_once": 2, "batch": 12, "subdivisions": 6}, {"at_once": 1}),
    "frozen": ({"cfg": FROZEN.format(1)}, {}),
    "thawing": ({"cfg": FROZEN.format(2)}, {}),
    "precise": ({"max_batches": 40, "precise_bn": 2, "iterations": (38, 39, 40)}, {}),
}


def _result(stepper, losses):
    return {"losses": losses, "values": values(stepper), "notices": stepper.notices()}


def _trained(settings):
    settings = {"backend": OURS} | settings
    iterations = settings.pop("iterations", (1, 2, 3))
    stepper = make_stepper(**settings)
    return _result(stepper, train(stepper, iterations))


def _short_of_memory():
    stepper = make_stepper(OURS, batch=12, subdivisions=3)
    limit_memory(stepper, lambda images: distributed.rank() != 1 or len(images) <= 2)
    return _result(stepper, train(stepper))


def _bad_step():
    stepper = make_stepper(OURS)
    batches = [batch_for(stepper, i) for i in (1, 2, 3)]
    for rows in batches[1].boxes * (distributed.rank() == 2):
        rows[:, 3] = math.nan
    return _result(stepper, [stepper.step(i, batch) for i, batch in enumerate(batches, 1)])


def _overflow():
    stepper = make_stepper(HALF)
    if distributed.rank() == 1:
        stepper.network.convolutions[0].weights.register_hook(lambda x: x * math.inf)
    train(stepper)
    return stepper.state()["loss_scale"]


def _order_of_events():
    stepper, events, start_sum = (
        make_stepper(OURS, batch=6, subdivisions=6),
        [],
        distributed.start_sum,
    )
    stepper.network.convolutions[0].weights.register_hook(lambda _: events.append("first layer"))
    with patch.object(distributed, "start_sum", lambda x: events.append("sum") or start_sum(x)):
        train(stepper, [1])
    return events


def _refusal(attempt):
    try:
        attempt()
    except DarknetError as error:
        return str(error)


def _too_large():
    stepper = make_stepper(OURS, width=128, height=128)
    limit_memory(stepper, lambda images: images.shape[1] <= (200, 100, 70)[distributed.rank()])
    train(stepper)


def _lose_a_rank(rank, folder, results):
    """The others are stuck meanwhile, as they would be in a long step or waiting for a GPU."""
    distributed.GRACE_SECONDS, causes = 0, queue.Queue()
    with (
        suppress(DarknetError),
        distributed.joined(rank, RANKS, 1, f"file://{folder}/2", causes.put),
    ):
        distributed.agree(0)
        if rank == 2:
            torch.save(results, f"{folder}/{rank}.pt")
            os._exit(0)
        cause = causes.get()
    return cause


def _be_a_rank(rank, folder):
    torch.set_num_threads(1)
    all_reduce.BUCKET = 100
    with distributed.joined(rank, RANKS, RANKS, f"file://{folder}/ranks", print):
        results = {name: _trained(settings) for name, (settings, _) in CASES.items()}
        with patch.object(optimiser, "LARGE", 200):
            results["loose gradients"] = _trained(CASES["thawing"][0])
            results["short, loose gradients"] = _short_of_memory()
        results |= {"short": _short_of_memory(), "bad": _bad_step(), "overflow": _overflow()}
        results |= {"events": _order_of_events(), "too large": _refusal(_too_large)}
        results["mixed"] = _refusal(lambda: make_stepper(HALF if rank else TORCH))
        results["crowded"] = _refusal(lambda: make_stepper(OURS, batch=2, subdivisions=1))
    results["lost"] = _lose_a_rank(rank, folder, results)
    torch.save(results, f"{folder}/{rank}.pt")


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "PYTHONPATH": os.pathsep.join(sys.path)}
    processes = [
        subprocess.Popen([sys.executable, __file__, str(rank), folder], env=environment)
        for rank in range(RANKS)
    ]
    try:
        assert [process.wait(300) for process in processes] == [0] * RANKS
    finally:
        for process in processes:
            process.kill()
    return [torch.load(folder / f"{rank}.pt") for rank in range(RANKS)]


def assert_like(ranks, name, alone):
    """The rolling statistics too. The ranks agree with each other to the bit."""
    for rank in ranks:
        assert rank[name]["values"].equal(ranks[0][name]["values"])
        assert rank[name]["losses"] == pytest.approx(alone["losses"], rel=1e-5, nan_ok=True)
    assert_near(ranks[0][name]["values"], alone["values"], 1e-6)


@pytest.mark.parametrize("name", CASES)
def test_ranks_train_as_one_process_does(ranks, name):
    settings, changes = CASES[name]
    assert_like(ranks, name, _trained(settings | changes))
    assert bool(ranks[0][name]["notices"]) == (name == "too few")


def test_gradients_outside_the_buffer_are_summed_too(ranks):
    assert_like(ranks, "loose gradients", _trained(CASES["thawing"][0]))


def test_too_few_subdivisions_are_split_and_said(ranks):
    (notice,) = ranks[0]["too few"]["notices"]
    assert "too few for 3 ranks" in notice and "3 parts of 4 images" in notice


@pytest.mark.parametrize("name", ["short", "short, loose gradients"])
def test_all_ranks_split_when_one_runs_out_of_memory(ranks, name):
    assert_like(ranks, name, _trained({"batch": 12, "subdivisions": 6}))
    assert all("changes batch norm" in rank[name]["notices"][0] for rank in ranks)


def test_all_ranks_skip_when_one_has_a_bad_step(ranks):
    alone = make_stepper(OURS)
    first, last = train(alone, (1, 3))
    assert_like(ranks, "bad", _result(alone, [first, math.nan, last]))
    assert [rank["overflow"] for rank in ranks] == [loss_scale.FIRST / 8] * RANKS


def test_the_exchange_starts_during_the_last_backward_pass(ranks):
    # The last sum is that of the rolling statistics.
    runs = [event for event, _ in groupby(ranks[0]["events"])]
    assert runs == ["first layer", "sum", "first layer", "sum"]


def test_all_ranks_refuse_alike(ranks):
    for rank in ranks:
        assert "The largest size that would is 64 x 64" in rank["too large"]
        assert "would train in fp16 and fp32" in rank["mixed"]
        assert "3 ranks cannot share batch=2" in rank["crowded"]


def test_ranks_that_are_stuck_still_hear_of_a_death(ranks):
    assert ranks[0]["lost"] == ranks[1]["lost"] == distributed.LOST


if __name__ == "__main__":
    _be_a_rank(int(sys.argv[1]), sys.argv[2])
