import pytest
from support import TINY_CFG, graph_of, make_backend

from darknetpy.evaluation import latency
from darknetpy.evaluation.untrained import cfg_latency_ms


@pytest.mark.parametrize(("tile", "windows"), [(0, 1), (1, 6)])
def test_a_frame_costs_each_of_its_windows(monkeypatch, tile, windows):
    monkeypatch.setattr(latency, "least_ms", lambda run, _: 2 + len(run().scores))
    graph = graph_of(TINY_CFG, tile=tile, tile_overlap=0)
    assert cfg_latency_ms(graph, make_backend("torch"), (192, 128)) == 2 * windows


def test_the_fastest_run_counts(monkeypatch):
    clock = iter([0, 0, 5, 5, 6, 6, 9, 9])
    monkeypatch.setattr(latency.time, "perf_counter", lambda: next(clock))
    assert latency.least_ms(bool, seconds=1) == 1000
