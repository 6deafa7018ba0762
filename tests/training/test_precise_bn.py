"""precise_bn: the last iterations measure batch norm's statistics for the final weights."""

import pytest
import torch
import torch.nn.functional as F
from stepping import batch_for, make_stepper, train, values
from support import CPU_PATHS, TINY_CFG, assert_near, graph_of, make_backend

from darknetpy.training.optim.schedule import learning_rate

KEYS = {"max_batches": 60, "precise_bn": 3}


@pytest.mark.parametrize("optimiser", [{}, {"adam": 1}, {"muon": 1}])
@pytest.mark.parametrize("path", ["torch", CPU_PATHS[0]])
def test_the_weights_stay_and_the_statistics_are_the_last_batches_mean(path, optimiser):
    stepper = make_stepper(make_backend(path), **KEYS, **optimiser)
    start = values(stepper)
    train(stepper, (56, 57))
    learnt = [x.detach().clone() for x in stepper.network.parameters()]
    assert not values(stepper).equal(start)
    assert min(train(stepper, (58, 59, 60))) > 0
    assert all(map(torch.equal, stepper.network.parameters(), learnt))

    first = stepper.network.convolutions[0]
    images = torch.cat([torch.from_numpy(batch_for(stepper, i).images) for i in (58, 59, 60)])
    operands = (x.permute(0, 3, 1, 2) for x in (images / 255, first.weights.detach()))
    subdivisions = F.conv2d(*operands, stride=2, padding=1).unflatten(0, (12, 2))
    assert_near(first.rolling_mean, subdivisions.mean((0, 1, 3, 4)), 1e-5)
    assert_near(first.rolling_variance, subdivisions.var((1, 3, 4)).mean(0), 1e-5)


@pytest.mark.parametrize("cuda_graphs", [False, True])
def test_a_gpu_measures_as_a_cpu_does(gpu, cuda_graphs):
    ours = make_stepper(gpu.backend(), 2, cuda_graphs, **KEYS)
    cpu = make_stepper(make_backend("torch"), **KEYS)
    assert train(ours, range(55, 61)) == pytest.approx(train(cpu, range(55, 61)), rel=1e-4)
    assert_near(values(ours), values(cpu), 1e-5)


def test_the_cooldown_begins_where_it_did_and_ends_before_the_measuring():
    keys = {"learning_rate": 1, "burn_in": 0, "policy": "constant", "cooldown": 0.1}
    schedule = graph_of(TINY_CFG, **KEYS, **keys).net.schedule
    rates = [learning_rate(schedule, i) for i in range(54, 61)]
    assert rates == pytest.approx([1, 0.75, 0.5, 0.25, 0, 0, 0])


@pytest.mark.parametrize(("length", "last"), [(10, 10), (100, 95), (2000, 1952)])
def test_a_run_that_is_cut_short_still_learns(length, last):
    assert graph_of(TINY_CFG, max_batches=length, precise_bn=48).net.schedule.last_update == last
