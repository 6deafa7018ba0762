"""-transfer_names, and the record of its cfg and command that a run keeps."""

import shlex
from pathlib import Path

import numpy as np
import pytest
import torch
from runs import TRAIN
from support import TINY_CFG
from untrained import write_weights

import darknetpy
from darknetpy.formats.names import match_classes
from darknetpy.graph.cfg import Cfg
from darknetpy.graph.graph import load_graph
from darknetpy.graph.retarget import with_classes

STILL = "-set learning_rate=0 -set max_batches=1 -freeze 3"
IMAGES = torch.rand(2, 3, 64, 64, generator=torch.Generator().manual_seed(0))


def slots(cfg, weights):
    """Images x cells x anchors x (box, objectness, class scores)."""
    model = darknetpy.load(cfg, weights)
    with torch.no_grad():
        rows = model.decode(model(IMAGES))
    return rows.unflatten(1, (64, -1)).numpy()


def old_detector(text, names):
    Path("old.cfg").write_text(with_classes(Cfg.parse(text, "old.cfg"), len(names)).text)
    Path("old.names").write_text("\n".join(names))
    write_weights("old.cfg", "old.weights")
    return slots("old.cfg", "old.weights")


@pytest.mark.parametrize("head", ["[yolo]", "[Gaussian_yolo]", "[region]"])
def test_boxes_and_remaining_classes_are_kept_in_any_order(project, head):
    text = TINY_CFG.replace("[yolo]", head)
    text = with_classes(Cfg.parse(text.replace("mask=0,1\n", ""), "tiny.cfg"), 3).text
    Path("tiny.cfg").write_text(text)
    first, new, last = Path("shapes.names").read_text().split()
    before = old_detector(text, ["cat", last.upper(), "dog", first, "hen"])
    out = project.train(f"old.weights -transfer_names old.names {STILL}").out
    assert f"of boxes and of {first}, {last}. They start afresh on {new}." in out
    after = slots("tiny.cfg", "backup/tiny_final.weights")
    np.testing.assert_allclose(after[..., :5], before[..., :5], rtol=1e-5)
    if head != "[region]":  # whose classes share a softmax
        np.testing.assert_allclose(after[..., [5, 7]], before[..., [8, 6]], rtol=1e-5)
    assert after[..., 6].max() < 0.25


def test_boxes_stay_where_they_were_under_other_anchors_and_scale(project):
    before = old_detector(TINY_CFG, ["cat"])
    project.edit("tiny.cfg", "filters=16", "filters=24")
    project.edit("tiny.cfg", "mask=0,1\nanchors=10,10, 20,20", "anchors=24,17, 8,11, 12,9")
    project.edit("tiny.cfg", "num=2", "num=3\nscale_x_y=2")
    result = darknetpy.train(
        *("shapes.data", "tiny.cfg", "old.weights"),
        transfer_names=["cat"],
        freeze=3,
        overrides={"learning_rate": 0, "max_batches": 1},
    )
    after = slots("tiny.cfg", result.weights)
    expected = before[:, :, [1, 0, 0]]
    np.testing.assert_allclose(after[..., 2:5], expected[..., 2:5], rtol=1e-4)
    assert np.median(abs(after[..., :2] - expected[..., :2])) < 0.03 / 8  # of a cell
    assert "transfer_names=['cat']" in Path("backup/tiny_command.txt").read_text()


def test_the_names_must_be_those_of_the_weights(project):
    old_detector(TINY_CFG, ["cat", "dog"])
    result = project.run(f"{TRAIN} old.weights -transfer_names shapes.names")
    assert result.status == 1 and "3 names, but old.weights is old.cfg with 2" in result.err


def test_an_exact_name_comes_before_a_like_one():
    assert match_classes(["a", "A", "x y"], ["A", "b", "a", "X_Y"]) == [1, None, 0, 2]
    assert match_classes(["r"], ["R", "r"]) == [None, 0]


def test_a_runs_folder_keeps_its_cfg_and_commands(project):
    project.train("-set width=96 -letter_box -seed 5")
    project.train("-set width=96 -letter_box -set max_batches=7 -resume")
    net = load_graph("backup/tiny_used.cfg").net
    assert (net.width, net.letter_box, net.schedule.max_batches) == (96, True, 7)
    assert Path("backup/tiny_used.names").read_text() == Path("shapes.names").read_text()
    text = Path("backup/tiny_command.txt").read_text()
    commands = [shlex.split(line) for line in text.splitlines() if not line.startswith("#")]
    assert [words[-1] for words in commands] == ["5", "-resume"] and text.count("seed 5") == 3
    project.train()
    assert Path("backup/tiny_run1/tiny_command.txt").read_text() == text
    assert load_graph("backup/tiny_used.cfg").net.width == 64
