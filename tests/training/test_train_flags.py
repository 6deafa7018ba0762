"""-epochs, -patience, -freeze, -transfer and -show_imgs, and what a run says at each end."""

import re
from pathlib import Path

import numpy as np
import pytest
from runs import TRAIN, plant_scores, saved
from support import TINY_CFG, graph_of

from darknetpy.formats.weights import read_weights, write_weights
from darknetpy.graph import retarget
from darknetpy.graph.cfg import Cfg
from darknetpy.model.network import Network
from darknetpy.model.parameters import snapshot
from darknetpy.training import plan
from darknetpy.training.initial import transfer
from darknetpy.training.optim.schedule import learning_rate, with_epochs
from darknetpy.zoo.models import model_cfg

FIRST_LAYER = 8 * 4 + 8 * 27  # floats, in tiny.cfg


def floats(path):
    return read_weights(str(path)).values


def make_weights(path, text, count=None):
    """Seeded weights for a cfg's text, with variances of 1."""
    network = Network(graph_of(text), seed=5)
    for layer in network.convolutions:
        if layer.rolling_variance is not None:
            layer.rolling_variance.fill_(1)
    weights = snapshot(network, 0 if count else 640)
    write_weights(Path(path), type(weights)(weights.seen, weights.values[:count]))


def with_classes(text, classes):
    return retarget.with_classes(Cfg.parse(text, "net.cfg"), classes).text


def test_a_run_opens_with_its_plan_and_ends_with_its_weights(project):
    out = project.train("-show_imgs").out
    assert "Starting from scratch" in out and Path("augmented.jpg").stat().st_size
    assert re.search(r"Training on 8 images with \d+ boxes, for 6 iterations of 4 images", out)
    assert "An epoch is 2 iterations, so that is 3 epochs" in out
    assert out.splitlines()[-1].endswith(": backup/tiny_final.weights")
    out = project.train("-map").out
    assert out.splitlines()[-1].endswith("at iteration 6): backup/tiny_best.weights")
    assert project.train("-map -resume").out.splitlines()[-1] == out.splitlines()[-1]


def test_epochs_scale_the_schedule(project):
    schedule = "max_batches=600\nburn_in=120\npolicy=steps\nsteps=480,540\nscales=.1,.1"
    project.edit("tiny.cfg", "max_batches=6", schedule)
    project.train("-epochs 5 -seed 1")
    project.train("-seed 1 -backup b -set max_batches=10 -set burn_in=2 -set steps=8,9")
    assert saved() == saved("b")
    assert "steps=3,4 and burn_in=3." in project.train("-epochs 2 -set burn_in=3").out
    project.edit("tiny.cfg", "stride=4", "stride=4\nstopbackward=100")
    assert "stopbackward=100 outlasts the 2 iterations" in project.train("-epochs 1").err
    for flags in ("-epochs 0", "-epochs 2 -set max_batches=4"):
        assert project.run(f"{TRAIN} {flags}").status == 2


@pytest.mark.parametrize("policy", ["step", "exp", "poly", "sigmoid", "sgdr"])
def test_every_policy_keeps_its_shape(policy):
    keys = {"step": 200, "scale": 0.5, "gamma": 0.99, "sgdr_cycle": 300, "burn_in": 100}
    graph = graph_of(TINY_CFG, policy=policy, max_batches=1000, **keys)
    long, short = graph.net.schedule, with_epochs(graph, 50, samples=8).net.schedule
    for iteration in (5, 21, 45, 99):
        assert learning_rate(short, iteration) == pytest.approx(learning_rate(long, 10 * iteration))


def test_an_epoch_counts_windows(project):
    out = project.train("-tile -epochs 1 -set width=32 -set height=32").out
    windows = int(re.findall(r"as (\d+) windows", out)[0])
    assert windows > 8 and f"for {-(-windows // 4)} iterations of 4 windows" in out


def test_patience_stops_a_run_and_a_resume_keeps_its_count(project, monkeypatch):
    monkeypatch.setattr(plan, "LEAST_SCORE_INTERVAL", 2)
    # A tie makes new _best weights, but is no improvement.
    plant_scores(monkeypatch, 0.2, 0.1, 0.5, 0.5, 0.4, 0.9)
    flags = "-mAP_epochs 0 -resume -set max_batches="
    project.train(f"-patience 2 {flags}8")
    out = project.train(f"-patience 2 {flags}40").out
    assert "Stopping early, at iteration 10 of 40" in out and " 11: " not in out
    assert "50.00%, at iteration 8): backup/tiny_best.weights" in out
    assert "already finished" in project.train(f"-patience 2 {flags}40").out
    assert "90.00%, at iteration 12" in project.train(f"-patience 3 {flags}12").out


def test_classes_are_balanced_by_the_training_list_on_a_resume_too(project):
    project.edit("tiny.cfg", "num=2", "num=2\nloss=quality\nclass_balance=0")
    project.train("-seed 1 -backup even")
    project.edit("tiny.cfg", "class_balance=0", "class_balance=1")
    project.train("-seed 1 -backup unbroken")
    project.train("-seed 1 -set max_batches=3")
    project.train("-resume")
    assert saved() == saved("unbroken") != saved("even")


def test_a_frozen_backbone_keeps_every_bit_across_a_resume(project):
    make_weights("tiny.conv.1", TINY_CFG, FIRST_LAYER)
    flags = "tiny.conv.1 -freeze backbone -resume -seed 1"
    first, second = project.train(flags), project.train(f"{flags} -set max_batches=9")
    for result in (first, second):
        assert "Freezing layers 0 to 0, which the run's backbone file" in result.out
    trained = floats("backup/tiny_final.weights")
    assert np.array_equal(trained[:FIRST_LAYER], floats("tiny.conv.1"))
    result = project.train("-resume -set max_batches=12")
    assert "-freeze has changed from 1 to 0" in result.err
    assert (floats("backup/tiny_final.weights") != trained)[:FIRST_LAYER].all()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-freeze backbone", "would keep layer 0 at random weights"),
        ("backup/tiny_final.weights -clear -freeze 4", "nothing to train"),
        ("-freeze neck", "expected backbone or a number"),
        ("-transfer", "needs the detector's weights"),
    ],
)
def test_a_mistake_leaves_the_earlier_run_in_place(project, flags, message):
    project.train()
    before, result = saved(), project.run(f"{TRAIN} {flags}")
    assert result.status == 2 and message in result.err and saved() == before


def test_transfer_from_the_same_cfg_with_other_classes(project):
    make_weights("other.weights", with_classes(TINY_CFG, 7))
    refusal = project.run(f"{TRAIN} other.weights").err
    assert "tiny.cfg with 7 classes" in refusal and "Add -transfer" in refusal
    out = project.train("other.weights -transfer -freeze 3").out
    assert "Kept 1 of the 2 layers with weights, and reset layer 3 (line 28)" in out
    kept = floats("backup/tiny_final.weights")[:FIRST_LAYER]
    assert " 1: " in out and np.array_equal(kept, floats("other.weights")[:FIRST_LAYER])


def test_transfer_takes_a_backbone_as_it_is(project):
    make_weights("tiny.conv.1", TINY_CFG, FIRST_LAYER)
    assert "a backbone for 1 of 2" in project.train("tiny.conv.1 -transfer").out


def test_transfer_from_another_cfg(project):
    added = "[convolutional]\nfilters=8\nsize=3\npad=1\nactivation=leaky\n\n[dropout]"
    deeper = TINY_CFG.replace("[dropout]", added)
    make_weights("deep_best.weights", deeper)
    assert "-transfer_cfg FILE" in project.run(f"{TRAIN} deep_best.weights -transfer").err
    Path("named.cfg").write_text(with_classes(deeper, 80))
    out = project.train("deep_best.weights -transfer_cfg named.cfg -set learning_rate=0").out
    assert "named.cfg with 3 classes. All 2 with weights fit" in out
    last_layer = slice(-16 * 9, None)
    trained = floats("backup/tiny_final.weights")
    assert np.array_equal(trained[last_layer], floats("deep_best.weights")[last_layer])
    Path("deep.cfg").write_text(deeper)
    assert "deep.cfg with 3 classes" in project.train("deep_best.weights -transfer").out
    wrong = project.run(f"{TRAIN} deep_best.weights -transfer_cfg tiny.cfg")
    assert wrong.status == 1 and "do not fit tiny.cfg" in wrong.err


def test_a_zoo_model_is_recognised_by_its_size(tmp_path):
    path = tmp_path / "unnamed.weights"
    make_weights(path, model_cfg("yolov4-tiny", 80))
    graph = graph_of(model_cfg("yolov4-tiny-3l", 2))
    source, target = transfer.recognise(floats(path), str(path), graph), Network(graph, 1)
    assert str(source) == "yolov4-tiny with 80 classes"
    reset = transfer.transfer(source.network, target)
    assert [layer.index for layer in reset] == [29, 36, 39, 42, 43]
