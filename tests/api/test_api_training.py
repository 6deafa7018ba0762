"""darknetpy.train, and the loop with a loss that is read late, as on a GPU."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from runs import metrics, saved

import darknetpy
from darknetpy.errors import FileError, UsageError
from darknetpy.training import plan
from darknetpy.training.step.stepper import Stepper


def train(weights=None, **keywords):
    keywords = {"seed": 1, "threads": 1, "device": "cpu"} | keywords
    return darknetpy.train("shapes.data", Path("tiny.cfg"), weights, **keywords)


def process_state():
    return (
        torch.get_num_threads(),
        cv2.getNumThreads(),
        [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
        torch.get_rng_state().tolist(),
        np.random.get_state()[1].tolist(),
        torch.is_grad_enabled(),
        dict(os.environ),
        set(threading.enumerate()),
    )


def test_it_trains_as_the_command_does_and_leaves_the_process_alone(project, capsys):
    torch.set_num_threads(2)
    before, seen = process_state(), []
    result = train(map=True, on_iteration=seen.append)
    assert process_state() == before and capsys.readouterr() == ("", "")
    assert [step.number for step in seen] == [*range(1, 7)] and seen[0].map is None
    assert result.weights == Path("backup/tiny_best.weights") and result.ended_by == "max_batches"
    last = seen[-1]
    assert (result.best_map, result.average_loss) == (last.map, last.average_loss)
    assert (result.iterations, last.total, last.images, last.epoch) == (6, 6, 24, 3)
    project.train("-map -seed 1 -threads 1 -backup command")
    assert saved() == saved("command")
    assert train(map=True, resume=True) == result


def test_off_the_main_thread_and_without_gradients(project):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(train, backup="thread").result()
    with torch.no_grad():
        train()
    assert saved() == saved("thread")


def fail_at_3(step):
    if step.number == 3:
        raise ZeroDivisionError


@pytest.mark.parametrize(
    ("on_iteration", "error"),
    [
        (lambda step: step.number < 3, None),
        (fail_at_3, ZeroDivisionError),
        (lambda step: signal.raise_signal(2) if step.number == 3 else None, KeyboardInterrupt),
    ],
    ids=["false", "error", "ctrl-c"],
)
def test_a_stopped_run_is_saved_and_goes_on_exactly(project, on_iteration, error):
    if error:
        with pytest.raises(error):
            train(on_iteration=on_iteration)
    else:
        result = train(on_iteration=on_iteration)
        assert (result.ended_by, result.weights.name) == ("on_iteration", "tiny_last.weights")
    seen = []
    train(resume=True, on_iteration=seen.append)
    assert seen[0].number == 4
    assert project.weights() == train(backup="unbroken").weights.read_bytes()


def test_augment(project):
    def mirror(image, boxes, random):
        assert image.shape == (64, 64, 3)
        boxes[:, 1] = 1 - boxes[:, 1]
        return image[:, ::-1], boxes

    same = train(augment=lambda image, boxes, _: (image, boxes), backup="same").weights.read_bytes()
    assert same == train().weights.read_bytes() != train(augment=mirror).weights.read_bytes()


@pytest.mark.parametrize(
    "keywords",
    [
        {"epochs": -1},
        {"epochs": float("nan")},
        {"freeze": "neck"},
        {"freeze": True},
        {"patience": 0},
        {"seed": 1.5},
        {"device": "tpu"},
        {"overrides": {"bach": 4}},
    ],
    ids=str,
)
def test_bad_arguments(project, keywords):
    with pytest.raises(UsageError):
        train(**keywords)


def test_a_bad_file_raises(project):
    with pytest.raises(FileError, match=r"nowhere\.weights"):
        train("nowhere.weights")


def test_reading_the_loss_late_changes_nothing(project, monkeypatch):
    """With a bad step just where a backup and a score are due, and a stop in between."""
    project.edit("shapes.data", "backup = backup", "backup = backup\nsaveweights = 4")
    monkeypatch.setattr(plan, "LEAST_SCORE_INTERVAL", 4)
    start, events, lag = Stepper.start, [], 0

    def poisoned(self, iteration, batch):
        self.lag = lag
        events.append(f"start {iteration}")
        if iteration == 4:
            object.__setattr__(batch, "images", np.full(batch.images.shape, np.nan, np.float32))
        return start(self, iteration, batch)

    def note(step):
        events.append(f"read {step.number}")
        return step.number != 6

    monkeypatch.setattr(Stepper, "start", poisoned)
    keywords = {"map": True, "map_epochs": 0, "overrides": {"max_batches": 14}}
    with pytest.warns(UserWarning, match="iteration 4 is skipped"):
        train(backup="prompt", **keywords)
        lag, events = 1, []
        assert train(on_iteration=note, **keywords).iterations == 7
    train(resume=True, **keywords)
    assert events[:3] == ["start 1", "start 2", "read 1"]
    assert saved().items() >= saved("prompt").items() and metrics() == metrics("prompt")
    assert [row["iteration"] for row in metrics() if row["map"]] == ["5", "9", "13", "14"]
