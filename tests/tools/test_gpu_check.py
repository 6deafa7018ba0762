"""A rehearsal of `make gpu-check`, and its promise that one stage cannot spoil the others."""

import os
import re
import subprocess
import sys

import pytest
import torch
from gpu_check import convolutions, stages, targets
from gpu_check.report import Report
from gpu_check.runner import Task, Wave, run_waves
from machines import script, simulate
from simulated_cuda import Gpu
from support import ROOT, TINY_CFG, graph_of, make_backend

from darknetpy.bench import images
from darknetpy.model.network import Network
from darknetpy.system import usage

LACKING = ("bs4", "lxml", "hypothesis", "tensorboard", "pycocotools", "flask", "pillow_heif")


def gpu_check(folder, *arguments):
    return subprocess.run(
        [sys.executable, "-m", "gpu_check", "--report", folder / "out", *arguments],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, (folder, ROOT, ROOT / ".ci")))},
        capture_output=True,
        text=True,
    )


def test_a_rehearsal_without_the_other_libraries(tmp_path):
    for name in LACKING:
        (tmp_path / f"{name}.py").write_text(
            f"raise ModuleNotFoundError(\"No module named '{name}'\")"
        )
    # The suite runs on a finished build, which other tests are using.
    result = gpu_check(tmp_path, "--rehearse", "--seconds=3000", *stages.STAGES[1:])
    report = (tmp_path / "out/report.md").read_text()
    assert result.returncode == 0, report
    assert set(re.findall(r"^\| (\w+).* \| passed", report, re.MULTILINE)) == {*stages.STAGES[1:]}
    for part in (
        "nothing here is a GPU's result",
        "CPU, .* fp32: all match",
        r"\d+ passed",
        "hypothesis is not installed",
        "precision: fp16",
        r"3x3/1 wide +yolov4-tiny",
        "Can move to the default",
        r"eager \d+ img/s; auto .*; native .*; torch.compile ",
        r"without CUDA graphs [-+]\d.*determinism [-+]\d.*-cudnn_benchmark [-+]\d",
        r"augmenting on the CPU \d+ img/s; augmenting on the GPU [-+]\d.*no images kept [-+]\d",
        "eager PyTorch, no loader",
    ):
        assert re.search(part, report)
    assert re.search(r"demo fit: passed .*\n +mAP ", result.stdout)  # as it came
    assert sorted(os.listdir(tmp_path / "out")) == ["bench.json", "log.txt", "report.md"]


def test_without_a_gpu_it_does_not_rehearse_unasked(tmp_path, monkeypatch):
    simulate(tmp_path, monkeypatch)
    result = gpu_check(tmp_path)
    assert result.returncode == 2 and "REHEARSE=1" in result.stderr


def test_a_stage_that_fails_or_hangs_costs_only_itself(tmp_path):
    def task(name, line):
        return Task(name, "", ["sh", "-c", line])

    waves = [
        Wave(1, [task("hangs", "trap '' TERM; sleep 600 & echo $!; wait")]),
        Wave(1, [task("crashes", "kill -9 $$"), Task("missing", "", ["./no-such-tool"])]),
        Wave(300, [task("reads", f"grep hangs {tmp_path}/report.md")]),
    ]
    report = Report(tmp_path, waves, None)
    run_waves(waves, 600, tmp_path, report.write)
    assert [task.state for task in report.tasks] == [
        *("OUT OF TIME", "FAILED (-9)", "FAILED (1)", "passed")
    ]
    assert "| hangs | OUT OF TIME" in report.tasks[-1].output
    assert usage.process_identity(int(report.tasks[0].output)) is None


def test_on_a_gpu_each_timing_has_the_card_to_itself(tmp_path, monkeypatch):
    script(tmp_path / "bin/compute-sanitizer", "")
    simulate(tmp_path, monkeypatch)
    waves = stages.waves(stages.STAGES, False, tmp_path, tmp_path)
    tasks = [task for wave in waves for task in wave.tasks]
    assert {task.stage for task in tasks} == set(stages.STAGES)
    for wave in waves:
        assert len(wave.tasks) == 1 or {t.stage for t in wave.tasks} <= set(stages.STAGES[1:5])
    sanitizers = {task.command[0] for task in tasks if task.stage == "sanitizer"}
    assert sanitizers == {str(tmp_path / "bin/compute-sanitizer")}


def test_a_class_moves_only_if_it_is_right_and_as_fast_in_every_net(monkeypatch):
    monkeypatch.setattr(convolutions.conv_library, "OURS_ON_GPU", {"first", "depthwise"})
    fast, slow = (1, 2.2, 2), (3, 2.2, 2)
    totals = {
        "1x1/1 thin": {"a": fast, "b": fast},
        "1x1/1 wide": {"a": fast, "b": slow},
        "3x3/1 wide": {"a": fast},
        "first": {"a": slow},
    }
    assert convolutions.verdicts(totals, {"3x3/1 wide"})[-1] == (
        "Can move to the default (OURS_ON_GPU): 1x1/1 thin. Should leave it: first. "
        "Doing without -cudnn_benchmark costs +10.0%."
    )


@pytest.mark.parametrize(
    ("rates", "best"), [([0, 250, 300, 280], 300), ([400, 390], 400), ([None] * 6, 0)]
)
def test_eager_pytorch_gets_its_best_mini_batch(monkeypatch, rates, best):
    answers = iter(rates)
    monkeypatch.setattr(targets, "apart", lambda *_: next(answers))
    assert targets.best_eager("yolov4", "cuda:0")[0] == best and not list(answers)


def test_the_busy_share_is_read_on_a_simulated_gpu(tmp_path, monkeypatch):
    monkeypatch.setattr(targets, "WARM_STEPS", 1)
    monkeypatch.setattr(targets, "BUSY_STEPS", 2)
    graph, dataset = (
        graph_of(TINY_CFG, width=16, height=16),
        images.generate(tmp_path, 2, (80, 80), 3),
    )
    with Gpu(monkeypatch) as gpu:
        run = targets.Ours(graph, gpu.backend(), dataset)
        start = run.stepper.start

        def after_an_equal_pause(*arguments):
            before = gpu.milliseconds
            pending = start(*arguments)
            gpu.milliseconds += gpu.milliseconds - before
            return pending

        monkeypatch.setattr(run.stepper, "start", after_an_equal_pause)
        assert run.with_loader()[1] == pytest.approx(0.5)


def test_the_cuda_convolutions_go_through_the_table(capsys):
    graph = graph_of(TINY_CFG, width=32, height=32)
    for layer in Network(graph, seed=0).convolutions:
        times, error = convolutions.compare(layer, graph, make_backend("emulated", torch.bfloat16))
        assert min(times) > 0 and error < 2**-6
    assert re.match(r"first +32x32 +3>8 .*\n1x1/1 thin +4x4 +8>16 ", capsys.readouterr().out)


def test_the_targets_are_judged():
    line = targets.verdict("yolov4", auto=610, native=450, baseline=300, busy=0.9)
    assert "2.03x (an H100's 2x: met)" in line and "1.50x" in line and "(95%: MISSED)" in line
