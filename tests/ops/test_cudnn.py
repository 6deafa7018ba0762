"""What is made of cuDNN's trouble with engines, on a card whose allocator is a stand-in."""

from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch
from support import make_backend

from darknetpy.errors import DeviceError
from darknetpy.training.memory.oom import is_out_of_memory

BACKEND = replace(make_backend("torch"), device=torch.device("cuda", 0))
NO_ENGINE = RuntimeError("GET was unable to find an engine to execute this computation")


@pytest.fixture
def card(monkeypatch):
    card = SimpleNamespace(num_ooms=3, free=5e9)
    monkeypatch.setattr(torch.cuda, "memory_stats_as_nested_dict", lambda _: vars(card))
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (card.free, 8e9))
    return card


@pytest.mark.parametrize("change", [{"num_ooms": 4}, {"free": 1e7}])
def test_no_engine_on_a_full_card_is_a_lack_of_memory(card, change):
    with pytest.raises(RuntimeError) as caught, BACKEND.library_settings():
        vars(card).update(change)
        raise NO_ENGINE
    assert is_out_of_memory(caught.value)


def test_no_engine_with_memory_to_spare_is_not(card):
    message = r"LD_LIBRARY_PATH.*-kernels native"
    with pytest.raises(DeviceError, match=message) as caught, BACKEND.library_settings():
        raise NO_ENGINE
    assert not is_out_of_memory(caught.value)


@pytest.mark.parametrize(
    ("refusals", "benchmark", "is_said"), [(0, False, False), (1, False, True), (1, True, False)]
)
def test_a_slower_engine_is_reported(card, capsys, monkeypatch, refusals, benchmark, is_said):
    monkeypatch.setattr(torch.backends.cudnn, "benchmark", False)
    with replace(BACKEND, cudnn_benchmark=benchmark).library_settings():
        card.num_ooms += refusals
        assert torch.backends.cudnn.benchmark == benchmark != torch.backends.cudnn.deterministic
    assert ("may not repeat bit for bit" in capsys.readouterr().err) == is_said
    assert not torch.backends.cudnn.benchmark
