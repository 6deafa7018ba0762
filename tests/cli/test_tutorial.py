"""Runs the commands of docs/tutorial.md, on a few generated images and for a few steps."""

import re
import shutil
from pathlib import Path

import cv2
import onnxruntime
import pytest
from mirror import generated_detector, publisher, weights_file
from support import ROOT, graph_of

from darknetpy import anchors
from darknetpy.project import sizing, trial
from darknetpy.zoo.models import model_cfg
from darknetpy.zoo.retarget import set_net

SHORTER = {
    "init": "-width 64 -height 64",
    "check": "-nogpu -threads 1",
    "detector train": "-nogpu -threads 1 -epochs 4",
}


@pytest.mark.charts
def test_the_tutorial(project, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(project.folder / "cache"))
    monkeypatch.setattr(anchors, "STARTS", 2)
    monkeypatch.setattr(trial, "SECONDS", 0)
    shutil.copy("images/valid_000.jpg", "photo.jpg")
    Path("images").rename("dataset")
    Path("shapes.names").rename("dataset/obj.names")
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL)
    with publisher(monkeypatch) as server:
        server.content = weights_file(Path("published.weights"), generated_detector())
        for line in "".join(blocks).splitlines():
            line = line.removeprefix("darknetpy ")
            flags = next((flags for name, flags in SHORTER.items() if line.startswith(name)), "")
            result = project.run(f"{line} {flags}")
            assert result.status == 0, f"{line}\n{result.err}"
    for picture in "augmented.jpg", "chart.png", "predictions.jpg":
        assert cv2.imread(picture).std() > 5
    model = onnxruntime.InferenceSession("model.onnx", providers=["CPUExecutionProvider"])
    assert "triangle" in model.get_modelmeta().custom_metadata_map["names"]


def test_the_table_of_schedules_is_inits():
    page = (ROOT / "docs/projects.md").read_text().replace(",", "")
    rows = re.findall(r"^\| (\d+) \| (\d+) \| (\d+) \| (\d+) \|$", page, re.MULTILINE)
    assert rows
    for images, batch, iterations, epochs in (map(int, row) for row in rows):
        text = model_cfg("yolov4-tiny", 1)
        net = graph_of(set_net(text, "cfg", sizing.schedule_keys(graph_of(text), images))).net
        assert (net.batch, net.schedule.max_batches) == (batch, iterations)
        assert round(batch * iterations / images) == epochs
