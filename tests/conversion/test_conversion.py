import numpy as np
import onnx_nets as nets
import pytest
import torch

import darknetpy
from darknetpy.conversion.model import convert_onnx
from darknetpy.dataset.coco_names import COCO_NAMES
from darknetpy.errors import FileError
from darknetpy.formats.licence import licence_of
from darknetpy.graph.layers import Convolutional, Route
from darknetpy.inference.exports.packages import import_package
from darknetpy.inference.network import NetworkRuntime
from darknetpy.model.network import Network
from darknetpy.model.parameters import scatter
from darknetpy.ops.backend import Backend

IMAGE = np.random.default_rng(1).random((1, nets.HEIGHT, nets.WIDTH, 3), np.float32)


def network_of(converted):
    network = Network(converted.graph, seed=None)
    scatter(network.weighted, converted.values)
    return network


def ours(converted):
    """Boxes in pixels, and scores."""
    runtime = NetworkRuntime(
        network_of(converted), Backend(torch.device("cpu"), torch.float32, None)
    )
    rows = runtime.predictions(torch.from_numpy(IMAGE))[0].numpy()
    return np.hstack([rows[:, :4] * (2 * [nets.WIDTH, nets.HEIGHT]), rows[:, 5:]])


def theirs(path, image=IMAGE):
    session = import_package("onnxruntime").InferenceSession(path)
    return session.run(None, {"images": image.transpose(0, 3, 1, 2)})[0][0]


def chunks(net, x):
    """As an unsimplified export has them: the place of the cut comes from the shape."""
    x = net.silu(x, 8, 8)
    half = net.op("Div", net.op("Gather", net.op("Shape", x), [1]), [2])
    a, b = net.op("Slice", x, [0], half, [1]), net.op("Slice", x, half, [nets.END], [1])
    return net.silu(net.join(b, a, net.silu(a, 4, 4)), 12, 8)


def unequal_parts(net, x):
    a, b = net.op("Split", net.conv(x, 8, 11), [3, 8], axis=1, outputs=2)
    maps = b, net.silu(a, 3, 8), x
    stack = net.join(*(net.op("Unsqueeze", y, [0]) for y in maps), axis=0)
    return net.op("ReduceSum", stack, [0], keepdims=0)


def averaged_down(net, x):
    x = net.op("AveragePool", net.op("Pad", net.upsample(x), [0] * 8), kernel_shape=[2, 2])
    a, b = net.op("Split", x, [4, 4], axis=1, outputs=2)
    return net.join(net.silu(a, 4, 4, 3, 2), net.silu(net.pool(b, 3, 2), 4, 4))


def unfused(net, x):
    normalised = net.op(
        "BatchNormalization", net.conv(x, 8, 8, 3), *net.random.uniform(1, 2, (4, 8))
    )
    x = net.op("LeakyRelu", net.op("Add", normalised, net.conv(x, 8, 8)), alpha=0.1)
    x = net.conv(net.op("Identity", x), 8, 8)
    return net.op("Mul", net.op("Tanh", net.op("Softplus", x)), x)


def dead_filters(net, x):
    return net.op("Add", x, net.op("Relu", net.conv(x, 8, 8, gain=0)))


def second_stem(net, x):
    return net.op("Add", x, net.silu("images", 3, 8, 3, 8))


@pytest.mark.parametrize(
    "block",
    [nets.split_block, chunks, unequal_parts, averaged_down, unfused, dead_filters, second_stem],
)
def test_a_body_gives_onnxruntimes_boxes(tmp_path, block):
    path = nets.save(tmp_path / "net.onnx", block=block)
    np.testing.assert_allclose(ours(convert_onnx(path)), theirs(path).T, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("decodes", [False, True])
@pytest.mark.parametrize("classes", [1, 4])
def test_yolox_takes_rgb_from_0_to_1(tmp_path, decodes, classes):
    converted = convert_onnx(
        nets.save(tmp_path / "a.onnx", nets.yolox, classes=classes, decodes=decodes)
    )
    decoding = nets.save(tmp_path / "b.onnx", nets.yolox, classes=classes, decodes=True)
    rows = theirs(decoding, IMAGE[..., ::-1] * 255)
    expected = np.hstack([rows[:, :4], rows[:, 4:5] * rows[:, 5:]])
    np.testing.assert_allclose(ours(converted), expected, rtol=1e-4, atol=1e-4)
    first = converted.graph.layers[0]
    assert (first.size, first.stride_x, first.padding) == (6, 2, 2)
    assert licence_of(converted.cfg) == "Apache-2.0"


def test_anchors_are_recovered(tmp_path):
    heads = convert_onnx(nets.save(tmp_path / "net.onnx", nets.anchored)).graph.heads
    assert [(head.mask, head.new_coords) for head in heads] == [((0, 1), True), ((2, 3), True)]
    assert list(heads[0].anchors) == np.ravel(nets.ANCHORS).tolist()


def test_as_many_classes_as_box_values(tmp_path):
    path = nets.save(tmp_path / "net.onnx", classes=16)
    np.testing.assert_allclose(ours(convert_onnx(path)), theirs(path).T, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    "settings",
    [
        {"dtype": np.float16},
        {"shape": (3, 3, nets.HEIGHT, nets.WIDTH)},
        {"shape": ("batch", 3, "height", "width"), "metadata": {"imgsz": "[32, 64]"}},
    ],
)
def test_other_exports_of_a_net_give_that_net(tmp_path, settings):
    plain = convert_onnx(nets.save(tmp_path / "net.onnx"))
    other = convert_onnx(nets.save(tmp_path / "net.onnx", **settings))
    assert other.cfg == plain.cfg
    np.testing.assert_allclose(ours(other), ours(plain), rtol=0.02, atol=0.02)


def test_routes_are_few_and_filters_normalised(tmp_path):
    converted = convert_onnx(nets.save(tmp_path / "net.onnx"))
    graph = converted.graph
    # Two in the block, one for the pools, one in the neck, two in each head and one between them.
    assert sum(isinstance(layer, Route) for layer in graph.layers) == 9
    plain = {
        x.index for x in graph.layers if isinstance(x, Convolutional) and not x.batch_normalize
    }
    assert plain == graph.feeders
    for layer in network_of(converted).convolutions:
        if layer.spec.batch_normalize:
            torch.testing.assert_close(
                layer.weights.flatten(1).norm(dim=1), torch.ones(layer.spec.filters)
            )


def test_names_and_licence(tmp_path):
    metadata = {
        "names": repr({0: "émeu", 1: "two\nlines", 2: ""}),
        "license": "AGPL-3.0 License (https://example.com/license)",
    }
    named = convert_onnx(nets.save(tmp_path / "net.onnx", metadata=metadata))
    assert (named.names, named.notes) == (["émeu", "two lines", "2"], [])
    assert licence_of(named.cfg) == "AGPL-3.0"
    unnamed = nets.save(tmp_path / "net.onnx", metadata={"names": "__import__('os')"})
    assert convert_onnx(unnamed).names == ["0", "1", "2"]
    coco = nets.save(tmp_path / "net.onnx", nets.yolox, classes=80)
    assert convert_onnx(coco).names == list(COCO_NAMES)


def attention(net, x):
    flat = net.op("Reshape", x, [1, 8, -1])
    weights = net.op("Softmax", net.op("MatMul", flat, net.op("Transpose", flat, perm=[0, 2, 1])))
    return net.op("Reshape", net.op("MatMul", weights, flat), net.op("Shape", x))


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"block": attention}, "operator MatMul"),
        ({"block": lambda net, x: net.op("HardSigmoid", x)}, "operator HardSigmoid"),
        ({"block": lambda net, x: net.op("Mul", x, x)}, "operator Mul"),
        ({"block": lambda net, x: net.op("Add", x, 1.0)}, "operator Add"),
        ({"block": lambda net, x: net.op("LeakyRelu", net.conv(x, 8, 8), alpha=0.3)}, "0.3"),
        ({"block": lambda net, x: net.op("Softplus", net.conv(x, 8, 8))}, "Softplus"),
        ({"head": lambda net: net.op("TopK", nets.dfl(net), [5], outputs=2)[0]}, "TopK"),
        ({"head": lambda net: nets.body(net)[0]}, "cannot convert"),
        ({"metadata": {"task": "pose"}}, "pose"),
        ({"centre": 0}, "differ from onnxruntime"),
        ({"block": lambda net, x: net.op("Conv", x, np.full((8, 8, 1, 1), np.nan))}, "NaN"),
        ({"shape": (1, nets.HEIGHT, nets.WIDTH, 3)}, "channels x height x width"),
        ({"shape": (1, 3, 32000, 32000)}, "limit"),
    ],
)
def test_refusals(tmp_path, settings, complaint):
    with pytest.raises(FileError, match=complaint):
        convert_onnx(nets.save(tmp_path / "net.onnx", **settings))


@pytest.mark.parametrize("model", ["yolox_nano", "yolov8n"])
def test_a_real_model_finds_the_dog(shared, tmp_path, model):
    written = darknetpy.convert(shared / f"models/{model}.onnx", tmp_path / model, threads=1)
    detector = darknetpy.Detector(written.cfg, written.weights, names=written.names, threads=1)
    found = detector(shared / "photos/dog.jpg")
    assert {"dog", "bicycle"} <= {detector.names[label] for label in found.classes}
