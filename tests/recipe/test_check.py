import re
from pathlib import Path

import cv2
import pytest
from boxed import dataset_of
from support import graph_of

import darknetpy
from darknetpy.fitting import forecast, trial
from darknetpy.recipe import clustering
from darknetpy.recipe.advice import class_topic, schedule_topic, size_topic
from darknetpy.system import usage
from darknetpy.zoo.models import model_cfg


@pytest.fixture
def check(project, monkeypatch):
    monkeypatch.setattr(clustering, "STARTS", 2)
    monkeypatch.setattr(trial, "SECONDS", 0)

    def run(flags=""):
        result = project.run(f"check shapes.data tiny.cfg -nogpu -threads 1 {flags}")
        assert result.status == 0, result.err
        return " ".join(result.out.split())

    return run


def tiny(**keys):
    return graph_of(model_cfg("yolov4-tiny", 2), **keys)


def test_the_plan_the_sheet_and_no_other_file(check, project):
    before = set(project.folder.rglob("*"))
    result = darknetpy.check("shapes.data", "tiny.cfg", epochs=5, device="cpu", threads=1)
    assert "10 iterations" in result.topics[0].facts[-1] and result.picture is None
    assert any("-recipe tuned" in fact for fact in result.topics[-1].facts)
    assert set(project.folder.rglob("*")) == before
    check()
    assert set(project.folder.rglob("*")) - before == {project.folder / "augmented.jpg"}
    assert cv2.imread("augmented.jpg").std() > 10


def test_the_time_and_the_cache_follow_from_the_trial(check, monkeypatch):
    monkeypatch.setattr(forecast, "time_steps", lambda *_: trial.Trial(3, 36, 0, 18, 1e7))
    monkeypatch.setattr(forecast, "time_scoring", lambda *_: 1800)
    out = check("-set max_batches=400")
    assert "about 4.0 hours" in out and "scores 4 times, about 6.0 hours" in out
    assert "Decoded images are 80 MB" in out
    assert "about 12 hours" in check("-set max_batches=400 -cache off")


def test_random_sizes_and_part_of_a_batch_stand_for_the_whole():
    graph = graph_of(model_cfg("yolov3", 2))
    small, scale = trial._stand_in(
        graph, type("Backend", (), {"device": trial.torch.device("cpu")})
    )
    assert (small.net.batch, small.last_head.random) == (4, 0)
    assert 1.15 < scale * 4 * small.net.width**2 / (64 * 416**2) < 1.35


def test_the_advised_command_mends_the_anchors(check, project):
    project.edit("tiny.cfg", "10,10, 20,20", "50,3, 3,50")
    command = re.search(r"darknetpy (calc_anchors .*? -write)", check())[1]
    assert project.run(command).status == 0
    assert "calc_anchors" not in check()


def test_weights_are_tried_and_their_iterations_are_not_counted_again(check, project):
    project.train("-set max_batches=2")
    assert "Starting at iteration 2" in check("backup/tiny_final.weights")
    Path("bad.weights").write_bytes(project.weights()[:-8])
    assert "do not fit" in project.run("check shapes.data tiny.cfg bad.weights -nogpu").err


def test_weights_are_tried_before_there_is_a_backup_folder(check, project):
    project.train("-set max_batches=2")
    Path("backup").rename("elsewhere")
    assert "Starting at iteration 2" in check("elsewhere/tiny_final.weights")
    assert not Path("backup").exists()


def test_it_needs_neither_names_nor_a_valid_list(check):
    Path("shapes.data").write_text("train = train.txt")
    out = check("-tile")
    assert "There is no valid list" in out and "class 2" in out and "windows" in out


def test_too_little_memory_is_advice(check, monkeypatch):
    monkeypatch.setattr(usage, "memory_within_reach", lambda _: 500_000_000)
    assert "advice: It would run out of memory" in check("-set width=5120 -set height=5120")


@pytest.mark.parametrize(
    ("image", "box", "keys", "cure"),
    [
        ((4000, 4000), (30, 30), {}, "tile=1"),
        ((4000, 4000), (30, 30), {"tile": 1}, None),
        ((2000, 2000), (600, 600), {"tile": 1}, "tile=0"),
        ((1280, 1280), (30, 30), {}, "width=1024"),
        ((416, 416), (30, 30), {}, None),
        ((416, 416), (200, 200), {"width": 608, "height": 608}, "width=320"),
        ((1920, 1080), (200, 200), {}, "letter_box=1"),
    ],
)
def test_the_advice_on_sizes_is_the_recipes_input(image, box, keys, cure):
    advice = size_topic(tiny(**keys), dataset_of(image, [box] * 4)).advice
    assert cure in advice[0] if cure else advice == []


@pytest.mark.parametrize(
    ("keys", "cure"),
    [
        ({}, None),
        ({"policy": "constant", "cooldown": 0.7}, None),
        ({"policy": "sgdr"}, None),
        ({"max_batches": 4000}, "steps=3200,3600"),
        ({"max_batches": 20000}, "steps=16000,18000"),
        ({"burn_in": 3000}, "burn_in=300"),
        ({"policy": "constant"}, "policy=steps"),
        ({"max_batches": 600, "steps": "480,540", "burn_in": 60}, "-epochs 30"),
        ({"batch": 512}, "-epochs 30"),
    ],
)
def test_advice_on_the_schedule(keys, cure):
    dataset = dataset_of((9, 9), [(1, 1)] * 10000)
    advice = schedule_topic(tiny(**keys), dataset, has_weights=True).advice
    assert [cure in text for text in advice] == [True] * bool(cure)


def test_advice_on_classes():
    training = dataset_of((9, 9), [(1, 1)] * 62, [0] * 60 + [1] * 2)
    topic = class_topic(["cat", "dog", "eel"], training, dataset_of((9, 9), [(1, 1)]))
    absent, uneven, few, unscored = topic.advice
    assert "eel" in absent and "30 times" in uneven and "dog (2)" in few and "33%" in unscored
