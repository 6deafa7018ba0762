"""`fit`, on a few shapes, with a made-up COCO detector."""

import json
import os
import re
import shlex
from pathlib import Path

import pytest
from runs import after_step, plant_scores

import darknetpy
from darknetpy.cli import main
from darknetpy.evaluation.untrained import stand_in_network
from darknetpy.fitting import models, opening
from darknetpy.fitting.download import DownloadError
from darknetpy.fitting.pace import Pacer
from darknetpy.formats.weights import read_weights, write_weights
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


def lengthened(monkeypatch):
    """Whatever the clock says, the run is made 20 iterations long at its first."""
    monkeypatch.setattr(Pacer, "length", lambda *_: 20)


def values(path):
    return read_weights(str(path)).values.tobytes()


def repeat(out):
    assert main(shlex.split(out.splitlines()[-1])[1:]) == 0


def test_it_leaves_a_project_that_every_command_runs(project, pretrained, asked, monkeypatch):
    lengthened(monkeypatch)
    result = project.run(f"fit shapes.data -out p {SMALL} -pretrained {pretrained}")
    assert result.status == 0, result.err
    assert re.search(r"  yolo-fastest-3l: .*stride 8", result.out)
    assert "whole COCO detector" in result.out and not asked
    assert "How it was trained" in Path("p/report.html").read_text()
    net = load_graph("p/model.cfg").net
    assert (net.schedule.max_batches, net.width, net.muon) == (20, 64, True)
    assert f"detect_thresh={net.detect_thresh:g}" in result.out
    scored = darknetpy.evaluate("p/obj.data", "p/model.cfg", "p/model.weights")
    assert f"mAP@0.5 is {scored.map:.1%}" in result.out

    repeat(result.out)
    assert Path("p/backup/model_run1").is_dir()
    assert values("p/backup/model_final.weights") == values("p/model.weights")
    assert values("p/start.weights") != values("p/model.weights")


def test_a_model_without_weights_is_passed_over_and_none_is_no_secret(project, asked):
    result = project.run(f"fit shapes.data -out p {SMALL}")
    assert result.status == 0 and asked == ["yolo-fastest-1.1-xl.weights"]
    assert result.err.count("cannot be had") == 3 and "starts from random weights" in result.err


def test_it_goes_on_after_an_interruption(project, monkeypatch):
    lengthened(monkeypatch)
    assert project.run(FIT.replace("-out p", "-out unbroken")).status == 0
    with monkeypatch.context() as patch:
        after_step(patch, 7, lambda: os.kill(os.getpid(), 2))
        stopped = project.run(FIT)
    assert stopped.status == 130 and "run the same command again" in stopped.out
    assert not Path("p/model.weights").exists()
    result = project.run(FIT)
    assert "Going on" in result.out and "has changed" not in result.err
    assert "Resuming at iteration 7" in Path("p/backup/model.log").read_text()
    assert values("p/model.weights") == values("unbroken/model.weights")
    assert "finished already" in project.run(FIT).out


def test_an_import_that_was_killed_is_done_again(project):
    Path("p/images").mkdir(parents=True)
    Path("p", opening.UNFINISHED).touch()
    Path("p/images/half.txt").touch()
    assert project.run(FIT).status == 0 and not Path("p/images/half.txt").exists()


def test_it_takes_over_no_other_folder(project):
    Path("p").mkdir()
    Path("p/notes.txt").touch()
    assert "overwrites nothing" in project.run(FIT).err
    Path("p/notes.txt").unlink()
    project.run(FIT)
    assert "other flags for reading it" in project.run(f"{FIT} -valid 0.5").err
    assert "give -out a new folder" in project.run("fit p -model yolo-fastest").err


@pytest.mark.parametrize(("later", "is_kept"), [(0.4, True), (0.6, False)])
def test_training_on_never_ends_worse(project, monkeypatch, later, is_kept):
    project.run(FIT)
    before = values("p/model.weights")
    cfg = load_graph("p/model.cfg").net.schedule
    lengthened(monkeypatch)
    plant_scores(monkeypatch, 0.5, later)
    result = project.run("fit p -nogpu -threads 1 -minutes 0.01")
    assert "had a mAP of 50.0% before" in result.out and "-finetune" in result.out
    assert (values("p/model.weights") == before) == is_kept == ("Nothing beat" in result.out)
    assert is_kept == ("p/backup/model_final.weights" in result.out)
    assert load_graph("p/model.cfg").net.schedule == cfg


def test_it_trains_on_from_the_run_of_a_project_that_init_made(project):
    project.run("init shapes.data -out p -model tiny.cfg")
    darknetpy.train("p/obj.data", "p/tiny.cfg", overrides={"max_batches": 2, "burn_in": 0})
    result = darknetpy.fit("p", minutes=0.01, threads=1, device="cpu")
    assert values("p/start.weights") == values("p/backup/tiny_final.weights")
    assert result.weights == Path("p/model.weights") and result.report.is_file()
    assert json.loads(Path("p/fit.json").read_text())["scores"]["map"] == result.map


def test_a_class_that_the_model_has_never_trained_on_gets_a_higher_rate(project):
    def rate():
        assert project.run("fit p -minutes 0.01 -nogpu -threads 1").status == 0
        return float(json.loads(Path("p/fit.json").read_text())["settings"]["learning_rate"])

    project.run(FIT)
    gentle = rate()
    darknetpy.classes("p", add=["star"])
    assert rate() > 2 * gentle


def test_set_overrules_the_choices(project):
    result = project.run(f"{FIT} -set max_batches=3 -set mosaic=1 -set detect_thresh=0.7")
    net = load_graph("p/model.cfg").net
    assert "Done: 3 iterations" in result.out and net.mosaic and net.detect_thresh == 0.7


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
