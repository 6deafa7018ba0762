"""What scripts read on standard output, and errors that name their cause and cure."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT
from untrained import ALL_FILES, write_weights

IMAGE = "images/valid_000.jpg"


@pytest.mark.parametrize(
    ("flags", "darknets"),
    [
        (
            f"test {IMAGE} -thresh .1 -ext_output -save_labels -out a.json",
            r"\S+: Predicted in .*|\w+: \d+%\t\(left_x: .*\)",
        ),
        (
            "map -json a.json",
            r"| detections_count = .*|class_id = .*| for conf_thresh = .*| IoU threshold = .*"
            r"| mean average precision .*",
        ),
        ("recall", r"[ \d]+\tRPs/Img: .*"),
    ],
)
def test_standard_output_has_only_darknets_lines(project, flags, darknets):
    write_weights()
    command, rest = f"{flags} ".split(" ", 1)
    lines = project.run(f"detector {command} {ALL_FILES} {rest}").out.splitlines()
    assert lines and [line for line in lines if not re.fullmatch(darknets, line)] == []


@pytest.mark.parametrize(
    ("line", "cure"),
    [
        ("cfg yolov4-tiny -classes 1 -width 400", "Use -width 384 or 416."),
        ("init shapes.data -height 500", "Use -height 480 or 512."),
        (f"export {ROOT}/cfg/yolov4-tiny.cfg w -set width=400", "Use width=384 or 416."),
        (f"export {ROOT}/cfg/yolov2.cfg w -set height=400", "Use height=384 or 416."),
        (f"cfg {ROOT}/cfg/yolov3.cfg -classes 1 -width 400 -height 300", "416, and height=288 or"),
    ],
)
def test_an_odd_size_gets_the_nearest_that_work(project, line, cure):
    assert cure in project.run(line).err


@pytest.mark.parametrize(
    "line",
    [
        "detector train project/obj.data tiny.cfg -nogpu",
        "detector valid project/obj.data tiny.cfg tiny.weights -nogpu",
        f"detector test {ALL_FILES} project/images",
    ],
)
def test_links_whose_originals_have_moved(project, line):
    write_weights()
    project.run("init shapes.data -model tiny.cfg -recipe darknet -link")
    shutil.move("images", "elsewhere")
    result = project.run(line)
    assert result.status == 1 and "moved" in result.err and " back" in result.err
    assert str(Path("images").resolve()) in result.err


def test_batch_norm_over_one_value(project):
    project.edit("tiny.cfg", "stride=2", "stride=64")
    result = project.run("detector train shapes.data tiny.cfg -nogpu -kernels torch -set batch=2")
    assert result.status != 0 and "Lower subdivisions" in result.err


@pytest.mark.parametrize(
    ("redirect", "status", "message"),
    [
        (">&-", 1, "error: standard output is closed. To discard it, use > /dev/null instead.\n"),
        (">/dev/full", 1, "error: cannot write to standard output (No space left on device). Make"),
        ("<&- 2>&- -set x", 2, ""),
        ("2>/dev/full -mjpeg_port 1 -out tiny.cfg", 2, ""),
    ],
)
def test_streams_that_take_nothing(project, redirect, status, message):
    line = f"{sys.executable} -m darknetpy cfg yolov4 -classes 1 {redirect}"
    result = subprocess.run(line, shell=True, capture_output=True, text=True)
    assert result.returncode == status and result.stderr.startswith(message)
    assert len(result.stderr.splitlines()) <= 1


def test_a_full_standard_output_is_not_blamed_on_the_result_file(project, monkeypatch):
    write_weights()
    with open("/dev/full", "w") as full, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", full)
        result = project.run(f"detector test {ALL_FILES} {IMAGE} -out a.json")
    assert result.status == 1 and "error: cannot write to standard output" in result.err


def test_training_outlives_a_full_standard_output_with_one_warning(project, monkeypatch):
    with open("/dev/full", "w") as full, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", full)
        result = project.train()
    assert result.err.count("warning: cannot write to standard output") == 1
