"""`detector train`, through the command line."""

import os
import pty
import re
import shutil
import struct
import subprocess
import sys
import termios
from contextlib import suppress

import numpy as np
import pytest
from support import ROOT

from darknetpy.evaluation.precision import ClassScore, Scores, Scoring
from darknetpy.training import validation

ITERATION = (
    r"^ (\d+): [\d.]+, [\d.]+ avg loss, [\d.]+ rate, [\d.]+ seconds, "
    r"(\d+) images, [\d.]+ hours left$"
)
FIRST_LAYER = slice(20, 20 + 4 * (8 * 4 + 8 * 27))


def iterations(text):
    return [tuple(map(int, match)) for match in re.findall(ITERATION, text, re.M)]


def test_a_run_opens_reports_and_saves(project):
    project.edit("shapes.data", "backup = backup", "backup = backup\nsavelast = 2\nsaveweights = 5")
    out = project.train("-seed 7 -layers").out
    for opening in ("device: CPU", "precision: ", "kernels: native", "    0 conv ", "seed: 7"):
        assert opening in out.split("Loaded: ")[0]
    assert iterations(out) == [(i, 4 * i) for i in range(1, 7)]
    assert project.backups() == ["tiny_5.weights", "tiny_final.weights", "tiny_last.weights"]
    assert project.weights("5")[:20] == struct.pack("<3iQ", 0, 2, 5, 20)
    assert project.weights("last") == project.weights("final")
    log = (project.folder / "backup/tiny.log").read_text()
    timings = re.compile(r" seconds in data .*\n")
    assert timings.sub("", log) == timings.sub("", out)
    assert (len(timings.findall(log)), len(timings.findall(out))) == (6, 1)


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_a_seed_repeats_a_run_bit_for_bit(project, precision):
    project.edit("tiny.cfg", "num=2", "num=2\nrandom=1")
    runs = []
    for flags in ("-seed 1", "-seed 1 -cache off", "-seed 2"):
        project.train(f"{flags} -set mosaic=1 -precision {precision}")
        runs.append(project.weights())
    assert runs[0] == runs[1] != runs[2]


def test_both_kernel_paths_train_alike(project):
    runs = []
    for kernels in ("native", "torch"):
        assert (
            f"kernels: {kernels}"
            in project.train(f"-seed 1 -precision fp32 -kernels {kernels}").out
        )
        runs.append(np.frombuffer(project.weights(), "<f4", offset=20))
    assert runs[0] == pytest.approx(runs[1], abs=1e-4)


def test_a_backup_goes_on_from_its_iteration(project):
    project.train()
    result = project.run("detector train shapes.data tiny.cfg backup/tiny_final.weights -nogpu")
    assert result.status == 1 and "-clear" in result.err
    assert iterations(project.train("backup/tiny_final.weights -set max_batches=8").out) == [
        (7, 28),
        (8, 32),
    ]
    assert iterations(project.train("backup/tiny_final.weights -clear").out)[0] == (1, 4)


def test_uneven_subdivisions_train_every_image_but_count_as_darknet_does(project):
    result = project.train("-set batch=5")
    assert "All 5 images are trained" in result.err and iterations(result.out)[-1] == (6, 30)
    assert struct.unpack_from("<Q", project.weights(), 12) == (24,)


def test_best_is_the_later_of_a_tie(project, monkeypatch):
    figures = iter([0.5, 0.5, 0.2])
    monkeypatch.setattr(
        validation,
        "summarise",
        lambda *_: Scores(Scoring(), [ClassScore(next(figures), 0, 0)] * 3, 0, 0, 0),
    )
    out = project.train("-map -set max_batches=205").out
    assert out.count("New best mAP!") == 2 and out.count("mean_average_precision (mAP@0.50)") == 3
    assert project.weights("best") == project.weights("last") != project.weights("final")


def test_stopbackward_freezes_the_layers_before_it(project):
    project.train()
    before = project.weights()
    project.edit("tiny.cfg", "stride=4", "stride=4\nstopbackward=1")
    project.train("backup/tiny_final.weights -clear")
    assert project.weights()[FIRST_LAYER] == before[FIRST_LAYER] and project.weights() != before


def test_a_later_stopbackward_only_delays_the_gradient(project):
    project.edit("tiny.cfg", "stride=4", "stride=4\nstopbackward=6")
    for last, moves in ((6, False), (7, True)):
        project.train(f"-set max_batches={last}")
        assert np.frombuffer(project.weights(), "<f4", 8, 20).any() == moves  # the first biases


@pytest.mark.parametrize("kernels", ["native", "torch"])
def test_batches_without_a_box(project, kernels):
    for number in range(1, 8):
        (project.folder / f"images/train_00{number}.txt").write_text("")
    assert len(iterations(project.train(f"-kernels {kernels}").out)) == 6


def test_quiet_leaves_the_lines_to_the_log(project):
    out = project.train("-quiet").out
    log = (project.folder / "backup/tiny.log").read_text()
    assert [number for number, _ in iterations(out)] == [1, 6] and "BFLOPS" not in out
    assert (
        len(iterations(log))
        == len(re.findall("seconds in data .*compute .*backup .*mAP", log))
        == 6
    )


def test_a_terminal_gets_a_progress_bar(project):
    ours, theirs = pty.openpty()
    line = "detector train shapes.data tiny.cfg -nogpu -set max_batches=100000"
    command = [sys.executable, "-m", "darknetpy", *line.split()]
    termios.tcsetwinsize(theirs, (40, 120))
    with subprocess.Popen(command, stdout=theirs) as process:
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while not re.search(rb"[\d.]+ img/s, [\d:]+ left", shown):
                shown += os.read(ours, 4096)
        process.kill()
    assert b"img/s" in shown and b"Loaded:" not in shown


def test_the_demo_learns(project):
    subprocess.run([sys.executable, ROOT / "data/shapes.py", "."], check=True)
    shutil.copy(ROOT / "cfg/shapes.cfg", ".")
    files = "shapes.data shapes.cfg -nogpu"
    assert project.run(f"detector train {files} -seed 1 -quiet").status == 0
    result = project.run(f"detector map {files} backup/shapes_final.weights")
    assert result.number(r"\(mAP@0.50\) = ([\d.]+)") >= 0.9
