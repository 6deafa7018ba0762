"""Exports as models like any other: in Detector and the commands, in int8, and on a bare device."""

import errno
import json
import re
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest
from untrained import FILES, write_weights

import darknetpy
from darknetpy.api.exporting import export as export_model
from darknetpy.exporters import formats, job
from darknetpy.formats.video import video_writer
from darknetpy.inference.resize import fit_image, fit_planes

ENDINGS = ["onnx", "param", "xml", "tflite"]
IMAGE = "images/valid_000.jpg"


@pytest.fixture
def export(project, monkeypatch):
    monkeypatch.setattr(job, "LATENCY_SECONDS", 0)
    write_weights()

    def export(flags):
        result = project.run(f"export {FILES} -names shapes.names {flags}")
        assert result.status == 0, result.err
        return result

    return export


def assert_same(found, expected):
    """Rounding the resized image to bytes may take a box across the threshold or NMS's limit."""
    rows = [np.column_stack([x.boxes, 200 * x.scores, 10 * x.classes]) for x in (found, expected)]
    is_near = np.abs(rows[0][:, None] - rows[1]).max(axis=2) < 1
    assert len(expected) > 5 and min(is_near.any(axis=axis).mean() for axis in (0, 1)) >= 0.9


@pytest.mark.parametrize("letter_box", [False, True])
@pytest.mark.parametrize("shape", [(1371, 2048, 3), (30, 45, 3), (64, 96, 1), (2, 40000, 3)])
def test_the_fast_resize_is_darknets(shape, letter_box):
    blots = np.random.default_rng(0).integers(256, size=(9, 9, shape[2]), dtype=np.uint8)
    image = np.atleast_3d(cv2.resize(blots, shape[1::-1]))[..., ::-1]
    expected = fit_image(image, (96, 64), letter_box).transpose(2, 0, 1)
    # Half a level of rounding, and in OpenCV 4 a 64th of a pixel, on slopes of up to 77 levels.
    assert np.abs(fit_planes(image, (96, 64), letter_box) - expected).max() < 2.5 / 255


@pytest.mark.parametrize("ending", ENDINGS)
def test_each_format_detects_and_scores_as_the_original(export, ending):
    keys = {"out": f"m.{ending}", "data": "shapes.data", "overrides": {"detect_thresh": 0.3}}
    result = export_model("tiny.cfg", "tiny.weights", **keys)
    assert result.exported.map == pytest.approx(result.original.map, abs=0.005)
    found = darknetpy.Detector(f"m.{ending}")(IMAGE)
    assert_same(found, darknetpy.Detector("tiny.cfg", "tiny.weights")(IMAGE, thresh=0.3))
    assert set(found.names) <= {"circle", "square", "triangle"} and found.scores.min() > 0.3


@pytest.mark.parametrize("flags", ["-letter_box", "-tile", "-tile -nms", "-nms_agnostic"])
def test_detector_follows_the_metadata(export, flags):
    export(f"-out m.onnx {flags}")
    image = cv2.imread(IMAGE)[:40, : 150 if "tile" in flags else 64]
    keys = {flags.split()[0][1:]: 1}
    expected = darknetpy.Detector("tiny.cfg", "tiny.weights", overrides=keys)(image, bgr=True)
    assert_same(darknetpy.Detector("m.onnx")(image, bgr=True), expected)


@pytest.mark.parametrize("flags", ["", "-nms", "-nms -format openvino"])
def test_an_export_votes_once(export, flags):
    name = "m.xml" if "openvino" in flags else "m.onnx"
    export(f"-out {name} -set box_voting=2 {flags}")
    expected = darknetpy.Detector("tiny.cfg", "tiny.weights", overrides={"box_voting": 2})
    assert_same(darknetpy.Detector(name)(IMAGE, thresh=0.13), expected(IMAGE, thresh=0.13))
    if flags:
        with pytest.raises(darknetpy.DarknetError, match="box_voting is fixed"):
            darknetpy.Detector(name, overrides={"box_voting": 0})


def test_an_export_without_nms_takes_another_quorum(export):
    export("-out m.onnx")
    keys = {"box_voting": 2}
    expected = darknetpy.Detector("tiny.cfg", "tiny.weights", overrides=keys)(IMAGE, thresh=0.13)
    assert_same(darknetpy.Detector("m.onnx", overrides=keys)(IMAGE, thresh=0.13), expected)
    with pytest.raises(darknetpy.DarknetError, match="box_voting must be a whole number"):
        darknetpy.Detector("m.onnx", overrides={"box_voting": 2.5})


def test_other_programs_are_warned_that_the_threshold_needs_voting(project, export):
    for flags, is_warned in ("1", False), ("8", True), ("8 -nms", False):
        result = project.run(f"export tiny.cfg tiny.weights -set box_voting={flags}")
        assert result.status == 0 and ("after box voting" in result.err) == is_warned


@pytest.mark.parametrize("quorum", [0, 2])
def test_nms_takes_as_many_boxes_as_the_data_needs(project, export, monkeypatch, quorum):
    flags = f"-data shapes.data -nms -thresh 0.3 -set box_voting={quorum} -out m.onnx"
    needed = int(
        re.search(r"-candidates (\d+)", project.run(f"export {FILES} {flags} -candidates 4").err)[1]
    )
    assert project.run(f"export {FILES} {flags} -candidates {needed - 1}").status == 1
    assert not Path("m.onnx").exists()
    monkeypatch.setattr(job, "CANDIDATES", 4)
    export(flags)
    assert onnx.load("m.onnx").graph.output[0].type.tensor_type.shape.dim[1].dim_value >= needed


def test_detector_says_when_the_models_nms_is_full(export, recwarn):
    export("-out m.onnx -nms -candidates 8")
    detect = darknetpy.Detector("m.onnx")
    assert len(detect(IMAGE, thresh=1)) == len(recwarn) == 0
    with pytest.warns(UserWarning, match="some are lost"):
        detect(IMAGE, thresh=0.01)


def test_a_full_disk_is_an_error_and_leaves_nothing(project, export, monkeypatch):
    def write_too_much(model, path, _):
        path.write_bytes(b"part")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setitem(formats.WRITERS, "onnx", write_too_much)
    result = project.run(f"export {FILES} -out new/m.onnx")
    assert result.status == 1 and "No space" in result.err and not list(Path("new").iterdir())


def test_the_data_cannot_move_a_models_classes(export):
    Path("tiny.names").write_text("square\ncircle\ntriangle\n")
    result = export_model("tiny.cfg", "tiny.weights", data="shapes.data")
    assert result.metadata["names"] == ["square", "circle", "triangle"]


@pytest.mark.parametrize("ending", ["onnx", "tflite", "cfg"])
def test_the_licence_follows_the_model(export, ending):
    Path("tiny.cfg").write_text(f"# licence: AGPL-3.0\n{Path('tiny.cfg').read_text()}")
    assert "AGPL-3.0" in export(f"-out m.{ending}").out
    assert b"AGPL-3.0" in Path("m.json" if ending == "tflite" else f"m.{ending}").read_bytes()


def test_the_commands_take_an_export_without_torch(export):
    export("-out m.onnx")
    with video_writer("v.avi", 25) as write:
        write(cv2.imread(IMAGE))
    lines = [
        "detector map shapes.data m.onnx -json map.json",
        f"detector test shapes.data m.onnx {IMAGE} -out test.json",
        f"detect m.onnx {IMAGE} -thresh 0.3",
        "detector demo shapes.data m.onnx v.avi -dont_show",
    ]
    script = (
        "import sys; sys.modules.update({'torch': None, 'darknetpy._cpu': None})\n"
        f"from darknetpy.cli import main; sys.exit(any(main(x.split()) for x in {lines}))"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 0 and "triangle: " in result.stdout, result.stderr
    ours = darknetpy.evaluate("shapes.data", "tiny.cfg", "tiny.weights")
    assert json.loads(Path("map.json").read_text())["map"] == pytest.approx(ours.map, abs=0.005)


def test_an_export_that_differs_is_refused(project, monkeypatch):
    def write_wrongly(model, path, _):
        tensor = model.graph.initializer[0]
        tensor.CopyFrom(
            onnx.numpy_helper.from_array(1.1 * onnx.numpy_helper.to_array(tensor), tensor.name)
        )
        path.write_bytes(model.SerializeToString())

    write_weights()
    monkeypatch.setitem(formats.WRITERS, "onnx", write_wrongly)
    for flags in "", "-nms":
        assert "nothing was written" in project.run(f"export {FILES} -out m.onnx {flags}").err
    assert not Path("m.onnx").exists()


@pytest.mark.parametrize("flags", ["-out q.onnx -nms", "-out q.xml", "-out q.tflite"])
def test_int8_goes_with_nms_and_with_other_formats(export, flags):
    assert "of the 2 convolutions are in int8" in export(f"{flags} -int8 -data shapes.data").out


def test_int8_keeps_a_real_models_map(shared_copy, project):
    bccd = shared_copy / "bccd"
    files = f"{bccd}/yolo-fastest-bccd.cfg {bccd}/darknet-trained.weights"
    result = project.run(f"export {files} -out q.onnx -int8 -data {bccd}/obj.data -threads 1")
    ours, theirs = map(float, re.findall(r"^ +(\d+\.\d\d) ", result.out, re.M))
    assert ours - theirs <= 1 and result.number(r"(\d+) of the 84 convolutions") >= 42


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"export {FILES} -format ncnn -nms", "Leave out -nms"),
        (f"export {FILES} -int8", "needs -data"),
        (f"export {FILES} -out taken.param", "a part of taken.param"),
        ("detector train shapes.data m.onnx", "needs a cfg"),
        ("detector map shapes.data m.onnx -set width=96", "width is fixed"),
        ("detector map shapes.data m.onnx -precision bf16", "runs on the CPU"),
        ("detector map shapes.data cut.onnx", "cannot load this"),
        ("detector map shapes.data none.param", "no such model"),
    ],
)
def test_mistakes(project, export, line, message):
    export("-out m.onnx")
    Path("cut.onnx").write_bytes(Path("m.onnx").read_bytes()[:900])
    Path("taken.json").write_text("{}")
    assert message in project.run(line).err


def test_models_lists_a_models_figures(project):
    out = project.run("models yolo-fastest -nogpu -threads 1").out
    assert re.search(r"yolo-fastest +320 x 320 +1.4 +0.25 +[\d.]+  yolo-fastest-1.1.weights", out)
