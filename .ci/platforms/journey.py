"""What a user types, against an installed wheel. pytest runs this on each platform."""

import csv
import json
import os
import re
import runpy
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import psutil
import pytest

from darknetpy.formats.atomic import write_atomically
from darknetpy.formats.paths import tidy

ROOT = Path(__file__).resolve().parents[2]
NAMES = ["círculo", "方形", "треугольник"]
PHOTOS = "Мои фото & 写真"
SMALL = "-threads 2 -precision fp32 -seed 1 -set batch=4 -set subdivisions=1 -set burn_in=5"
TRAIN = f"detector train obj.data shapes.cfg {SMALL}"
# Wine has no console here, through which one process could send Ctrl-Break to another.
INTERRUPTED_BY_A_FILE = """
import os, signal, sys, threading, time
from darknetpy.cli import main

def watch():
    while not os.path.exists("interrupt"):
        time.sleep(0.05)
    signal.raise_signal(getattr(signal, "SIGBREAK", signal.SIGINT))

threading.Thread(target=watch, daemon=True).start()
sys.exit(main())
"""


def command(line, *words):
    return [sys.executable, "-m", "darknetpy", *line.split(), *map(str, words)]


def darknetpy(line, *words, status=0):
    # Not a pipe, which Wine's desktop process would inherit and keep open.
    with tempfile.TemporaryFile("w+", encoding="utf-8") as output:
        result = subprocess.run(command(line, *words), stdout=output, stderr=output, timeout=1200)
        output.seek(0)
        said = output.read()
    assert result.returncode == status, said
    return said


@pytest.fixture
def source(tmp_path):
    folder = tmp_path / PHOTOS
    runpy.run_path(str(ROOT / "data/shapes.py"))["generate"](folder, 64, 8)
    (folder / "shapes.names").write_text("\n".join(NAMES), encoding="utf-8")
    return folder


@pytest.fixture
def project(source, tmp_path, monkeypatch):
    folder = tmp_path / "projet d'été"
    said = darknetpy("init -model", ROOT / "cfg/shapes.cfg", source, "-out", folder)
    assert all(name in said for name in NAMES)
    monkeypatch.chdir(folder)
    return folder


def losses(folder):
    with Path(folder, "metrics.csv").open(encoding="utf-8") as file:
        return [float(row["loss"]) for row in csv.DictReader(file)]


def test_a_short_training_learns(project):
    said = darknetpy(f"{TRAIN} -set max_batches=30 -map")
    assert "kernels: native" in said and "mAP" in said
    seen = losses("backup")
    assert sum(seen[-5:]) < 0.8 * sum(seen[:5]), seen


def test_doctor_finds_no_fault():
    said = darknetpy("doctor -nogpu")
    assert "fp32: all match" in said and "No faults found" in said


def test_a_killed_run_resumes_and_its_model_is_scored_used_and_exported(project, source):
    train = f"{TRAIN} -set max_batches=600"
    darknetpy(f"{train} -backup unbroken")
    with subprocess.Popen(command(train), stdout=subprocess.DEVNULL) as process:
        while not Path("backup/shapes_last.weights").exists():
            assert process.poll() is None
            time.sleep(0.02)
        process.kill()
    assert not Path("backup/shapes_final.weights").exists()
    darknetpy(f"{train} -resume")
    weights = Path("backup/shapes_final.weights")
    assert weights.read_bytes() == Path("unbroken", weights.name).read_bytes()
    assert losses("backup") == losses("unbroken")
    assert Path("backup/chart.png").stat().st_size and not list(Path("backup").glob("*.lock"))

    model = f"obj.data shapes.cfg {weights}"
    darknetpy(f"detector map {model} -json scores.json")
    score = json.loads(Path("scores.json").read_bytes())["map"]
    assert score > 0.5

    photo = source / "images/valid_000.jpg"
    said = darknetpy(f"detector test {model} -dont_show -thresh 0.1", photo)
    assert any(name in said for name in NAMES) and Path("predictions.jpg").stat().st_size

    darknetpy(f"export shapes.cfg {weights} -data obj.data -out модель.onnx")
    darknetpy("detector map obj.data модель.onnx -json exported.json")
    assert json.loads(Path("exported.json").read_bytes())["map"] == pytest.approx(score, abs=0.005)


def test_a_live_run_keeps_its_folder_and_saves_when_it_is_interrupted(project):
    train = f"{TRAIN} -set max_batches=100000"
    words = [sys.executable, "-c", INTERRUPTED_BY_A_FILE, *train.split()]
    with subprocess.Popen(words, stdout=subprocess.PIPE, encoding="utf-8") as process:
        try:
            next(line for line in process.stdout if "avg loss" in line)
            psutil.Process(process.pid).suspend()
            assert f"another run (process {process.pid})" in darknetpy(train, status=1)
            psutil.Process(process.pid).resume()
            Path("interrupt").touch()
            said, _ = process.communicate(timeout=120)
        finally:
            process.kill()
    assert "-resume" in said and Path("backup/shapes_last.weights").exists()


def test_lists_may_have_whole_paths_with_drive_letters(source, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (source / "labels").mkdir()
    for label in source.glob("images/*.txt"):
        label.rename(source / "labels" / label.name)
    Path("train.txt").write_text("\n".join(map(str, source.glob("images/*.jpg"))), "utf-8")
    Path("a.data").write_text(f"classes=3\ntrain={tmp_path / 'train.txt'}\n", "utf-8")
    said = darknetpy("calc_anchors a.data -num_of_clusters 3 -width 128 -height 128")
    assert re.search(r"anchors =( *\d+,){5}", said)
    assert os.path.samefile(tidy(str(source)), source)


def test_images_are_added_and_taken_back(project, tmp_path):
    before = Path("train.txt").read_bytes()
    more = tmp_path / "más"
    runpy.run_path(str(ROOT / "data/shapes.py"))["generate"](more, 90, 2)
    (more / "shapes.names").write_text("\n".join(NAMES), encoding="utf-8")
    darknetpy("add obj.data", more)
    added = Path("train.txt").read_bytes().removeprefix(before).decode().split()
    assert added and all(line.startswith("images/") and os.path.isfile(line) for line in added)
    darknetpy("undo obj.data")
    assert Path("train.txt").read_bytes() == before and not any(map(os.path.exists, added))


def test_a_file_is_replaced_though_a_reader_has_it_open_for_a_moment(tmp_path):
    path = tmp_path / "last.weights"
    path.write_bytes(b"old")
    with path.open("rb") as reader:
        threading.Timer(0.5, reader.close).start()
        write_atomically(path, b"new")
    assert path.read_bytes() == b"new"
