"""Planted bugs in the step's use of streams, which the simulated card must catch."""

import inspect
import textwrap

import pytest
from simulated_cuda import Gpu
from stepping import batch_for, make_stepper
from stream_order import RaceError

from darknetpy.training.step.cuda_graph import CudaGraphRunner
from darknetpy.training.step.streams import CudaStreams


def leave_out(monkeypatch, method, line):
    """Replaces a method with its own source, less one statement."""
    source = textwrap.dedent(inspect.getsource(method))
    assert source.count(line) == 1
    scope = dict(method.__globals__)
    exec(source.replace(line, "pass"), scope)
    owner = scope[method.__qualname__.partition(".")[0]]
    monkeypatch.setattr(owner, method.__name__, scope[method.__name__])


def run_ahead(monkeypatch, cuda_graphs):
    """As the trainer does: a step's loss is read once the next has been launched."""
    with Gpu(monkeypatch) as gpu:
        stepper = make_stepper(gpu.backend(), 2, cuda_graphs, batch=2, subdivisions=2)
        earlier = None
        for iteration in 1, 2, 3:
            pending = stepper.start(iteration, batch_for(stepper, iteration, 8))
            if earlier:
                earlier.result()
            earlier = pending


@pytest.mark.parametrize("cuda_graphs", [False, True])
def test_the_step_has_no_race(monkeypatch, cuda_graphs):
    run_ahead(monkeypatch, cuda_graphs)


@pytest.mark.parametrize(
    ("method", "line", "message"),
    [
        (CudaStreams._copy, "tensor.record_stream(compute)", "no record_stream"),
        (CudaStreams._copy, "compute.wait_event(copied)", "no wait"),
        (CudaGraphRunner._warm_up, "self._stream.wait_stream(main)", "no wait"),
        (CudaGraphRunner._warm_up, "main.wait_stream(self._stream)", "no wait"),
    ],
)
def test_a_planted_race_is_caught(monkeypatch, method, line, message):
    cuda_graphs = method is CudaGraphRunner._warm_up
    leave_out(monkeypatch, method, line)
    with pytest.raises(RaceError, match=message):
        run_ahead(monkeypatch, cuda_graphs)
