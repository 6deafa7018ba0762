"""A dataset of more than 8 bits, from init to export."""

import json
import re
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest
from untrained import ALL_FILES, FILES, write_weights

import darknetpy
from darknetpy.fitting import trial
from darknetpy.graph.graph import load_graph

RANGE = "pixel_range=29000,30020"


def deepen(dtype="uint16", low=29000, step=4):
    """Each listed image becomes a TIFF of low + step x its bytes. deep.data lists those."""
    for name in "train", "valid":
        images = Path(f"{name}.txt").read_text().split()
        for image in images:
            pixels = cv2.imread(image)
            pixels[:4, :4] = 0
            pixels[-4:, -4:] = 255
            cv2.imwrite(image.replace(".jpg", ".png"), pixels)
            deep = (pixels * float(step) + low).astype(dtype)
            cv2.imwrite(image.replace(".jpg", ".tif"), deep, [cv2.IMWRITE_TIFF_COMPRESSION, 1])
        Path(f"{name}.txt").write_text("\n".join(images).replace(".jpg", ".png"))
        Path(f"deep_{name}.txt").write_text("\n".join(images).replace(".jpg", ".tif"))
    Path("deep.data").write_text("train=deep_train.txt\nvalid=deep_valid.txt\nnames=shapes.names")


@pytest.mark.parametrize(
    ("dtype", "low", "step", "expected"),
    [
        ("uint16", 29000, 4, (29000, 30020)),
        ("float32", -20, 0.2, (-20, 31)),
        ("uint16", 0, 257, None),
    ],
)
def test_init_fits_the_range(project, dtype, low, step, expected):
    deepen(dtype, low, step)
    result = project.run("init deep.data -model tiny.cfg -recipe darknet")
    assert result.status == 0 and ("pixel_range=" in result.err) == bool(expected)
    assert load_graph("project/tiny.cfg").net.pixel_range == expected


def test_with_the_range_it_trains_as_on_the_bytes(project):
    deepen()
    project.train("-seed 1")
    plain = project.weights()
    result = project.run(f"detector train deep.data tiny.cfg -nogpu -seed 1 -set {RANGE}")
    assert project.weights() == plain and "depth" not in result.err


def test_detection_and_export_follow_the_range(project):
    deepen()
    write_weights()
    scores = project.run(f"detector map {ALL_FILES}").number(r"detections_count = (\d+)")
    project.edit("tiny.cfg", "[net]", f"[net]\n{RANGE}")
    result = project.run(f"detector map deep.data {FILES} -nogpu")
    assert result.number(r"detections_count = (\d+)") == scores and "depth" not in result.err
    detector = darknetpy.Detector("tiny.cfg", "tiny.weights")
    deep, plain = "images/valid_000.tif", "images/valid_000.png"
    expected = detector(plain, thresh=0.1).boxes
    for image in deep, cv2.imread(deep, cv2.IMREAD_UNCHANGED):
        assert np.array_equal(detector(image, thresh=0.1, bgr=True).boxes, expected)
    project.run(f"detect {FILES} {deep} {plain} -thresh .1 -nogpu -out both.json")
    first, second = json.loads(Path("both.json").read_text())
    assert first["objects"] == second["objects"] != []
    project.run(f"export {FILES}")
    stored = {item.key: item.value for item in onnx.load("tiny.onnx").metadata_props}
    assert json.loads(stored["pixel_range"]) == [29000, 30020]


@pytest.mark.parametrize("flag", ["", "-set pixel_range=0,255"])
@pytest.mark.parametrize("command", ["map", "valid", "recall", "test"])
def test_lost_depth_stops_without_a_range_and_warns_with_one(project, command, flag):
    deepen()
    write_weights()
    images = "deep_valid.txt" if command == "test" else ""
    result = project.run(f"detector {command} deep.data {FILES} {images} -nogpu {flag}")
    warnings = len(re.findall(r"warning: .* depth", result.err))
    assert (result.status, warnings) == ((0, 1) if flag else (1, 0))
    assert RANGE in result.err


@pytest.mark.parametrize("command", ["check", "detector train"])
def test_training_stops_before_depth_is_lost(project, monkeypatch, command):
    monkeypatch.setattr(trial, "SECONDS", 0)
    deepen()
    result = project.run(f"{command} deep.data tiny.cfg -nogpu -set max_batches=1")
    assert result.status == 1 and "deep_train.txt" in result.err and RANGE in result.err
    floats = cv2.imread("images/train_003.tif", cv2.IMREAD_UNCHANGED).astype("f4")
    cv2.imwrite("images/train_003.tif", floats, [cv2.IMWRITE_TIFF_COMPRESSION, 1])
    result = project.run(f"{command} deep.data tiny.cfg -nogpu")
    assert result.status == 1 and "train_003.tif, hold floats" in result.err and RANGE in result.err


def test_python_gets_a_warning_of_its_own_kind(project, capsys):
    deepen()
    write_weights()
    with pytest.warns(UserWarning, match="loses depth"):
        detector = darknetpy.Detector(
            "tiny.cfg", "tiny.weights", overrides={"pixel_range": "0,255"}
        )
        detector(["images/valid_000.tif"] * 2)
    assert capsys.readouterr().err == ""


def test_floats_without_a_range_are_not_skipped_as_bad(project):
    deepen("float32")
    write_weights()
    result = project.run(f"detector map deep.data {FILES} -nogpu -skip_bad")
    assert result.status == 1 and RANGE in result.err and "damaged" not in result.err


@pytest.mark.parametrize("value", ["4095", "5,5", "9,1", "1,2,3"])
def test_a_wrong_range_is_refused(project, value):
    result = project.run(f"detector map {ALL_FILES} -set pixel_range={value}")
    assert result.status == 1 and "as in pixel_range=0,4095" in result.err
