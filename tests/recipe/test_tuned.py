"""The tuned recipe: what it writes into a cfg, and how such a cfg trains."""

import runpy
from pathlib import Path

import pytest
import torch
from support import ROOT, TINY_CFG, graph_of, make_backend

import darknetpy
from darknetpy.graph.cfg import Cfg
from darknetpy.model.network import Network
from darknetpy.recipe.optimiser import with_recipe
from darknetpy.training.optim.optimiser import Optimiser
from darknetpy.zoo.models import MODELS, model_cfg


def tuned(text):
    return with_recipe(Cfg.parse(text, "net.cfg"), "tuned").text


def darknet(text):
    return with_recipe(Cfg.parse(text, "net.cfg"), "darknet").text


@pytest.mark.parametrize("name", MODELS)
def test_each_model_keeps_its_network_under_either_recipe(name):
    text = model_cfg(name, 3)
    assert darknet(text) == text
    ours = tuned(text)
    before, after, back = map(graph_of, (text, ours, darknet(ours)))
    assert tuned(ours) == ours
    assert after.warnings(training=True) == back.warnings(training=True) == []
    assert (after.net.batch, after.net.schedule.max_batches) == (64, 6000)
    assert after.net.adamw and not back.net.adam
    bodies = ([x for x in graph.layers if x not in graph.heads] for graph in (before, after))
    assert next(bodies) == next(bodies)
    if name.startswith("yolov2"):
        assert after.heads == before.heads
    else:
        assert {head.loss for head in after.heads} == {"quality"}
        assert {head.loss for head in back.heads} == {"darknet"}


def test_the_joint_score_is_for_several_classes_and_goes_with_its_weight():
    def settings(text):
        return {(head.joint_score, head.cls_normalizer) for head in graph_of(text).heads}

    text = tuned(model_cfg("yolo-fastest", 3))
    assert settings(text) == {(True, 0.25)}
    assert settings(darknet(text)) == settings(tuned(model_cfg("yolo-fastest", 1))) == {(False, 1)}


def test_wider_nets_get_lower_rates():
    names = "yolo-fastest", "yolov4-tiny"
    nets = (graph_of(tuned(model_cfg(name, 3))).net for name in names)
    assert [net.schedule.learning_rate for net in nets] == [0.01, 0.0015]


def test_adamw_shrinks_only_the_convolutions_weights():
    network = Network(graph_of(TINY_CFG, adamw=1, decay=5, learning_rate=0.1, burn_in=0), seed=1)
    before = {name: part.detach().clone() for name, part in network.named_parameters()}
    optimiser = Optimiser(network, make_backend(None))
    optimiser.prepare(1)
    optimiser.apply()
    for name, part in network.named_parameters():
        kept = 0.5 if name.endswith("weights") else 1
        torch.testing.assert_close(part.detach(), before[name] * kept)


def test_a_tuned_run_resumes_exactly(project):
    Path("tiny.cfg").write_text(tuned(TINY_CFG))
    files, settings = ("shapes.data", "tiny.cfg"), {"device": "cpu", "threads": 1, "seed": 1}
    darknetpy.train(*files, backup="unbroken", **settings)
    darknetpy.train(*files, on_iteration=lambda step: step.number == 3, **settings)
    assert project.backups() == ["tiny_last.weights"]
    darknetpy.train(*files, resume=True, **settings)
    assert project.weights() == Path("unbroken/tiny_final.weights").read_bytes()


def test_the_tuned_recipe_draws_tighter_boxes_from_the_same_images(project):
    runpy.run_path(str(ROOT / "data/shapes.py"))["generate"](project.folder, 60, 20)
    short = {"max_batches": 60, "burn_in": 10, "steps": "48,54", "width": 96, "height": 96}
    text = Cfg.read(str(ROOT / "cfg/shapes.cfg")).with_net(short).text
    scores = {}
    for name, cfg in ("darknet", text), ("tuned", tuned(text)):
        Path(f"{name}.cfg").write_text(cfg)
        files, settings = ("shapes.data", f"{name}.cfg"), {"device": "cpu", "threads": 1}
        darknetpy.train(*files, seed=1, **settings)
        weights = f"backup/{name}_final.weights"
        scores[name] = darknetpy.evaluate(*files, weights, iou_thresh=0.75, **settings).map
    assert scores["tuned"] > scores["darknet"] + 0.1


def test_the_cluttered_dataset_is_a_project_of_many_classes_and_sizes(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "data")
    runpy.run_path(str(ROOT / "data/clutter.py"))["generate"](tmp_path, 40, 2)
    rows = [line.split() for path in tmp_path.glob("images/*.txt") for line in path.open()]
    widths = [float(row[3]) for row in rows]
    assert len({row[0] for row in rows}) == 12 and max(widths) > 10 * min(widths)
    fitted = darknetpy.calc_anchors(tmp_path / "clutter.data", width=256, height=256)
    assert 0.5 < fitted.mean_iou < 1
