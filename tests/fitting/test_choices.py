"""What `fit` chooses, on a few shapes, with a made-up COCO detector."""

import json
import re
from pathlib import Path

import pytest

import darknetpy
from darknetpy.evaluation.untrained import stand_in_network
from darknetpy.fitting import models
from darknetpy.fitting.download import DownloadError
from darknetpy.formats.weights import write_weights
from darknetpy.graph.graph import load_graph
from darknetpy.model.parameters import snapshot
from darknetpy.zoo.backbones import published_graph

SMALL = "-nogpu -threads 1 -seed 1 -minutes 0.01 -width 64 -height 64"
FIT = f"fit shapes.data -out p {SMALL} -model tiny.cfg"


@pytest.fixture(autouse=True)
def asked(monkeypatch):
    """The files that it tried to download. None ever comes."""
    names = []

    def fetch(published, _):
        names.append(published.name)
        raise DownloadError("cannot download it.")

    monkeypatch.setattr(models, "fetch", fetch)
    return names


@pytest.fixture(scope="module")
def pretrained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pretrained")
    network = stand_in_network(published_graph("yolo-fastest"))
    write_weights(folder / "yolo-fastest-1.1.weights", snapshot(network, 0))
    return folder


def test_it_starts_from_a_whole_detector(project, pretrained, asked):
    result = project.run(f"fit shapes.data -out p {SMALL} -pretrained {pretrained}")
    assert result.status == 0, result.err
    assert re.search(r"  yolo-fastest-3l: .*stride 8", result.out)
    assert "whole COCO detector" in result.out and not asked
    net = load_graph("p/model.cfg").net
    assert (net.width, net.muon) == (64, True)


def test_a_model_without_weights_is_passed_over_and_none_is_no_secret(project, asked):
    result = project.run(f"fit shapes.data -out p {SMALL}")
    assert result.status == 0 and asked == ["yolo-fastest-1.1-xl.weights"]
    assert result.err.count("cannot be had") == 3 and "starts from random weights" in result.err


def test_a_class_that_the_model_has_never_trained_on_gets_a_higher_rate(project):
    def rate():
        assert project.run("fit p -minutes 0.01 -nogpu -threads 1").status == 0
        return float(
            json.loads(max(Path("p").glob("backup/*/fit.json")).read_text())["settings"][
                "learning_rate"
            ]
        )

    project.run(FIT)
    gentle = rate()
    darknetpy.classes("p", add=["star"])
    assert rate() > 2 * gentle


def test_latency_shrinks_the_input(project, monkeypatch):
    from darknetpy.fitting import plan

    monkeypatch.setattr(plan, "cfg_latency_ms", lambda graph, *_: graph.net.width**2 / 1000)
    line = "fit shapes.data -out p -nogpu -threads 1 -minutes 0.01 -model tiny.cfg -latency"
    assert "no model takes a frame in 1 ms" in project.run(f"{line} 1").err
    assert "A frame takes 16.4 ms" in project.run(f"{line} 20").out


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-width 400", "384 or 416"),
        ("-pretrained nowhere", "no such folder"),
        ("-model x", "neither"),
    ],
)
def test_a_mistake_makes_no_project(project, flags, message):
    assert message in project.run(f"fit shapes.data -out p {flags}").err
    assert not Path("p").exists()
