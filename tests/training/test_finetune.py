"""-finetune, and classes that are labelled in only some images."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from runs import TRAIN, metrics, plant_scores, saved
from simulated_cuda import Gpu
from stepping import CFG, batch_for
from support import TINY_CFG, graph_of, make_backend
from untrained import ALL_FILES, write_weights

import darknetpy
from darknetpy.dataset.index import Dataset
from darknetpy.dataset.partial import oversampled
from darknetpy.formats.weights import read_weights
from darknetpy.loader.plan import Planner
from darknetpy.model.heads import QualityHead
from darknetpy.model.layers import Pass
from darknetpy.model.network import Network
from darknetpy.model.parameters import gather
from darknetpy.ops.head import Truths
from darknetpy.training.step.partial_labels import PartialLabels
from darknetpy.training.step.stepper import Stepper

FINETUNE = "tiny.weights -finetune -seed 1 -threads 1"


def values(path):
    return read_weights(str(path)).values.tobytes()


def test_worse_weights_are_never_recommended(project, monkeypatch):
    project.train()
    start = values("backup/tiny_final.weights")
    plant_scores(monkeypatch, 0.9, 0.8)
    out = project.train("backup/tiny_final.weights -finetune").out
    assert "starting weights score 90.00%" in out and "New best" not in out
    assert "a copy of the starting weights" in out
    assert values("backup/tiny_best.weights") == start != values("backup/tiny_final.weights")
    assert values("backup/tiny_run1/tiny_final.weights") == start


def test_better_weights_are_recommended_after_a_gentle_schedule(project, monkeypatch):
    write_weights()
    project.edit("tiny.cfg", "max_batches=6", "max_batches=10000\nburn_in=1000")
    plant_scores(monkeypatch, 0.5, 0.75)
    result = darknetpy.train("shapes.data", "tiny.cfg", "tiny.weights", finetune=True, epochs=10)
    assert (result.starting_map, result.best_map, result.iterations) == (0.5, 0.75, 20)
    assert values(result.weights) == values("backup/tiny_final.weights")
    rates = [float(row["rate"]) for row in metrics()]
    assert rates[0] < rates[1] == max(rates) <= 0.0003 and rates[-1] == pytest.approx(3e-6)


def test_it_resumes_exactly_and_passes_over_the_first_runs_backups(project):
    write_weights()
    project.train(f"{FINETUNE} -backup unbroken")
    project.train()
    stopped = darknetpy.train(
        *("shapes.data", "tiny.cfg", "tiny.weights"),
        **{"finetune": True, "resume": True, "seed": 1, "threads": 1},
        on_iteration=lambda done: done.number < 3,
    )
    assert stopped.iterations == 3
    out = project.train(f"{FINETUNE} -resume").out
    assert "Resuming at iteration 3" in out and "starting weights score" not in out
    assert saved().items() >= saved("unbroken").items()


def test_classes_are_matched_by_the_names_that_the_run_recorded(project):
    project.train()
    names = Path("shapes.names").read_text().split()
    Path("shapes.names").write_text("\n".join([names[1], "hen", names[0]]))
    out = project.train("backup/tiny_final.weights -finetune").out
    assert f"of {names[1]}, {names[0]}. They start afresh on hen." in out


def test_it_needs_a_whole_detector(project):
    assert "-finetune needs the detector's weights" in project.run(f"{TRAIN} -finetune").err
    write_weights()
    project.run("partial tiny.cfg tiny.weights tiny.conv.1 1")
    assert "only a backbone" in project.run(f"{TRAIN} tiny.conv.1 -finetune").err


def leave_unlabelled(label, pattern):
    """Takes a class's boxes out of some images, and says so in the project."""
    images = sorted(Path("images").glob(pattern))
    for image in images:
        lines = image.with_suffix(".txt").read_text().splitlines(keepends=True)
        image.with_suffix(".txt").write_text("".join(x for x in lines if x[0] != str(label)))
    name = Path("shapes.names").read_text().split()[label]
    classes = {name: list(map(str, images))}
    Path("unlabelled.json").write_text(json.dumps({"version": 1, "classes": classes}))
    with open("shapes.data", "a") as file:
        file.write("\nunlabelled = unlabelled.json\n")


def test_an_unlabelled_class_is_not_scored(project):
    def false_positives():
        out = project.run(f"detector map {ALL_FILES} -thresh 0.01").out
        return list(map(int, re.findall(r"FP = (\d+)\)", out)))

    write_weights()
    before = false_positives()
    leave_unlabelled(1, "valid_*.jpg")
    assert before[1] > 0 and false_positives() == [before[0], 0, before[2]]


def test_a_run_follows_the_file_of_unlabelled_classes(project):
    write_weights()
    leave_unlabelled(1, "train_00[0-5].jpg")
    result = project.train(FINETUNE)
    assert "in only some of the 8 images" in result.out + result.err
    assert "Training on 12 images" in result.out
    project.train("-seed 1 -backup partial")
    project.edit("shapes.data", "unlabelled = unlabelled.json", "")
    project.train("-seed 1 -backup plain")
    assert saved("partial") != saved("plain")


def test_the_scarcer_images_fill_half_of_an_epoch():
    labelled = np.array([[True, False]] * 12 + [[False, True]] * 3)
    boxes = np.arange(75, dtype=np.float32).reshape(15, 5)
    dataset = Dataset("", list("abcdefghijklmno"), boxes, np.arange(16), labelled=labelled)
    more = oversampled(dataset)
    assert more.labelled.sum(axis=0).tolist() == [12, 12]
    assert more.images[-1] == "o" and (more.boxes_of(23) == boxes[14]).all()


@pytest.mark.parametrize("mosaic", [0, 1])
def test_only_an_unlabelled_object_is_spared_being_taught_as_background(mosaic):
    graph = graph_of(TINY_CFG, mosaic=mosaic, batch=16)
    labelled = np.array([[True, True, False], [True, True, True]])
    planner = Planner(graph, 2, seed=0)
    partial = PartialLabels(labelled, planner)
    partial.use(torch.from_numpy(partial.table_for(1, range(16))))
    # Anchor 0 sees class 2 everywhere, and anchor 1 class 0. The middle cell has a box.
    x = torch.full((16, 8, 8, 2, 8), -9.0)
    x[..., 4] = x[..., 0, 7] = x[..., 1, 5] = 3
    gradient = torch.zeros_like(x)
    gradient[..., 4] = gradient[:, 4, 4] = 1
    partial.weigh(graph.last_head, x.flatten(3), gradient.flatten(3), 0)

    assert (gradient[:, 4, 4] == 1).all() and gradient[..., 1, 4].min() > 0.99
    draws = planner.draws(1, range(16))
    assert draws.in_mosaic.any() == mosaic
    slots = np.arange(16).repeat(np.diff(draws.starts))
    pushes = gradient[slots, 7 * (draws.ranks // 2), 7 * (draws.ranks % 2), 0, 4]
    np.testing.assert_allclose(pushes, labelled[draws.images, 2], atol=1e-3)


def test_with_the_joint_score_background_learns_as_if_the_unlabelled_class_were_not_there():
    graph = graph_of(TINY_CFG + "loss=quality\njoint_score=1\n")
    partial = PartialLabels(np.array([[True, True, False]]), Planner(graph, 1, seed=0))
    partial.use(torch.from_numpy(partial.table_for(1, range(1))))
    head, run = QualityHead(graph.last_head), Pass(make_backend("torch"), 64, 64)
    truths = Truths.of([np.array([[0, 0.55, 0.55, 0.2, 0.2]])], torch.device("cpu"))
    x = torch.randn(1, 8, 8, 16)
    without = x.clone()
    without[..., 7::8] = -60
    gradient, expected = (head.loss(each, truths, run).gradient for each in (x, without))
    expected[0, 4, 4] = gradient[0, 4, 4]  # the box's own slots stay as they are
    partial.weigh(graph.last_head, x, gradient, 0)
    torch.testing.assert_close(gradient, expected)


def test_a_cuda_graph_follows_each_steps_labelled_classes(monkeypatch):
    def trained(cuda_graphs):
        with Gpu(monkeypatch) as gpu:
            backend = gpu.backend()
            network = Network(graph_of(CFG, batch=2, subdivisions=2), seed=0).to(backend.device)
            partial = PartialLabels(np.eye(2, dtype=bool), Planner(network.graph, 2, seed=1))
            stepper = Stepper(network, backend, 5, None, cuda_graphs, None, partial)
            for iteration in 1, 2, 3, 4:
                stepper.step(iteration, batch_for(stepper, iteration, 8))
            return gather(network)

    np.testing.assert_array_equal(trained(True), trained(False))
