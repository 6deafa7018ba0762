"""Exports as models like any other: in Detector and the commands, in int8, and on a bare device."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest
from support import ROOT
from untrained import FILES, write_weights

import darknetpy
from darknetpy.exporters import formats, job, wheel
from darknetpy.formats.video import video_writer
from darknetpy.inference.resize import fit_image, fit_planes

ENDINGS = ["onnx", "param", "xml", "tflite"]
IMAGE = "images/valid_000.jpg"
PAGE = (ROOT / "docs/export.md").read_text()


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
    out = export(f"-out m.{ending} -data shapes.data -thresh 0.3").out
    assert re.search(rf"mAP@0.5.*\n.*tiny.weights\n.*m.{ending}", out)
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
def test_too_few_candidates_get_a_warning_that_says_how_many_suffice(export, quorum):
    flags = f"-data shapes.data -nms -thresh 0.3 -set box_voting={quorum} -candidates"
    needed = int(re.search(r"Add -candidates (\d+)", export(f"{flags} 4").err)[1])
    assert "can miss objects" in export(f"{flags} {needed - 1}").err
    assert "can miss objects" not in export(f"{flags} {needed}").err


def test_the_metadata_of_the_first_release_is_enough(export):
    export("-out m.onnx")
    model = onnx.load("m.onnx")
    later = ("pixel_range", "detect_thresh", "nms_agnostic", "box_voting", "has_nms")
    kept = {x.key: x.value for x in model.metadata_props if x.key not in later}
    expected = darknetpy.Detector("m.onnx")(IMAGE)
    onnx.helper.set_model_props(model, kept)
    onnx.save(model, "m.onnx")
    assert_same(darknetpy.Detector("m.onnx")(IMAGE), expected)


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


def test_a_device_needs_only_numpy_opencv_and_the_runtime(export):
    export("-out m.onnx -wheel")
    Path("site").mkdir()
    packages = Path(np.__file__).parents[1]
    for pattern in "numpy*", "opencv*", "onnxruntime":
        for path in packages.glob(pattern):
            Path("site", path.name).symlink_to(path)
    shutil.copytree(packages / "cv2", "site/cv2")  # whose loader does not follow a link
    install = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-index",
        "--target",
        "site",
    ]
    subprocess.run([*install, wheel.FILE_NAME], check=True, capture_output=True)
    Path("photo.jpg").write_bytes(Path(IMAGE).read_bytes())
    Path("m.onnx").rename("model.onnx")
    example = re.search(r"```python\n(import darknetpy\n.*?)```", PAGE, re.S)[1]
    script = f"import sys; sys.path.insert(0, {str(Path('site').absolute())!r})\n{example}"
    result = subprocess.run(
        [sys.executable, "-I", "-S", "-c", script], capture_output=True, text=True
    )
    names = [line.split()[0] for line in result.stdout.splitlines()]
    assert names == darknetpy.Detector("model.onnx")("photo.jpg").names != [], result.stderr


def test_an_export_that_differs_is_refused(project, monkeypatch):
    def write_wrongly(model, path, _):
        tensor = model.graph.initializer[0]
        tensor.CopyFrom(
            onnx.numpy_helper.from_array(1.1 * onnx.numpy_helper.to_array(tensor), tensor.name)
        )
        path.write_bytes(model.SerializeToString())

    write_weights()
    monkeypatch.setitem(
        formats.FORMATS, "onnx", formats.FORMATS["onnx"]._replace(write=write_wrongly)
    )
    for flags in "", "-nms":
        assert "nothing was written" in project.run(f"export {FILES} -out m.onnx {flags}").err
    assert not Path("m.onnx").exists()


def test_without_onnxruntime_opencv_gives_the_proof(export, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert "OpenCV gives darknetpy's boxes" in export("-out m.onnx").out


@pytest.mark.parametrize("flags", ["-out q.onnx -nms", "-out q.xml"])
def test_int8_goes_with_nms_and_with_openvino(export, flags):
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
        (f"export {FILES} -format ncnn -nms", "cannot load NMS"),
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


def test_the_example_counts_what_crosses_a_line(project, monkeypatch, capsys):
    pytest.importorskip("trackers")

    def bright_spots(self, frame, bgr):
        _, _, boxes, _ = cv2.connectedComponentsWithStats(np.uint8(frame[..., 0] > 128))
        edges = np.float32([(x, y, x + w, y + h) for x, y, w, h, _ in boxes[1:]])
        count = len(edges)
        return darknetpy.Detections(
            edges, np.full(count, 0.9), np.zeros(count, int), ["car"] * count, (0, 0), ("car", 0.9)
        )

    monkeypatch.setattr(darknetpy.Detector, "__init__", lambda *_: None)
    monkeypatch.setattr(darknetpy.Detector, "__call__", bright_spots)
    with video_writer("street.mp4", 25) as write:
        for step in range(100):
            frame = np.zeros((480, 640, 3), np.uint8)
            for x, y in (50, 4 * step), (250, 4 * step), (450, 420 - 4 * step):
                frame[y : y + 50, x : x + 50] = 255
            write(frame)
    exec(re.search(r"```python\n(import cv2\nimport supervision.*?)```", PAGE, re.S)[1])
    assert capsys.readouterr().out.endswith("1 went up, and 2 down\n")
