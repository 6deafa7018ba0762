"""Runs the manual's walks through the commands, on a few generated images and for a few steps."""

import csv
import re
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from mirror import generated_detector, publisher, weights_file
from support import ROOT

from darknetpy import cli
from darknetpy.cli import device
from darknetpy.editor import server
from darknetpy.evaluation.untrained import stand_in_network
from darknetpy.exporters import job
from darknetpy.fitting import trial
from darknetpy.model.parameters import gather
from darknetpy.project.project import Project
from darknetpy.recipe import clustering
from darknetpy.zoo.backbones import published_graph

SHORTER = {
    "review": "-manual -dont_show",
    "fit project -minutes 10": "-nogpu -threads 1 -minutes 0.01 -width 64 -height 64 -pretrained .",
    "fit project -minutes 5": "-nogpu -threads 1 -minutes 0.01",
    "init": "-width 64 -height 64",
    "check": "-nogpu -threads 1",
    "detector train": "-nogpu -threads 1 -epochs 4",
}
NAMES = ["circle", "square", "triangle"]


@pytest.fixture
def follow(project, monkeypatch):
    """Runs a page's commands, and returns how many there were."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(project.folder / "cache"))
    monkeypatch.setattr(clustering, "STARTS", 2)
    monkeypatch.setattr(trial, "SECONDS", 0)
    monkeypatch.setattr(job, "LATENCY_SECONDS", 0)
    Path("images").rename("dataset")
    Path("shapes.names").rename("dataset/obj.names")
    programs = {"darknetpy": cli.main, "darknetpy-runtime": device.main}

    def follow(page):
        blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
        lines = "".join(blocks).splitlines()
        for program, line in (line.split(" ", 1) for line in lines):
            flags = next((flags for name, flags in SHORTER.items() if line.startswith(name)), "")
            assert programs[program](f"{line} {flags}".split()) == 0, line
        return len(lines)

    return follow


def label_as_a_person_would(app, _listener):
    """Stands for the editor's server and its user, who draws each new image's true boxes."""
    http = app.test_client()
    api = next(rule.rule for rule in app.url_map.iter_rules() if rule.defaults) + "api"
    new = [image for image in http.get(f"{api}/images").json if not image["is_done"]]
    for name in NAMES if new else []:
        http.post(f"{api}/classes", json={"name": name})
    for image in new:
        rows = np.loadtxt(Path("dataset", image["name"]).with_suffix(".txt"), ndmin=2).tolist()
        boxes = [{"name": NAMES[int(number)], "box": box} for number, *box in rows]
        address = f"{api}/images/{image['key']}"
        finished = http.get(address).json | {"boxes": boxes, "is_done": True}
        assert http.put(address, json=finished).status_code == 200


def test_the_tutorial(follow, monkeypatch):
    detector = stand_in_network(published_graph("yolo-fastest"))
    weights_file(Path("yolo-fastest-1.1.weights"), gather(detector))
    shutil.copytree("dataset", "photos", ignore=shutil.ignore_patterns("*.txt", "*.names"))
    shutil.move("photos/valid_000.jpg", "photo.jpg")
    clip = cv2.VideoWriter("clip.mp4", cv2.VideoWriter.fourcc(*"mp4v"), 10, (1280, 720))
    for _ in range(3):
        clip.write(cv2.resize(cv2.imread("photo.jpg"), (1280, 720)))
    clip.release()
    monkeypatch.setattr(server, "serve", label_as_a_person_would)

    follow("tutorial.md")

    assert len(Project("project").images()) == 11
    assert cv2.imread("predictions.jpg").std() > 5
    assert list(Path().glob("darknetpy_runtime-*.whl"))
    assert cv2.VideoCapture("seen.mp4").get(cv2.CAP_PROP_FRAME_COUNT) == 3
    with open("counts.csv", encoding="utf-8-sig") as table:
        counts = {row["name"]: (row["in"], row["out"]) for row in csv.DictReader(table)}
    assert counts == dict.fromkeys(NAMES, ("0", "0"))  # for nothing moves in the clip


@pytest.mark.charts
def test_the_steps_by_hand(follow, monkeypatch):
    with publisher(monkeypatch) as server:
        server.content = weights_file(Path("published.weights"), generated_detector())
        assert follow("projects.md") == 5
    for picture in "augmented.jpg", "chart.png":
        assert cv2.imread(picture).std() > 5
