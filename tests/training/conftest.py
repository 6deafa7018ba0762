"""A GPU for the step's tests: a simulated one everywhere, and a real one where there is."""

from contextlib import contextmanager
from dataclasses import replace

import pytest
import torch
from simulated_cuda import Gpu
from support import make_backend

needs_card = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")]


class Card:
    def backend(self, dtype=torch.float32):
        return replace(make_backend("cuda", dtype), use_cudnn=True)

    @contextmanager
    def forbidding_waits(self):
        torch.cuda.set_sync_debug_mode("error")
        try:
            yield
        finally:
            torch.cuda.set_sync_debug_mode("default")


@pytest.fixture
def simulated(monkeypatch):
    with Gpu(monkeypatch) as gpu:
        yield gpu


@pytest.fixture(params=["simulated", pytest.param("card", marks=needs_card)])
def gpu(request):
    return Card() if request.param == "card" else request.getfixturevalue("simulated")
