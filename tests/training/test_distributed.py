"""NCCL's first sum, with stand-ins for torch.distributed. tests/training has real gloo ranks."""

import threading
from types import SimpleNamespace

import pytest
import torch
import torch.distributed as dist

from darknetpy.errors import DeviceError
from darknetpy.training import distributed

ON_A_GPU = SimpleNamespace(is_cuda=True, device=torch.device("cpu"))


@pytest.fixture
def nccl(monkeypatch):
    """Two ranks, whose sums over NCCL do what the test sets."""
    group = SimpleNamespace(all_reduce=None, sums=0, ended=threading.Event())

    def all_reduce(tensor, op=None, group=None):
        if group:
            group.sums += 1
            group.all_reduce(tensor)

    monkeypatch.setattr(distributed, "_ranks", distributed._Ranks(0, 2, 2))
    monkeypatch.setattr(dist, "new_group", lambda **_: group)
    monkeypatch.setattr(dist, "all_reduce", all_reduce)
    monkeypatch.setattr(dist, "broadcast", lambda *_: None)
    yield group
    group.ended.set()


def test_a_stuck_first_sum_ends_the_run_and_names_the_way_out(nccl, monkeypatch):
    monkeypatch.setattr(distributed, "FIRST_SUM_SECONDS", 0.1)
    nccl.all_reduce = lambda _: nccl.ended.wait()
    with pytest.raises(DeviceError, match=r"within 0\.1 seconds.*NCCL_P2P_DISABLE=1"):
        distributed.copy_from_leader(ON_A_GPU)


@pytest.mark.parametrize(
    ("all_reduce", "fault"),
    [(torch.Tensor.zero_, "came out wrong"), (lambda x: x.view(2), "failed")],
)
def test_a_wrong_or_failed_first_sum_does_too(nccl, all_reduce, fault):
    nccl.all_reduce = all_reduce
    with pytest.raises(DeviceError, match=f"{fault}.*NCCL_P2P_DISABLE=1"):
        distributed.copy_from_leader(ON_A_GPU)


def test_a_good_first_sum_is_made_once(nccl):
    nccl.all_reduce = lambda tensor: tensor.mul_(2)
    distributed.copy_from_leader(ON_A_GPU)
    distributed.copy_from_leader(ON_A_GPU)
    assert nccl.sums == 1
