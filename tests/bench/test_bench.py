"""`darknetpy bench`. No test here depends on how fast anything runs."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from support import ROOT, TINY_CFG, assert_near, graph_of, make_backend

from darknetpy import native
from darknetpy.bench import trainers
from darknetpy.bench.eager import EagerNetwork
from darknetpy.bench.profile import profile_step
from darknetpy.bench.race import Ratio, race
from darknetpy.bench.results import Earlier
from darknetpy.bench.run import AVX2_SETTINGS
from darknetpy.graph.graph import load_graph
from darknetpy.loader.batches import Batch
from darknetpy.model.layers import Pass
from darknetpy.model.network import Network
from darknetpy.ops.devices import Hardware
from darknetpy.ops.source import nchw

STAND_IN = """\
import itertools, sys, time
assert sys.argv[1:3] == ["detector", "train"] and "batch=8" in open(sys.argv[4]).read()
for iteration in itertools.count(1):
    time.sleep(0.01)
    print(f" {iteration}: 1.0, 1.0 avg loss, 0.001 rate")
"""


def executable(path, script):
    path.write_text(f"#!{sys.executable}\n{script}")
    path.chmod(0o755)


def test_a_whole_benchmark(project):
    executable(project.folder / "darknet", STAND_IN)
    line = "bench tiny.cfg shapes.data -nogpu -seconds 0.2 -set batch=8"
    result = project.run(f"{line} -darknet ./darknet -json first.json")
    assert result.status == 0
    for part in (
        "-kernels torch",
        "Darknet",
        "conv 3x3/2 backward",
        "GFLOP/s",
        "Inference",
        "uncached",
    ):
        assert part in result.out
    saved = json.loads((project.folder / "first.json").read_text())
    assert saved["format"] == 1 and set(saved["ratios"]) == {"torch", "eager", "darknet"}
    assert f"fastest mode: {saved['machine']['eager']}." in result.out
    assert min(saved["peak_bytes"].values()) > 0
    first_layer = next(op for op in saved["ops"] if op["name"] == "conv 3x3/2 forward")
    assert (first_layer["calls"], first_layer["flops"]) == (2, 8 * 2 * 32 * 32 * 8 * 27)

    assert "are for batch=8" in project.run("bench tiny.cfg -nogpu -compare first.json").err
    saved["ratios"]["torch"] = {"mean": 1e9, "low": 1e9, "high": 1e9, "error": 0}
    (project.folder / "first.json").write_text(json.dumps(saved))
    result = project.run(f"{line.replace('shapes.data', '')} -compare first.json")
    assert result.status == 1 and "SLOWER" in result.out and "generated images" in result.out


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-darknet ./none", "cannot run it"),
        ("-darknet ./darknet", "last words: no memory"),
        ("-compare tiny.cfg", "Make some with -json"),
        ("-json tiny.cfg", "one of the command's inputs"),
    ],
)
def test_mistakes(project, flags, message):
    executable(project.folder / "darknet", "raise SystemExit('no memory')")
    result = project.run(f"bench tiny.cfg shapes.data -nogpu {flags}")
    assert result.status == 1 and message in result.err


def test_the_cuda_kernels_are_profiled():
    graph = graph_of(TINY_CFG, width=16, height=16)
    batch = Batch(np.zeros((4, 16, 16, 3), np.uint8), [np.zeros((0, 5), np.float32)] * 4)
    ops = {
        op.name: op
        for op in profile_step(graph, make_backend("emulated", torch.bfloat16), batch, 0)
    }
    assert ops["conv 3x3/2 forward"].flops == 4 * 2 * 8 * 8 * 8 * 27 and "sgd" in ops


def test_results_of_format_1_open():
    earlier = Earlier.read(str(ROOT / "tests/formats/bench-1.json"))
    assert earlier.ratios["torch"].mean == pytest.approx(2.12, abs=0.01)
    assert "eager" not in earlier.ratios  # which was over a slower baseline


def test_holding_one_side_to_avx2_is_refused(project, monkeypatch):
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "AVX2")
    monkeypatch.delenv("ATEN_CPU_CAPABILITY", raising=False)
    result = project.run("bench tiny.cfg -nogpu")
    assert result.status == 2 and "ATEN_CPU_CAPABILITY=avx2" in result.err


@pytest.mark.skipif("avx512" not in native.cpu_extension().targets, reason="needs AVX-512")
def test_our_kernels_are_held_to_avx2_with_torch():
    script = "from darknetpy import _cpu; print(_cpu.targets, _cpu.has_bf16)"
    settings = os.environ | AVX2_SETTINGS
    output = subprocess.check_output([sys.executable, "-c", script], env=settings, text=True)
    assert output == "['avx2', 'sse2'] False\n"


@pytest.mark.parametrize(
    ("precision", "seconds", "fastest"),
    [("auto", [4, 3, 2, 1], ("fp32", False)), ("bf16", [1, 2], ("bf16", True))],
)
def test_eager_runs_in_its_fastest_mode(monkeypatch, precision, seconds, fastest):
    monkeypatch.setenv("THP_MEM_ALLOC_ENABLE", "0")
    monkeypatch.setattr(trainers, "best_seconds", lambda *_: seconds.pop(0))
    monkeypatch.setattr(torch.ops.mkldnn, "_is_mkldnn_bf16_supported", lambda: True)
    job = trainers.Job(graph_of(TINY_CFG), None, Hardware(gpu=-1, precision=precision))
    assert trainers._try_eager_modes(job) == fastest and not seconds


def test_compare_tells_a_tenth_from_noise():
    random = np.random.default_rng(0)

    def measured(slowdown):
        """Thirty rounds, on a machine that drifts by a quarter and jitters by 5%."""
        drift = random.uniform(0.75, 1, 30)
        ours, theirs = drift * random.normal(1, 0.05, (2, 30))
        return {"torch": Ratio.of(2 * (1 - slowdown) * ours, theirs)}

    def alarms(slowdown):
        runs = (Earlier("a", {}, "", measured(0)).compare(measured(slowdown)) for _ in range(200))
        return sum(has_fallen for _, has_fallen in runs)

    assert alarms(0) <= 4 and alarms(0.1) >= 190


def test_trainers_take_turns_in_a_changing_order():
    turns = []

    class Steady:
        def __init__(self, seconds):
            self.seconds = seconds

        def train(self, iterations):
            turns.append(self.seconds)
            return iterations * self.seconds

    speeds = race({"ours": Steady(1), "torch": Steady(4)}, batch=8, seconds=1e-9, settle=False)
    assert speeds == {"ours": [8] * 5, "torch": [2] * 5} and turns[4:8] == [1, 4, 4, 1]


def test_a_noisy_race_goes_on_until_it_is_sure(monkeypatch):
    random, clock = np.random.default_rng(0), [0.0]
    monkeypatch.setattr("time.monotonic", lambda: clock[0])

    class Noisy:
        def train(self, iterations):
            clock[0] += 0.5
            return iterations * random.lognormal(0, 0.08)

    speeds = race({name: Noisy() for name in ("ours", "torch", "eager")}, 8, 30, settle=True)
    assert len(speeds["ours"]) > len(speeds["eager"]) == 20
    assert Ratio.of(speeds["ours"], speeds["torch"]).error <= 0.015


@pytest.mark.parametrize(
    "cfg",
    [
        *(f"tests/parity/steps/{case}/net.cfg" for case in ("v2", "v3", "v4")),
        "darknetpy/doctor/layers.cfg",
    ],
)
def test_the_eager_baseline_is_the_same_network(cfg):
    graph = graph_of((ROOT / cfg).read_text().replace("probability=0.2", "probability=0"))
    ours, eager = Network(graph, seed=0), EagerNetwork(graph)
    convolutions = [module for module in eager.modules() if isinstance(module, torch.nn.Conv2d)]
    for layer, conv in zip(ours.convolutions, convolutions, strict=True):
        conv.weight.data = nchw(layer.weights.data)
        if conv.bias is not None:
            conv.bias.data.zero_()
    images, run = (
        torch.rand(2, 64, 64, 3),
        Pass(make_backend("torch"), 64, 64, torch.zeros(2).long()),
    )
    for expected, actual in zip(ours(images, run), eager(nchw(images)), strict=True):
        assert_near(actual, nchw(expected), 1e-5)


def test_the_eager_baseline_shares_what_the_cfg_shares():
    graph = load_graph(str(ROOT / "tests/parity/layers/conv_shared/net.cfg"))
    ours, eager = (
        sum(part.numel() for part in network.parameters())
        for network in (Network(graph, seed=0), EagerNetwork(graph))
    )
    assert eager == ours
