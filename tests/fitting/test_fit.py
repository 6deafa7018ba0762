"""A run of `fit`: that it learns, goes on after a stop, and changes a project only if it wins."""

import json
import shlex
import shutil
import signal
from pathlib import Path

import cv2
import numpy as np
import pytest
from imported import state_of
from kills import Killed, killed_at
from runs import after_step

import darknetpy
from darknetpy.cli import main
from darknetpy.fitting import run
from darknetpy.fitting.pace import Pacer
from darknetpy.formats.weights import read_weights
from darknetpy.graph.graph import load_graph
from darknetpy.project.project import Project

QUICK = "-nogpu -threads 1 -seed 1 -minutes 0.01 -precision fp32"
FIT = f"fit shapes.data -out p {QUICK} -width 64 -height 64 -model tiny.cfg"
COLOURS = {"red": (0, 0, 255), "blue": (255, 0, 0)}
LAYER = "[conv]\nbatch_normalize=1\nfilters=16\nsize=3\nstride=2\npad=1\nactivation=leaky\n"
HEAD = "[convolutional]\nfilters=7\nsize=1\nactivation=linear\n[yolo]\nmask=0\nanchors=9,9\nnum=1\n"
LEARNER = f"[net]\nwidth=32\nheight=32\nchannels=3\n{LAYER * 3}{HEAD}classes=2\n"


@pytest.fixture(autouse=True)
def _fixed_length(monkeypatch):
    """Whatever the clock says, a run is made 10 iterations long at its first."""
    monkeypatch.setattr(Pacer, "length", lambda *_: 10)


def values(path):
    return read_weights(str(path)).values.tobytes()


def own_files():
    return {path: x for path, x in state_of("p").items() if "backup" not in Path(path).parts}


def squares(folder, numbers):
    Path(folder).mkdir(exist_ok=True)
    Path(folder, "classes.txt").write_text("\n".join(COLOURS))
    for number in numbers:
        random = np.random.default_rng(number)
        image = cv2.resize(random.integers(128, size=(8, 8, 3), dtype=np.uint8), (32, 32))
        x, y = random.integers(20, size=2)
        image[y : y + 12, x : x + 12] = list(COLOURS.values())[number % 2]
        cv2.imwrite(f"{folder}/{number}x.png", image)
        box = f"{number % 2} {(x + 6) / 32} {(y + 6) / 32} 0.375 0.375\n"
        Path(folder, f"{number}x.txt").write_text(box)


@pytest.mark.filterwarnings("ignore:.*random weights")
def test_it_learns_and_a_worse_run_then_changes_nothing(project):
    squares("src", range(60))
    Path("learner.cfg").write_text(LEARNER)
    keywords = {"threads": 1, "device": "cpu", "seed": 1, "precision": "fp32", "minutes": 0.01}
    sides = {"width": 32, "height": 32, "model": "learner.cfg"}
    result = darknetpy.fit("src", "p", overrides={"max_batches": 150}, **sides, **keywords)
    assert result.score > 0.9
    assert darknetpy.evaluate(result.data, result.cfg, result.weights).map > 0.9

    before = own_files()
    ruinous = {"max_batches": 2, "learning_rate": 5, "burn_in": 0, "letter_box": 0}
    lost = darknetpy.fit("p", overrides=ruinous, **keywords)
    assert own_files() == before and lost.score == result.score
    assert Path("p/backup/fit_2/model_final.weights").is_file() and lost.report.is_file()


def test_the_recorded_command_repeats_the_run(project, monkeypatch):
    result = project.run(f"{FIT} -set mosaic=1 -set detect_thresh=0.7")
    net = load_graph("p/model.cfg").net
    assert (net.schedule.max_batches, net.mosaic, net.detect_thresh) == (10, True, 0.7)
    assert "score" in result.out.splitlines()[-3]
    assert project.run(result.out.splitlines()[-1][12:].replace("photo", "images/valid_000")).out
    monkeypatch.chdir("p")
    assert main(shlex.split(json.loads(Path("fit.json").read_text())["command"])[1:]) == 0
    assert (
        values("backup/model_final.weights") == values("model.weights") != values("start.weights")
    )


def test_it_goes_on_after_an_interruption(project, monkeypatch):
    assert project.run(FIT.replace("-out p", "-out unbroken")).status == 0
    with monkeypatch.context() as patch:
        # The steps that time the machine come before there are weights to start from.
        start = Path("p/backup/fit_1/start.weights")
        after_step(patch, 7, lambda: start.exists() and signal.raise_signal(signal.SIGINT))
        assert project.run(FIT).status == 130
    assert not Path("p/model.cfg").exists()
    assert "has changed" not in project.run(FIT).err
    assert "Resuming at iteration 7" in Path("p/backup/fit_1/model.log").read_text()
    assert values("p/model.weights") == values("unbroken/model.weights")
    assert "finished already" in project.run(FIT).out


def test_a_winning_fit_is_a_change_that_keeps_the_former_model(project, monkeypatch):
    monkeypatch.setattr(run, "beats", lambda *_: True)
    project.run(FIT)
    darknetpy.classes("p", add=["hen"])
    before = own_files()
    former = values("p/model.weights")
    take_model = run.runs.take_model

    def dying(*arguments):
        with killed_at(5):
            take_model(*arguments)

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(run.runs, "take_model", dying)
        project.run(f"fit p {QUICK}")
    assert project.run(f"fit p {QUICK}").status == 0
    models = [values(model.weights) for model in Project("p").models()]
    assert models == [former, values("p/backup/fit_2/model_final.weights")]
    assert "fit" in darknetpy.undo("p") and own_files() == before


def test_nothing_but_a_label_changes_during_a_fit(project, monkeypatch):
    project.run("init shapes.data -out p -model tiny.cfg")
    darknetpy.classes("p", rename={"circle": "disc"})

    def meddle():
        for command in darknetpy.undo, lambda p: darknetpy.classes(p, drop=["disc"]), darknetpy.fit:
            with pytest.raises(darknetpy.TrainingError, match="a fit is at work"):
                command("p")
        Path("p/images/train_000.txt").write_text("")

    after_step(monkeypatch, 2, meddle)
    assert project.run(f"fit p {QUICK} -width 64 -height 64 -model tiny.cfg").status == 0
    assert "disc" in Project("p").names and not Path("p/images/train_000.txt").read_text()


def test_it_takes_in_a_changed_source_and_keeps_the_project_s_own_changes(project):
    squares("src", range(10))
    line = FIT.replace("shapes.data", "src")
    project.run(line)
    valid = Path("p/valid.txt").read_text()
    darknetpy.classes("p", rename={"blue": "navy"}, drop=["red"])
    Path("p/images/1x.txt").write_text("0 0.5 0.5 0.1 0.1\n")
    squares("src", [10, 11])
    Path("src/3x.txt").write_text("1 0.25 0.25 0.5 0.5\n")
    Path("src/5x.png").unlink()
    Path("src/5x.txt").unlink()
    result = project.run(line)
    assert result.status == 0 and "training on" in result.out, result.err
    assert Project("p").names == ["navy"] and len(Project("p").images()) == 12
    assert Path("p/valid.txt").read_text() == valid
    labels = {x: Path(f"p/images/{x}x.txt").read_text().split()[:2] for x in (1, 3, 10)}
    assert labels == {1: ["0", "0.5"], 3: ["0", "0.250000"], 10: []}
    assert "finished already" in project.run(line).out
    shutil.move("src", "moved")
    assert "finished already" in project.run(line).out
    assert "finished already" in project.run(line.replace("src", "moved")).out
    assert "another source" in project.run(FIT).err


@pytest.mark.parametrize("name", ["model.cfg", "model.weights", "start.weights", "report.html"])
def test_it_replaces_no_file_that_it_did_not_write(project, name):
    project.run("init shapes.data -out p -model tiny.cfg")
    Path("p", name).write_text("mine")
    before = state_of("p")
    assert name in project.run(f"fit p {QUICK} -model tiny.cfg").err and state_of("p") == before


def test_an_import_that_was_killed_is_done_again(project):
    Path("p/images").mkdir(parents=True)
    Path("p/.importing").touch()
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


@pytest.mark.charts
@pytest.mark.filterwarnings("ignore:.*random weights")
def test_a_chart_in_the_current_folder_is_left_alone(project):
    Path("chart.png").write_bytes(b"the user's own")
    assert main(shlex.split(FIT)) == 0
    assert Path("chart.png").read_bytes() == b"the user's own"
    assert cv2.imread("p/backup/fit_1/chart.png") is not None
