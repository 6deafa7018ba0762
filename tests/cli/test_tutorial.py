"""Runs the manual's walks through the commands, on a few generated images and for a few steps."""

import re
import shutil
from pathlib import Path

import cv2
import onnxruntime
import pytest
from mirror import generated_detector, publisher, weights_file
from support import ROOT

import darknetpy
from darknetpy import anchors
from darknetpy.evaluation.untrained import stand_in_network
from darknetpy.exporters import job
from darknetpy.fitting import trial
from darknetpy.model.parameters import gather
from darknetpy.zoo.backbones import published_graph

SHORTER = {
    "fit dataset": "-nogpu -threads 1 -minutes 0.01 -width 64 -height 64 -pretrained .",
    "fit project": "-nogpu -threads 1 -minutes 0.01",
    "init": "-width 64 -height 64",
    "check": "-nogpu -threads 1",
    "detector train": "-nogpu -threads 1 -epochs 4",
}


@pytest.fixture
def follow(project, monkeypatch):
    """Yields after each of a page's commands, with its words."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(project.folder / "cache"))
    monkeypatch.setattr(anchors, "STARTS", 2)
    monkeypatch.setattr(trial, "SECONDS", 0)
    monkeypatch.setattr(job, "LATENCY_SECONDS", 0)
    Path("images").rename("dataset")
    Path("shapes.names").rename("dataset/obj.names")

    def follow(page):
        blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
        for line in "".join(blocks).splitlines():
            line = line.removeprefix("darknetpy ")
            if line.startswith("cp "):
                shutil.copy(*line.split()[1:])
                continue
            flags = next((flags for name, flags in SHORTER.items() if line.startswith(name)), "")
            result = project.run(f"{line} {flags}")
            assert result.status == 0, f"{line}\n{result.err}"
            yield line

    return follow


def test_the_tutorial(follow):
    detector = stand_in_network(published_graph("yolo-fastest"))
    weights_file(Path("yolo-fastest-1.1.weights"), gather(detector))
    Path("new-photos").mkdir()
    shutil.copy(shutil.move("dataset/valid_000.jpg", "new-photos"), "photo.jpg")
    for line in follow("tutorial.md"):
        if line.startswith("audit project"):
            rows = Path("audit/findings.csv").read_text().splitlines(keepends=True)
            Path("decisions.csv").write_text("".join(rows[:2]))
    assert cv2.imread("predictions.jpg").std() > 5
    assert "valid_000" in Path("project/train.txt").read_text()
    assert darknetpy.Detector("model.onnx")("photo.jpg").highest
    model = onnxruntime.InferenceSession("model.onnx", providers=["CPUExecutionProvider"])
    assert "triangle" in model.get_modelmeta().custom_metadata_map["names"]
    assert list(Path().glob("darknetpy_runtime-*.whl"))


@pytest.mark.charts
def test_the_steps_by_hand(follow, monkeypatch):
    with publisher(monkeypatch) as server:
        server.content = weights_file(Path("published.weights"), generated_detector())
        assert len(list(follow("projects.md"))) == 5
    for picture in "augmented.jpg", "chart.png":
        assert cv2.imread(picture).std() > 5
