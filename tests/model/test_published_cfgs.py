"""Every detector cfg that Darknet ships, against Darknet's numbers. These need DARKNETPY_SHARED."""

import json
import os
import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from support import assert_near, make_backend

from darknetpy.engine.program import Engine
from darknetpy.errors import FileError
from darknetpy.graph.graph import load_graph
from darknetpy.loader.batches import Batch
from darknetpy.model.layers import Pass
from darknetpy.model.parameters import gather, load_network
from darknetpy.ops.source import nchw, nhwc
from darknetpy.training.step.stepper import Stepper

FOLDER = Path(os.environ.get("DARKNETPY_SHARED", "")) / "darknet-cfgs"
EXPECTED = json.loads((FOLDER / "expected.json").read_text()) if FOLDER.is_dir() else {}
# Running all 49 takes minutes and gigabytes, so without DARKNETPY_ALL_CFGS=1 only the small ones
# run, and a large one of each kind.
LARGE = {
    *("yolov2", "yolov3", "yolov3-spp", "yolov3_5l", "yolov4", "yolov4-csp"),
    *("Gaussian_yolov3_BDD", "resnet152_trident", "yolov4-sam-mish-csp-reorg-bfm"),
}
RUN = [
    name
    for name, facts in EXPECTED.items()
    if os.environ.get("DARKNETPY_ALL_CFGS") or facts["weights_bytes"] < 5e7 or name[:-4] in LARGE
]
REFUSED = {
    "tiny-yolo_xnor.cfg": ":34: xnor=1 .*XNOR",
    "yolov3-tiny_xnor.cfg": ":38: xnor=1 .*XNOR",
    "yolo9000.cfg": ":217: tree=.*word tree",
    "yolov3-tiny_occlusion_track.cfg": ":19: time_steps=20 .*recurrent",
    "yolov4-tiny_contrastive.cfg": ":435: embedding_layer=-4 .*contrastive",
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_names_the_feature_and_its_line(shared, name):
    with pytest.raises(FileError, match=f"{name}{REFUSED[name]}.* is not supported"):
        load_graph(str(FOLDER / name))


@pytest.mark.parametrize("name", EXPECTED)
def test_shapes_and_sizes(name):
    graph, expected = load_graph(str(FOLDER / name)), EXPECTED[name]
    assert [list(graph.shapes[layer.index]) for layer in graph.layers] == expected["shapes"]
    assert 20 + 4 * graph.stored_floats() == expected["weights_bytes"]


@pytest.mark.parametrize("name", RUN)
def test_head_inputs_and_a_training_step(tmp_path, name):
    graph, expected = (
        load_graph(str(FOLDER / name), {"batch": "2", "subdivisions": "1"}),
        EXPECTED[name],
    )
    seeded, weights = runpy.run_path(str(FOLDER / "seeded.py")), tmp_path / "seeded.weights"
    seeded["write_weights"](expected["blocks"], weights)
    network, backend = load_network(graph, str(weights)), make_backend(None)
    weights.unlink()
    with torch.no_grad():
        image = nhwc(torch.from_numpy(seeded["image"]())).contiguous()
        outputs = network(image, Pass(backend, seeded["WIDTH"], seeded["HEIGHT"]))
    size = {"width": seeded["WIDTH"], "height": seeded["HEIGHT"]}
    resized = replace(graph, net=replace(graph.net, **size))
    with Engine(resized, gather(network)).program() as program:
        program.input[:] = image.numpy()
        program.run(2)
    for head, output in zip(graph.heads, outputs, strict=True):
        for values in output, torch.tensor(program.outputs[head.index]):
            sample = seeded["sample"](nchw(values).numpy())
            assert_near(sample, expected["head_inputs"][str(head.index)], 1e-4)
    del program

    graph.warnings(training=True)
    side = max(64, *(graph.net.width // graph.shapes[head.index].width for head in graph.heads))
    images = np.random.default_rng(0).integers(256, size=(2, side, side, 3), dtype=np.uint8)
    boxes = np.array([[0, 0.4, 0.5, 0.6, 0.7], [0, 0.7, 0.2, 0.2, 0.3]], np.float32)
    last = network.convolutions[-1].biases
    before = last.detach().clone()
    # A step with any gradient that is not finite gives NaN. This one is past burn-in.
    loss = Stepper(network, backend, seed=0).step(5001, Batch(images, [boxes, boxes]))
    assert np.isfinite(loss) and loss > 0 and not last.equal(before)
