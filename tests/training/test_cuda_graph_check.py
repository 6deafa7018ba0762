"""CUDA graphs are the default only where they suit the run, and have passed their check."""

import sys

import pytest
import torch
from simulated_cuda import Gpu, Graph
from stepping import CFG
from support import PATHS, graph_of, make_backend

from darknetpy import selfcheck
from darknetpy.training import distributed, setup
from darknetpy.training.step.cuda_graph_check import choose_cuda_graphs, first_difference

SMALL = graph_of(CFG, width=8, height=8)


@pytest.fixture
def choose(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(selfcheck, "identity_of", lambda device: "a card")

    def choose(script, asked=None, cfg=CFG, path="emulated"):
        child = [sys.executable, "-c", script]
        return choose_cuda_graphs(graph_of(cfg), make_backend(path), asked, child)

    return choose


def test_a_pass_turns_them_on_and_is_remembered(choose):
    for script in "pass", "exit(1)":
        assert choose(script) == (True, "CUDA graphs: on. -no_cuda_graphs turns them off.")


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("exit('a replay gave other losses.')", "other losses"),
        ("import os; os.kill(os.getpid(), 9)", "crashed with signal 9"),
        (f"print({selfcheck.CANNOT_OPEN!r}); exit(1)", "admits no second process"),
    ],
)
def test_a_failure_is_said_and_the_run_goes_on_without(choose, script, reason):
    is_on, story = choose(script)
    assert not is_on and reason in story and "trains the same without" in story


def test_where_they_do_not_suit_only_the_user_turns_them_on(choose, monkeypatch):
    resizing = f"{CFG}random=1"
    assert choose("pass", cfg=resizing) == (
        False,
        "CUDA graphs: off, since random= changes the size.",
    )
    assert choose("pass", path=PATHS[0]) == choose("pass", path="torch") == (False, "")
    assert choose("exit(1)", True, resizing) == (True, "")
    assert choose("pass", False) == (False, "")
    monkeypatch.setattr(distributed, "size", lambda: 2)
    assert "all-reduce" in choose("pass")[1]


@pytest.mark.parametrize("loses_sums", [False, True])
def test_the_check_finds_a_graph_that_has_lost_the_gradients(monkeypatch, loses_sums):
    replay = Graph.replay

    def faulty(graph):
        if loses_sums:
            graph.calls[-3] = lambda: None  # the last before the costs are joined and added
        replay(graph)

    monkeypatch.setattr(Graph, "replay", faulty)
    with Gpu(monkeypatch) as gpu:
        fault = first_difference(SMALL, gpu.backend(torch.bfloat16))
    assert gpu.graphs == 1
    assert fault.startswith("a replay gave other") if loses_sums else fault is None


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_the_check_passes_on_a_card(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    is_on, story = choose_cuda_graphs(graph_of(CFG), make_backend("cuda"), None)
    assert is_on, story


@pytest.mark.parametrize(
    ("flags", "asked"), [("", None), ("-cuda_graphs", True), ("-no_cuda_graphs", False)]
)
def test_the_flags_reach_the_choice_and_it_is_logged(project, monkeypatch, flags, asked):
    monkeypatch.setattr(setup, "choose_cuda_graphs", lambda *given: (False, f"Got {given[2]}."))
    assert f"Got {asked}." in project.train(f"{flags} -set max_batches=1").out


def test_flags_that_disagree_or_do_nothing_are_named(project):
    result = project.run("detector train shapes.data tiny.cfg -cuda_graphs -no_cuda_graphs")
    assert result.status and "disagree" in result.err
    assert "does not use cuDNN" in project.train("-cudnn_benchmark -set max_batches=1").err
