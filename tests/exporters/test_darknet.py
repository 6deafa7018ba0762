"""Exports for Darknet. DARKNETPY_DARKNETS may list built Darknets, as PATH does, to run them."""

import json
import os
import re
import subprocess
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from support import TINY_CFG
from untrained import FILES, write_weights

import darknetpy
from darknetpy.api.exporting import export
from darknetpy.evaluation.latency import scene
from darknetpy.exporters import job
from darknetpy.formats.cfg import read_cfg
from darknetpy.graph.graph import load_graph
from darknetpy.graph.keys import kind_of
from darknetpy.graph.vocabulary import KEYS, Support

DARKNETS = list(filter(None, os.environ.get("DARKNETPY_DARKNETS", "").split(os.pathsep)))
BODY = """\
[net]
width=128
height=96
channels=3
letter_box=1
adamw=1
window=64
detect_thresh=0.4
[convolutional]
filters=8
size=8
stride=8
activation=swish
[maxpool]
size=5
stride=1
[shortcut]
from=0
[convolutional]
filters={filters}
size=1
activation=linear
"""
HEADS = {
    "yolo": (7, "[yolo]\nanchors=1e1,2e1\nloss=quality\nscale_x_y=2\nnms_kind=greedynms"),
    "bins": (66, "[anchor_free]\nbins=16"),
    "bins and objectness": (19, "[anchor_free]\nbins=4\nobjectness=1"),
    "yolox": (7, "[anchor_free]\nobjectness=1"),
    "yolox without objectness": (6, "[anchor_free]"),
}


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    monkeypatch.setattr(job, "LATENCY_SECONDS", 0)


@pytest.fixture(params=HEADS)
def exported(request, tmp_path, monkeypatch):
    """An image's best boxes in the original, which is then exported as stock.cfg."""
    monkeypatch.chdir(tmp_path)
    filters, head = HEADS[request.param]
    Path("net.cfg").write_text(BODY.format(filters=filters) + f"{head}\nclasses=2\n")
    model = darknetpy.load("net.cfg")
    generator = torch.Generator().manual_seed(0)
    for parameter in model.parameters():
        parameter.data.normal_(0, 0.12, generator=generator)
    model.save("net.weights")
    cv2.imwrite("photo.png", scene(3, (160, 90)))
    export("net.cfg", "net.weights", out="stock.cfg", names=["cat", "dog"], threads=1)
    return darknetpy.Detector("net.cfg", "net.weights")("photo.png", thresh=0.1)


def assert_has_the_best(boxes, scores, expected):
    best = np.argsort(-expected.scores)[:5]
    rows = np.column_stack([expected.boxes, 100 * expected.scores])[best]
    errors = np.abs(rows[:, None] - np.column_stack([boxes, 100 * scores])).max(axis=2)
    assert len(best) and errors.min(axis=1).max() < 0.1


def test_the_export_has_only_darknets_keys_and_the_same_boxes(exported):
    for section in read_cfg("stock.cfg"):
        assert section.name != "anchor_free"
        for key, entry in section.entries.items():
            assert KEYS[kind_of(section)][key].support is Support.YES
            assert not re.search(r"\de", entry.value)
    found = darknetpy.Detector("stock.cfg", "stock.weights")("photo.png", thresh=0.1)
    assert_has_the_best(found.boxes, found.scores, exported)
    assert Path("stock.names").read_text() == "cat\ndog\n"
    assert "-thresh 0.4\n" in Path("stock.cfg").read_text()


@pytest.mark.parametrize("darknet", DARKNETS)
def test_darknet_gives_the_same_boxes(exported, darknet):
    line = "detector test stock.data stock.cfg stock.weights photo.png -thresh 0.1 -dont_show"
    subprocess.run([darknet, *line.split(), "-out", "found.json"], check=True, capture_output=True)
    objects = json.loads(Path("found.json").read_text())[0]["objects"]
    relative = np.array([list(x["relative_coordinates"].values()) for x in objects])
    centres, halves = relative[:, :2], relative[:, 2:] / 2
    boxes = np.hstack([centres - halves, centres + halves]) * (160, 90, 160, 90)
    assert_has_the_best(boxes, np.array([x["confidence"] for x in objects]), exported)


def test_the_threshold_is_measured_where_voting_had_lowered_the_scores(project):
    write_weights()
    keys = {"out": "stock.cfg", "data": "shapes.data"}
    assert export("tiny.cfg", "tiny.weights", **keys).thresh == 0.25
    assert export("tiny.cfg", "tiny.weights", **keys, overrides={"box_voting": 8}).thresh != 0.25


def test_a_tiled_model_is_sized_for_whole_images(project):
    write_weights()
    line = f"export {FILES} -out stock.cfg -tile"
    assert "-set tile=0" in project.run(line).err and not Path("stock.cfg").exists()
    Path("tiny.cfg").write_text(TINY_CFG.replace("=64", "=32"))
    assert project.run(f"{line} -data shapes.data").status == 0
    net, image = load_graph("stock.cfg").net, cv2.imread("images/valid_000.jpg")
    assert net.letter_box and abs(net.width - image.shape[1]) < 32 < net.width


@pytest.mark.parametrize("flags", ["-out tiny.cfg", "-out shapes.cfg", "-out a.cfg -set width=40"])
def test_nothing_of_the_users_is_replaced_and_no_odd_size_is_written(project, flags):
    write_weights()
    before = {path: path.read_bytes() for path in Path().glob("*.*")}
    assert project.run(f"export {FILES} {flags}").status == 1
    assert before == {path: path.read_bytes() for path in Path().glob("*.*")}
