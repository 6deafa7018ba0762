import re
from pathlib import Path

import cv2
import numpy as np
import pytest
from support import graph_of

from darknetpy import anchors
from darknetpy.dataset.index import Dataset
from darknetpy.fitting import forecast, trial
from darknetpy.recipe.advice.classes import augmentation, balance
from darknetpy.recipe.advice.schedule import schedule_topic
from darknetpy.recipe.advice.sizes import size_topic
from darknetpy.system import usage
from darknetpy.zoo.models import model_cfg
from darknetpy.zoo.recipes import tuned


@pytest.fixture
def check(project, monkeypatch):
    monkeypatch.setattr(anchors, "STARTS", 2)
    monkeypatch.setattr(trial, "SECONDS", 0)

    def run(flags=""):
        result = project.run(f"check shapes.data tiny.cfg -nogpu -threads 1 {flags}")
        assert result.status == 0, result.err
        return " ".join(result.out.split())

    return run


def dataset_of(image, boxes, labels=None):
    """An image for each box, whose width and height are in pixels."""
    table = np.full((len(boxes), 5), 0.5, np.float32)
    table[:, 0], table[:, 3:] = labels or 0, np.divide(boxes, image)
    count = len(boxes)
    sizes = np.tile(image, (count, 1))
    return Dataset("train.txt", ["a.jpg"] * count, table, np.arange(count + 1), sizes=sizes)


def tiny(**keys):
    return graph_of(model_cfg("yolov4-tiny", 2), **keys)


def test_the_plan_the_sheet_and_no_other_file(check, project):
    before = set(project.folder.rglob("*"))
    out = check("-epochs 5")
    for words in (
        "trains on 8 images",
        "from 4 images",
        "2.0 iterations",
        "10 iterations, which is 5",
    ):
        assert words in out
    assert re.search(r"Memory: about \d+ MB.*Disk: up to 1 MB.*Time: about .* With -map", out)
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
    assert "They fit the boxes well" in check()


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
    ("image", "box", "keys", "present", "absent"),
    [
        ((2000, 2000), (30, 30), {}, ["100.0% of the", "Tiling would", "-width 1088"], ["3l"]),
        ((2560, 1920), (90, 90), {}, ["Tiling would help", "yolov4-tiny-3l"], []),
        ((2000, 2000), (30, 30), {"tile": 1}, ["suit the boxes"], ["Tiling would"]),
        ((2000, 2000), (600, 600), {"tile": 1}, ["as large as a window"], []),
        ((416, 416), (4, 4), {}, ["from closer"], ["Tiling would", "-width"]),
        ((416, 416), (30, 30), {}, ["0.0% of the", "suit the boxes"], []),
        ((416, 416), (200, 200), {}, ["-width 256 -height 256"], ["too small:"]),
        ((1920, 1080), (200, 200), {}, ["-width 544 -height 320"], []),
        ((1920, 1080), (60, 60), {"letter_box": 1}, ["box is then 13 x 13"], []),
    ],
)
def test_advice_on_sizes(image, box, keys, present, absent):
    topic = size_topic(tiny(**keys), dataset_of(image, [box] * 4), ["a", "b"])
    text = " ".join(topic.facts + topic.advice)
    assert all(words in text for words in present), text
    assert not any(words in text for words in absent), text


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({}, None),
        ({"max_batches": 4000}, "before the rate falls at 4800"),
        ({"max_batches": 20000}, "Set steps=16000,18000"),
        ({"burn_in": 3000}, "50% of max_batches"),
        ({"policy": "constant"}, "never falls"),
        ({"max_batches": 600, "steps": "480,540", "burn_in": 60}, "3.8 epochs are few"),
        ({"batch": 512}, "more than they need"),
    ],
)
def test_advice_on_the_schedule(keys, words):
    advice = schedule_topic(tiny(**keys), 10000, 10000, has_weights=True).advice
    assert [words in text for text in advice] == [True] * bool(words)


def test_the_tuned_schedule_needs_no_advice():
    graph = graph_of(tuned(model_cfg("yolov4-tiny", 2), "cfg")[0])
    _, (fact,), advice = schedule_topic(graph, 10000, 10000, has_weights=True)
    assert fact.startswith("AdamW's rate") and "cosine" in fact and advice == []


def test_advice_on_classes():
    training = dataset_of((9, 9), [(1, 1)] * 62, [0] * 60 + [1] * 2)
    text = " ".join(balance(["a", "b", "c"], training, dataset_of((9, 9), [(1, 1)])).advice)
    assert "30 times the boxes of b" in text and "c cannot be learnt" in text and "33%" in text
    flip, hue = augmentation(["turnLeft", "red_light", "bright", "sled"], tiny().net).advice
    assert "what turnLeft means. Set flip=0" in flip and "tells red_light apart. Set hue=0" in hue
    assert augmentation(["left", "red"], tiny(flip=0, hue=0).net)[1:] == ([], [])
