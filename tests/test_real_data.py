"""Darknet's results on published cfgs, weights and images. These need DARKNETPY_SHARED."""

import json
import re
from dataclasses import replace

import pytest
from support import graph_of, run_cli

from darknetpy.graph.graph import load_graph
from darknetpy.graph.heads import Head
from darknetpy.zoo.models import MODELS, model_cfg

BCCD = "obj.data yolo-fastest-bccd.cfg"


@pytest.mark.parametrize("kernels", ["native", "torch"])
def test_detections_in_photos(shared_copy, monkeypatch, capsys, kernels):
    monkeypatch.chdir(shared_copy / "yolo-fastest")
    expected = json.loads((shared_copy / "yolo-fastest/expected.json").read_text())
    photos = " ".join(frame["filename"] for frame in expected)
    files = "coco.data yolo-fastest-1.1.cfg yolo-fastest-1.1.weights"
    run_cli(capsys, f"detector test {files} {photos} -out ours.json -kernels {kernels}")

    def rows(frame):
        return sorted(
            (o["class_id"], o["confidence"], *o["relative_coordinates"].values())
            for o in frame["objects"]
        )

    ours = json.loads((shared_copy / "yolo-fastest/ours.json").read_text())
    for frame, reference in zip(ours, expected, strict=True):
        assert rows(frame) == [pytest.approx(row, abs=2e-3) for row in rows(reference)]


@pytest.mark.parametrize(
    ("flags", "figures"),
    [
        ("", [80.52, 96.07, 71.34, 82.65]),
        ("-iou_thresh 0.75", [34.38, 36.34, 2.62, 24.45]),
        ("-points 11", [77.28, 95.83, 68.93, 80.68]),
        ("-points 101", [80.26, 96.06, 71.14, 82.49]),
    ],
)
def test_map_on_bccd(shared_copy, monkeypatch, capsys, flags, figures):
    monkeypatch.chdir(shared_copy / "bccd")
    out = run_cli(capsys, f"detector map {BCCD} darknet-trained.weights {flags}").out
    assert list(map(float, re.findall(r"(?:ap =|, or) ([\d.]+) ?%", out))) == pytest.approx(
        figures, abs=0.05
    )
    assert "detections_count = 8194" in out and ("TP = 846, FP = 735" in out or "iou" in flags)


@pytest.mark.parametrize(("count", "floor"), [(6, 85.8), (9, 87.8)])
def test_anchors_on_bccd(shared_copy, monkeypatch, capsys, count, floor):
    monkeypatch.chdir(shared_copy / "bccd")
    result = run_cli(
        capsys, f"calc_anchors obj.data -num_of_clusters {count} -width 416 -height 416"
    )
    assert result.number(r"avg IoU = ([\d.]+)") >= floor


def test_the_fine_tune_follows_darknets_loss(shared_copy, monkeypatch, capsys):
    monkeypatch.chdir(shared_copy / "bccd")
    line = (
        f"detector train {BCCD} ../yolo-fastest/yolo-fastest.conv.109 -seed 1 -set max_batches=50"
    )
    # Darknet's three runs give 39 to 40. Its stock CPU build, with wrong gradients, gives 46.
    assert 36 < run_cli(capsys, line).number(r" 50: [\d.]+, ([\d.]+) avg") < 43


def published(shared, name):
    if name.startswith("yolo-fastest"):
        return shared / f"yolo-fastest/{name.replace('fastest', 'fastest-1.1')}.cfg"
    return shared / "darknet-cfgs" / f"{name.replace('-5l', '_5l')}.cfg"


@pytest.mark.parametrize("name", [x for x in MODELS if not re.fullmatch("yolo-fastest.*-3l", x)])
def test_our_models_are_the_published_ones(shared, name):
    def essence(layer):
        if not isinstance(layer, Head):
            return layer, layer.inputs
        # Only the last head's `random` counts, and yolo-fastest gains max_delta.
        extra = {"max_delta": 0} if "fastest" in name else {}
        return replace(layer, random=0, **extra)

    ours, theirs = graph_of(model_cfg(name, 80)), load_graph(str(published(shared, name)))
    assert list(map(essence, ours.layers)) == list(map(essence, theirs.layers))
    assert ours.shapes == theirs.shapes and ours.last_head.random == theirs.last_head.random
