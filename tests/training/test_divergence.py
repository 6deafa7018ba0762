"""Runs that blow up must say so, and leave a healthy checkpoint to resume from."""

import math
import os
import re
from pathlib import Path

import numpy as np
import pytest
from runs import TRAIN, after_step, first_iteration, metrics, saved, unbroken
from support import ROOT

from darknetpy.formats.resume import read_checkpoint
from darknetpy.training.step.stepper import PendingStep, Stepper

FLAGS = "-seed 1 -threads 1 -precision fp32 -resume"


@pytest.fixture(autouse=True)
def _saving_often(project):
    project.edit(
        "shapes.data", "backup = backup", "backup = backup\nsavelast = 10\nsaveweights = 5"
    )


def plant_losses(monkeypatch, loss_at):
    """`loss_at(iteration)` takes the place of that step's loss, unless it is None."""
    start = Stepper.start

    def planted(self, iteration, batch):
        result = start(self, iteration, batch).result()
        loss = result.loss if loss_at(iteration) is None else loss_at(iteration)
        return PendingStep(lambda: result._replace(loss=loss))

    monkeypatch.setattr(Stepper, "start", planted)


def backed_up_iteration():
    return read_checkpoint(Path("backup/tiny.resume")).state.iteration


def test_the_demo_at_too_high_a_rate_recovers_at_a_lower(project):
    Path("tiny.cfg").write_text((ROOT / "cfg/shapes.cfg").read_text())
    flags = f"{FLAGS} -set width=64 -set height=64 -set batch=8 -set max_batches=60"
    result = project.run(f"{TRAIN} {flags} -set learning_rate=3")
    assert result.status == 1 and "training has diverged" in result.err
    for content in saved().values():
        assert np.abs(np.frombuffer(content, "<f4", offset=20)).max() < 100
    resumed = project.train(flags).out
    assert first_iteration(resumed) == 11
    assert float(metrics()[-1]["loss"]) < 0.25 * float(metrics()[0]["loss"])


@pytest.mark.parametrize(
    ("loss_at", "healthy", "words"),
    [
        (lambda i: 6e19 if i >= 30 else None, 10, "blown up to 6e+19"),
        (lambda i: 6e19 if i >= 33 else None, 20, "blown up to 6e+19"),
        (lambda i: 6e19 if i >= 45 else None, 30, "blown up to 6e+19"),
        (lambda i: 10.0 ** (i - 25) if i >= 27 else None, 20, "blown up"),
        (lambda i: math.nan if i >= 31 else None, 20, "not finite"),
        (lambda i: 0 if i >= 28 else None, 10, "stuck at exactly 0"),
        (lambda i: 0 if i >= 47 else None, 30, "stuck at exactly 0"),
        (lambda i: 6e19 if i == 50 else None, 30, "blown up"),
        (lambda i: 1e5 if i >= 25 else None, 20, "worse than an untrained net's"),
    ],
    ids=["at a save", "after one", "later", "gradual", "nan", "0", "0 late", "last", "high"],
)
def test_a_healthy_checkpoint_outlives_a_blow_up(project, monkeypatch, loss_at, healthy, words):
    flags = f"{FLAGS} -set max_batches=50"
    with monkeypatch.context() as patch:
        plant_losses(patch, loss_at)
        result = project.run(f"{TRAIN} {flags}")
    assert result.status == 1 and words in result.err and "tiny_final.weights" not in saved()
    assert backed_up_iteration() == healthy and f"of iteration {healthy}" in result.err
    assert project.weights("last") == project.weights(str(healthy))
    assert first_iteration(project.train(flags).out) == healthy + 1
    assert saved() == unbroken(project, flags) and not list(Path("backup").glob("*healthy*"))


def test_a_checkpoint_that_has_proved_itself_stays(project, monkeypatch):
    project.edit("shapes.data", "savelast = 10", "savelast = 20")
    plant_losses(monkeypatch, lambda i: 6e19 if i >= 55 else None)
    result = project.run(f"{TRAIN} {FLAGS} -set max_batches=99")
    assert "The last backup is of iteration 40" in result.err and backed_up_iteration() == 40
    assert not Path("backup/tiny_run1").exists()


def test_weights_that_blow_up_at_a_save_point_are_not_saved(project, monkeypatch):
    start = Stepper.start

    def ruined(self, iteration, batch):
        pending = start(self, iteration, batch)
        if iteration == 20:
            self.network.convolutions[0].weights.data.mul_(1e12)
        return pending

    monkeypatch.setattr(Stepper, "start", ruined)
    result = project.run(f"{TRAIN} {FLAGS} -set max_batches=20")
    assert result.status == 1 and "the weights have blown up" in result.err
    assert project.weights("last") == project.weights("10")


def test_a_spike_that_passes_does_not_stop_the_run(project, monkeypatch):
    plant_losses(monkeypatch, {18: 1e12, 19: 1e9, 20: 0}.get)
    project.train(f"{FLAGS} -set max_batches=25")
    assert {"tiny_20.weights", "tiny_final.weights"} < set(saved())


@pytest.mark.parametrize("has_links", [True, False])
def test_the_fallback_outlasts_a_stop_in_mid_blow_up(project, monkeypatch, has_links):
    def unsupported(*_):
        raise OSError("Operation not supported")

    if not has_links:
        monkeypatch.setattr(os, "link", unsupported)
    flags = f"{FLAGS} -set max_batches=99"
    plant_losses(monkeypatch, lambda i: 6e19 if i > 33 else None)
    after_step(monkeypatch, 32, lambda: os.kill(os.getpid(), 15))
    assert project.run(f"{TRAIN} {flags}").status == 143
    result = project.run(f"{TRAIN} {flags}")
    assert first_iteration(result.out) == 33 and backed_up_iteration() == 20
    assert "tiny_30.weights" in saved(re.findall(r"moved to (\S+)\.", result.err)[0])
