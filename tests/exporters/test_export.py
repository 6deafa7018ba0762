"""Exported models, run by onnxruntime and OpenCV, against Darknet's numbers and our detector."""

import json
import re
import sys

import cv2
import numpy as np
import onnx
import pytest
import torch
from support import ROOT, TINY_CFG, assert_near, make_backend, run_cli

import darknetpy
from darknetpy.exporters import activations, model
from darknetpy.exporters.layers import layer_outputs
from darknetpy.exporters.nodes import Nodes, Value
from darknetpy.formats.image import read_image
from darknetpy.formats.weights import write_weights
from darknetpy.graph import vocabulary
from darknetpy.graph.graph import load_graph
from darknetpy.inference.exports.packages import import_package
from darknetpy.inference.network import make_predictor
from darknetpy.inference.resize import fit_image
from darknetpy.inference.selection import Selection
from darknetpy.model.layers import Pass
from darknetpy.model.network import Network
from darknetpy.model.parameters import load_network, snapshot
from darknetpy.zoo.models import model_cfg

onnxruntime = import_package("onnxruntime")

LAYER_CASES = sorted((ROOT / "tests/parity/layers").iterdir())


def onnxruntime_outputs(path, images):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options).run(None, {"images": images})


def opencv_outputs(path, images):
    network = cv2.dnn.readNetFromONNX(path)
    network.setInput(images)
    return network.forward([output.name for output in onnx.load(path).graph.output])


RUNTIMES = onnxruntime_outputs, opencv_outputs


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def export(capsys):
    def export(flags="", files="net.cfg net.weights"):
        result = run_cli(capsys, f"export {files} -out model.onnx {flags}")
        assert result.status == 0, result.err
        onnx.checker.check_model("model.onnx", full_check=True)
        return result

    return export


@pytest.fixture
def seeded(tmp_path):
    """Writes net.cfg and net.weights, and gives their detector."""

    def seeded(text, gain=1.0, settle=False):
        (tmp_path / "net.cfg").write_text(text)
        network = Network(load_graph("net.cfg"), seed=0).requires_grad_(False)
        for layer in network.weighted:
            *vectors, weights = layer.stored()
            weights *= gain * 1.5**0.5 if vectors else torch.randn(weights.shape)
            for vector, middle in zip(vectors, (settle * 1.5, 1, 0, 1), strict=False):
                vector.uniform_(middle - 0.2, middle + 0.2)
        # In a deep net, real statistics keep the image from fading, and biases above the
        # activations' bend keep rounding errors from growing.
        if settle:
            images = torch.from_numpy(np.stack([scene(96, 64, seed) for seed in range(8)]))
            network(images, Pass(make_backend("torch"), 96, 64, torch.tensor([0, 0]), momentum=1))
        write_weights(tmp_path / "net.weights", snapshot(network, 0))
        return make_predictor(network, make_backend("torch"))

    return seeded


def detector_of(cfg, weights, **overrides):
    network = load_network(load_graph(str(cfg), overrides), str(weights))
    return make_predictor(network, make_backend("torch"))


def narrow(name):
    """Every layer of a model, with an eighth of its filters, so that the files stay small."""
    text = model_cfg(name, 3, 96, 64)
    return re.sub(r"filters=(32|64|\d{3,})\b", lambda m: f"filters={int(m[1]) // 8}", text)


def scene(width, height, seed=0):
    blots = np.random.default_rng(seed).integers(256, size=(9, 12, 3), dtype=np.uint8)
    return cv2.resize(blots, (width, height))


def inputs_for(detector, images):
    pixels = np.stack([fit_image(image, detector.framing.size, False) for image in images])
    return np.ascontiguousarray(pixels.transpose(0, 3, 1, 2))


def assert_same_predictions(detector, images, tolerance=1e-4):
    pixels = inputs_for(detector, images)
    ours = detector.runtime.predictions(torch.from_numpy(pixels).permute(0, 2, 3, 1).contiguous())
    for runtime in RUNTIMES:
        boxes, scores = runtime("model.onnx", pixels)
        assert_near(boxes[..., :2], ours[..., :2], tolerance)
        assert_near(boxes[..., 2:], ours[..., 2:4], tolerance)
        assert_near(scores, ours[..., 5:], tolerance)


def assert_same_rows(actual, expected, tolerance):
    assert len(actual) == len(expected) > 0
    errors = np.abs(np.array(actual)[:, None] - expected) / tolerance
    assert all(errors.max(axis=2).min(axis=axis).max() <= 1 for axis in (0, 1))


def assert_same_detections(detector, images, thresh):
    found = [detector.detect(image, detector.selection._replace(thresh=thresh)) for image in images]
    for runtime in RUNTIMES:
        (tables,) = runtime("model.onnx", inputs_for(detector, images))
        for table, ours in zip(tables, found, strict=True):
            assert (np.diff(table[:, 4]) <= 0).all()
            rows = np.column_stack([ours.boxes, ours.scores, ours.classes])
            assert_same_rows(table[table[:, 4] > thresh], rows, 1e-4 * np.abs(rows).max())


@pytest.mark.parametrize("case", LAYER_CASES, ids=lambda path: path.name)
def test_every_layer_gives_darknets_numbers(case):
    graph, arrays = load_graph(str(case / "net.cfg")), np.load(case / "case.npz")
    stored = model.read_stored(graph, str(case / "net.weights")) if graph.stored_floats() else {}
    images = Value(Nodes(), "images", np.dtype("f4"))
    values = layer_outputs(graph, stored, images, "f4")
    outputs = {f"layer{i}": (values[i] * 1, graph.shapes[i]) for i in range(len(graph.layers))}
    onnx.save(model.assemble(graph, images, outputs, "batch"), "model.onnx")
    for runtime in RUNTIMES:
        for name, output in zip(outputs, runtime("model.onnx", arrays["input"]), strict=True):
            assert_near(output, arrays[name], 1e-5)


def test_no_activation_is_missing():
    assert set(activations.ACTIVATIONS) == set(vocabulary.ACTIVATIONS)


@pytest.mark.parametrize("name", vocabulary.ACTIVATIONS)
def test_activations(seeded, export, name):
    detector = seeded(TINY_CFG.replace("leaky", name), gain=4)
    export()
    assert_same_predictions(detector, [scene(64, 64)])


@pytest.mark.parametrize(
    "changes",
    [
        {"num=2": "num=2\nscale_x_y=1.2", "mask=0,1": "mask=1,0"},
        {"num=2": "num=2\nscale_x_y=2\nnew_coords=1", "linear": "logistic"},
        {"[yolo]": "[Gaussian_yolo]\nscale_x_y=1.1", "filters=16": "filters=24"},
        {"[yolo]\nmask=0,1": "[region]\nsoftmax=1"},
        {"[yolo]\nmask=0,1": "[region]"},
    ],
)
def test_heads(seeded, export, changes):
    text = TINY_CFG.replace("width=64", "width=96")
    for old, new in changes.items():
        text = text.replace(old, new)
    detector = seeded(text, gain=2)
    export("-dynamic")
    assert_same_predictions(detector, [scene(96, 64, seed) for seed in range(3)])


@pytest.mark.parametrize("name", ["yolov2", "yolov3", "yolov4", "yolov4-tiny", "yolov4-csp"])
def test_seeded_nets_give_our_detections(seeded, export, name):
    detector, images = seeded(narrow(name), settle=True), [scene(192, 128)]
    export()
    assert_same_predictions(detector, images)
    export("-nms")
    scores = detector.detect(images[0], Selection(0, nms_thresh=1)).scores
    assert_same_detections(detector, images, float(np.sort(scores)[-61:-59].mean()))


@pytest.mark.parametrize("kind", ["default", "greedynms", "diounms\nbeta_nms=.9"])
def test_nms_is_the_cfgs_kind_for_each_image_of_a_batch(seeded, export, kind):
    detector = seeded(TINY_CFG.replace("20,20", "30,30") + f"nms_kind={kind}", gain=2)
    images = [scene(64, 64, seed) for seed in range(3)]
    assert len(detector.detect(images[0], Selection(0)).scores) < 8 * 8 * 2 * 3 - 50
    export("-nms -dynamic")
    assert_same_detections(detector, images, 0)


def test_nms_follows_the_cfgs_keys(seeded, export):
    detector = seeded(TINY_CFG.replace("[net]", "[net]\nnms_thresh=.2\nnms_agnostic=1"), gain=2)
    export("-nms")
    assert_same_detections(detector, [scene(64, 64)], 0)


@pytest.mark.parametrize(("agnostic", "quorum"), [(0, 1), (1, 1), (0, 3), (1, 8)])
def test_boxes_vote_inside_the_model(seeded, export, agnostic, quorum):
    keys = f"[net]\nbox_voting={quorum}\nnms_agnostic={agnostic}"
    detector, image = (
        seeded(TINY_CFG.replace("20,20", "40,40").replace("[net]", keys)),
        scene(64, 64),
    )
    voted, plain = (detector.detect(image, Selection(0, box_voting=x)) for x in (1, 0))
    assert np.abs(voted.boxes - plain.boxes).max() > 0.01
    export("-nms")
    assert_same_detections(detector, [image], 0)


def test_no_top_k_takes_a_whole_axis_which_older_opencv_refuses(seeded, export):
    seeded(TINY_CFG.replace("[net]", "[net]\nbox_voting=1000"))
    export("-nms")
    graph = onnx.shape_inference.infer_shapes(onnx.load("model.onnx"), data_prop=True).graph
    sides = {x.name: x.type.tensor_type.shape.dim[-1].dim_value for x in graph.value_info}
    pairs = [(sides[x.input[0]], sides[x.output[0]]) for x in graph.node if x.op_type == "TopK"]
    assert len(pairs) == 3 and all(length > count > 0 for length, count in pairs)


def test_half_precision(seeded, export, tmp_path):
    detector, path = seeded(narrow("yolov4-tiny")), tmp_path / "model.onnx"
    export("-fp16")
    assert path.stat().st_size < 0.6 * (tmp_path / "net.weights").stat().st_size
    assert_same_predictions(detector, [scene(64, 64)], 4 * 2**-11)


def test_real_weights(export, shared):
    folder, photos = shared / "yolo-fastest", sorted((shared / "photos").glob("*.jpg"))
    files = folder / "yolo-fastest-1.1.cfg", folder / "yolo-fastest-1.1.weights"
    detector, images = detector_of(*files), [read_image(str(path), 3) for path in photos]
    export(f"-dynamic -names {folder}/coco.names", "{} {}".format(*files))
    assert_same_predictions(detector, images)
    expected = darknetpy.Detector(*files, folder / "coco.names")(photos[0])
    found = darknetpy.Detector("model.onnx")(photos[0])
    rows = (np.column_stack([x.boxes, x.scores, x.classes]) for x in (found, expected))
    assert_same_rows(*rows, [1] * 4 + [0.01] * 2)
    assert sorted(found.names) == sorted(expected.names)
    export("-dynamic -nms", "{} {}".format(*files))
    assert_same_detections(detector, images, 0.1)


def test_what_it_says_and_records(seeded, export):
    seeded(TINY_CFG)
    result = export("-tile -set width=96")
    assert "images: 1 x 3 x 64 x 96" in result.out and "scores: 1 x 192 x 3" in result.out
    assert "Add -names" in result.err
    meta = {item.key: json.loads(item.value) for item in onnx.load("model.onnx").metadata_props}
    assert (meta["names"], meta["tile"], meta["width"]) == (["0", "1", "2"], True, 96)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-out net.weights", "must end in .onnx"),
        ("-candidates 9", "Add -nms"),
        ("-names net.cfg", "classes=3"),
        ("-out net.cfg/a.onnx", "cannot make the folder"),
        ("-fp16", "too large for float16"),
    ],
)
def test_mistakes(seeded, capsys, tmp_path, flags, message):
    seeded(TINY_CFG, gain=1e6)
    result = run_cli(capsys, f"export net.cfg net.weights {flags}")
    assert result.status and message in result.err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["net.cfg", "net.weights"]


def test_without_a_formats_package_it_says_how_to_install_it(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "ai_edge_litert", None)
    result = run_cli(capsys, "export net.cfg net.weights -format litert")
    assert result.status == 1 and "pip install ai-edge-litert" in result.err


@pytest.mark.parametrize("kind", ["ncnn", "openvino", "litert"])
@pytest.mark.parametrize("name", ["yolov2", "yolov4-csp", "yolov7-tiny", "yolov3-tiny"])
def test_the_other_formats_pass_their_proof(seeded, capsys, name, kind):
    seeded(narrow(name), settle=True)
    result = run_cli(capsys, f"export net.cfg net.weights -format {kind}")
    assert result.status == 0, result.err
