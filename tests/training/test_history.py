"""metrics.csv, chart.png and TensorBoard's events."""

import importlib.util
import os
import re
import shutil
from pathlib import Path

import cv2
import pytest
from runs import TRAIN, after_step, metrics, running

from darknetpy.training.logs import chart, history

pytestmark = pytest.mark.charts


def numbers(folder="backup"):
    return [int(row["iteration"]) for row in metrics(folder)]


def without(monkeypatch, missing):
    find = importlib.util.find_spec
    monkeypatch.setattr(
        importlib.util, "find_spec", lambda name, *rest: name != missing and find(name, *rest)
    )


def test_metrics_hold_what_was_printed(project):
    result, rows = project.train("-map"), metrics()
    printed = re.findall(r"^ \d+: (\S+), (\S+) avg loss", result.out, re.M)
    for row, (loss, average) in zip(rows, printed, strict=True):
        figures = float(row["loss"]), float(row["average_loss"])
        assert figures == pytest.approx((float(loss), float(average)), rel=1e-5)
    assert [bool(row["map"]) for row in rows] == [False] * 5 + [True]
    loss = result.number(r"validation loss = (\S+)")
    assert float(rows[-1]["valid_loss"]) == pytest.approx(loss, rel=1e-5) and loss > 0
    assert Path("chart.png").read_bytes() == Path("backup/chart.png").read_bytes()
    assert cv2.imread("chart.png").shape == (750, 900, 3)


def test_the_chart_is_drawn_in_mid_run(project, monkeypatch):
    monkeypatch.setattr(history, "FIRST_CHART_SECONDS", 0)
    monkeypatch.setattr(chart, "draw", lambda *_: None)  # but not in the drawing process
    project.train()
    assert cv2.imread("chart.png") is not None and cv2.imread("backup/chart.png") is not None


def test_without_matplotlib_there_is_one_warning(project, monkeypatch):
    without(monkeypatch, "matplotlib")
    result = project.train()
    assert result.err.count("warning") == 1 and "matplotlib" in result.err
    assert numbers() == [*range(1, 7)] and "chart.png" not in result.out


def test_files_that_cannot_be_written_do_not_harm_the_run(project, monkeypatch):
    Path("chart.png").mkdir()
    Path("backup/metrics.csv").mkdir(parents=True)
    after_step(monkeypatch, 4, Path("backup/metrics.csv").rmdir)
    err = project.train().err
    assert err.count("cannot write backup/metrics.csv") == err.count("cannot write the chart") == 1
    assert numbers() == [*range(1, 7)] and Path("backup/chart.png").is_file()


@pytest.mark.parametrize(
    "spoil",
    [
        lambda text: text + b"7,28,3.",
        lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"),
        lambda text: text.rstrip(),
    ],
    ids=["torn", "spreadsheet", "no last newline"],
)
def test_a_resume_mends_the_metrics(project, spoil):
    project.train()
    path = Path("backup/metrics.csv")
    path.write_bytes(spoil(path.read_bytes()))
    project.train("-resume -set max_batches=9")
    firsts = [line.split(",")[0] for line in path.read_text("utf-8-sig").splitlines()]
    assert firsts == ["iteration", *map(str, range(1, 10))]


def test_no_history_is_lost(project):
    project.edit("shapes.data", "backup = backup", "backup = backup\nsaveweights = 2")
    Path("backup").mkdir()
    Path("backup/metrics.csv").write_text("someone,else's\n")
    assert "other columns" in project.train().err
    assert Path("backup/tiny_run1/metrics.csv").read_text() == "someone,else's\n"
    first = metrics()
    project.train("backup/tiny_2.weights -set max_batches=3")
    assert metrics("backup/tiny_run2") == first and numbers() == [1, 2, 3]
    project.train("-set max_batches=2")
    assert numbers("backup/tiny_run3") == [1, 2, 3] and numbers() == [1, 2]


def test_metrics_that_were_rewritten_are_set_aside(project):
    project.train()
    path = Path("backup/metrics.csv")
    path.write_text(text := re.sub(r"^(\d+),", r"\1.0,", path.read_text(), flags=re.M))
    assert "moved to backup/tiny_run1" in project.train("-resume -set max_batches=8").err
    assert Path("backup/tiny_run1/metrics.csv").read_text() == text and numbers() == [7, 8]


def test_cfgs_share_a_folder(project):
    shutil.copy("tiny.cfg", "other.cfg")
    other = "detector train shapes.data other.cfg -nogpu -resume -set max_batches="
    project.train()
    project.run(f"{other}2")
    assert numbers() == [1, 2] and Path("backup/tiny_chart.png").is_file()
    with running("-resume -threads 1 -set max_batches=100000", until=" 8: "):
        project.run(f"{other}3")
    assert numbers()[:8] == [*range(1, 9)] and {row["cfg"] for row in metrics()[:8]} == {"tiny"}
    assert len(Path("backup/other_metrics.csv").read_text().splitlines()) == 1 + 3


def test_tensorboard(project, monkeypatch):
    with monkeypatch.context() as patch:
        without(patch, "tensorboard")
        result = project.run(f"{TRAIN} -tensorboard")
        assert "pip install tensorboard" in result.err and not os.path.exists("backup")
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    project.train("-tensorboard -map")
    project.train("-tensorboard -map -resume -set max_batches=8")
    board = events.EventAccumulator("backup/tiny_tensorboard").Reload()
    losses = [float(row["loss"]) for row in metrics()]
    assert [event.value for event in board.Scalars("loss/train")] == pytest.approx(losses, 1e-5)
    assert [event.step for event in board.Scalars("mAP")] == [6, 8]


@pytest.mark.parametrize("stem", ["=1+1", "@home", "'=1"])
def test_a_cfg_named_like_a_formula_stays_text(project, stem):
    Path("tiny.cfg").rename(f"{stem}.cfg")
    for last in (3, 6):
        line = f"detector train shapes.data {stem}.cfg -nogpu -resume -set max_batches={last}"
        assert project.run(line).status == 0
    assert [row["cfg"] for row in metrics()] == [f"'{stem}"] * 6


def test_a_pipe_gets_the_timing_line_rarely_and_the_log_always(project):
    assert project.train().out.count("seconds in data") == 1
    assert Path("backup/tiny.log").read_text().count("seconds in data") == 6
