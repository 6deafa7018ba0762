"""`make gpu-budget`: a step's launches and bytes, and that the count is a fair one."""

import pytest
import torch
from gpu_budget import budgets
from gpu_budget.counting import CUDNN, OURS, TORCH, CountingGpu

from darknetpy.ops.conv import Block, Norm, conv_block
from darknetpy.ops.conv_library import ConvShape
from darknetpy.ops.source import Source


@pytest.mark.parametrize("budget", budgets.BUDGETS, ids=lambda budget: budget.net)
def test_the_launches_and_the_traffic_are_within_budget(budget):
    gpu, _ = budgets.count_step(budget.net, budget.size)
    assert gpu.total(OURS, CUDNN, TORCH).launches <= budget.launches
    assert gpu.total(OURS).bytes <= budget.gigabytes * 1e9


def test_inputs_are_kept_only_where_there_is_room_and_the_estimate_covers_them():
    traffic = []
    for free in 80e9, 3.3e9:
        gpu, memory = budgets.count_step("yolov4-tiny", 416, int(free))
        assert memory.split.largest_launch(416 * 416) == (4, 64)
        stated = float(memory.introduction()[0].split()[2]) * 1e9
        assert gpu.order.peak_bytes < stated < free
        traffic.append(gpu.total(OURS).bytes)
    assert traffic[0] < 0.9 * traffic[1]


@pytest.mark.parametrize(("launches", "gigabytes", "status"), [(999, 9, 0), (9, 9, 1), (999, 0, 1)])
def test_it_exits_with_1_over_either_budget(capsys, launches, gigabytes, status):
    assert budgets.main([budgets.Budget("shapes", 96, launches, gigabytes)]) == status
    last = capsys.readouterr().out.splitlines()[-1]
    assert f"launches of {launches}, " in last and last.endswith("OVER") == bool(status)


# Statistics and gradient sums take two launches each, and dz one. They pass over z, z and dy, and
# z, dy and dz. Where the card can hold z and dy, one launch does the last two, in three passes.
@pytest.mark.parametrize(("side", "launches", "passes"), [(300, 5, 6), (100, 3, 4)])
def test_one_layer_is_counted_as_by_hand(monkeypatch, side, launches, passes):
    with CountingGpu(monkeypatch) as gpu:
        backend = gpu.backend()
        x = backend.kernels.empty((4, side, side, 64), torch.bfloat16).requires_grad_()
        weights = backend.kernels.empty((64, 1, 1, 64)).requires_grad_()
        norm = Norm(*(backend.kernels.empty((64,)) for _ in range(4)), 0.1)
        z = conv_block(backend, Source(x), weights, norm, Block(ConvShape(), 1, True, x.dtype))
        torch.autograd.grad(z.values, [x, weights], torch.empty_like(x))
    # torch casts the weights twice and their gradient once.
    assert [gpu.total(origin).launches for origin in (OURS, CUDNN, TORCH)] == [launches, 3, 3]
    assert gpu.total(OURS).bytes == pytest.approx(passes * x.nbytes, rel=0.01)
