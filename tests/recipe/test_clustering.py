from pathlib import Path

import cv2
import numpy as np
import pytest
from support import graph_of

import darknetpy
from darknetpy.graph.graph import load_graph
from darknetpy.recipe.clustering import fit_anchors, propose_masks
from darknetpy.zoo.models import model_cfg


@pytest.mark.parametrize("per_cluster", [40, 2000])
def test_anchors_find_planted_clusters_and_repeat(per_cluster):
    centres = np.float32([[10, 12], [20, 60], [70, 25], [150, 160]])
    scatter = np.random.default_rng(0).normal(1, 0.03, (per_cluster, 4, 2))
    boxes = (centres * scatter).reshape(-1, 2).astype(np.float32)
    anchors = fit_anchors(boxes, 4)
    assert anchors.sizes == pytest.approx(centres, rel=0.02) and anchors.mean_iou > 0.94
    assert np.array_equal(anchors.sizes, fit_anchors(boxes, 4).sizes)


@pytest.mark.parametrize(
    ("model", "sides", "expected"),
    [
        ("yolov4", (10, 20, 40, 70, 90, 200), [(0, 1), (2,), (3, 4, 5)]),
        ("yolov3", (10, 20, 40, 70, 90, 200), [(3, 4, 5), (2,), (0, 1)]),
        ("yolov4", (5, 6, 7, 8, 9), [(0, 1, 2), (3,), (4,)]),
        ("yolov4-tiny", (100, 200, 300), [(1, 2), (0,)]),
    ],
)
def test_masks_follow_the_strides_and_leave_no_head_empty(model, sides, expected):
    assert propose_masks(graph_of(model_cfg(model, 3)), np.float32([sides, sides]).T) == expected


@pytest.mark.parametrize(("model", "cell"), [("yolov4-tiny", 1), ("yolov2-tiny", 32)])
def test_write_changes_the_cfg_and_keeps_the_old_one(project, model, cell):
    text = f"# mine\n{model_cfg(model, 3)}".replace("\n", "\r\n").encode()
    Path("yolo.cfg").write_bytes(text)
    line = "calc_anchors shapes.data -cfg yolo.cfg -num_of_clusters 4"
    assert "Add -write" in project.run(f"{line} -show").out
    assert Path("yolo.cfg").read_bytes() == text and cv2.imread("anchors.png").std() > 10
    assert project.run(f"{line} -write").status == 0
    assert Path("yolo-old.cfg").read_bytes() == text
    assert Path("yolo.cfg").read_bytes().startswith(b"# mine\r\n")
    graph = load_graph("yolo.cfg")
    plain = darknetpy.calc_anchors("shapes.data", num_of_clusters=4, width=416, height=416)
    assert np.multiply(graph.last_head.anchors, cell) == pytest.approx(
        np.ravel(plain.sizes), abs=0.5
    )
    assert sorted(anchor for head in graph.heads for anchor in head.mask) == [0, 1, 2, 3]
    assert "has these already" in project.run(f"{line} -write").out


@pytest.mark.parametrize(("key", "side"), [("letter_box", 64), ("tile", 256)])
def test_anchors_are_for_the_boxes_as_training_shows_them(project, key, side):
    size = "width=512\nheight=64" if key == "letter_box" else "width=512\nheight=512"
    project.edit("tiny.cfg", "width=64\nheight=64", f"{size}\n{key}=1")
    plain = darknetpy.calc_anchors("shapes.data", num_of_clusters=2, width=side, height=side)
    sizes = darknetpy.calc_anchors("shapes.data", "tiny.cfg").sizes
    assert np.array(sizes) == pytest.approx(np.array(plain.sizes), rel=1e-3)
