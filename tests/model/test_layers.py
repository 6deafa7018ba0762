"""Attention, average pooling, reorg3d, the activations, the Gaussian head, and held layers."""

import numpy as np
import pytest
import torch
from comparison import block, compare, conv_parameters
from support import TINY_CFG, assert_near, graph_of, make_backend

from darknetpy import native
from darknetpy.errors import FileError
from darknetpy.loader.batches import Batch
from darknetpy.model.layers import Pass
from darknetpy.model.network import Network
from darknetpy.model.parameters import gather
from darknetpy.ops.activation import Activation
from darknetpy.ops.avgpool import MeanWindow, avgpool
from darknetpy.ops.conv_library import ConvShape
from darknetpy.ops.curve import REFERENCES, activate
from darknetpy.ops.head import Truths
from darknetpy.ops.multiply import multiply
from darknetpy.ops.reorg import reorg3d
from darknetpy.ops.shortcut import coefficients, weighted_shortcut
from darknetpy.ops.source import Source, materialise
from darknetpy.training.step.stepper import Stepper

BEST = native.cpu_extension().targets[0]


@pytest.mark.parametrize("name", REFERENCES)
def test_activations(typed, name):
    def op(path, x):
        return activate(path, x if path.kernels else Source(x.values.clone()), name)

    compare(typed, op, [3 * torch.randn(2, 5, 7, 11)])


@pytest.mark.parametrize("name", REFERENCES)
def test_activations_stay_finite(backend, name):
    sizes = torch.tensor([0, 1e-30, 20, 90, 200, 1e10, 1e30], device=backend.device)
    x = torch.stack([sizes, -sizes, -sizes - 200]).view(1, 1, 3, -1).requires_grad_()
    y = activate(backend, Source(x), name).values
    assert y.isfinite().all() and torch.autograd.grad(y.sum(), x)[0].isfinite().all()


@pytest.mark.parametrize("gate", [(3, 5, 7, 19), (3, 5, 7, 1), (3, 1, 1, 19), (1, 1, 1, 19)])
def test_multiply(typed, gate):
    compare(typed, multiply, [torch.randn(3, 5, 7, 19), torch.randn(gate)])


@pytest.mark.parametrize(
    "window", [(7, 9), (3, 3, 1, 1, 2), (2, 2, 2, 2, 1), (3, 3, 2, 1, 4), (2, 2, 3, 4, 0)]
)
def test_avgpool(typed, window):
    compare(
        typed, lambda path, x: avgpool(path, x, MeanWindow(*window)), [torch.randn(2, 7, 9, 35)]
    )


@pytest.mark.parametrize("stride", [1, 2, 3])
def test_reorg3d(typed, stride):
    compare(typed, lambda path, x: reorg3d(path, x, stride), [torch.randn(2, 6, 12, 5)])


@pytest.mark.parametrize(("normalization", "width"), [("none", 1), ("relu", 6), ("softmax", 6)])
def test_weighted_shortcut_of_unequal_channels(typed, normalization, width):
    def op(path, a, b, c, weights):
        factors = coefficients(weights, normalization)
        return weighted_shortcut(path, [a, b, c], factors, Activation.swish)

    compare(typed, op, [torch.randn(2, 5, 3, c) for c in (6, 4, 9)], [torch.rand(3, width) + 0.2])


def test_the_ops_read_through_a_convolutions_activation(backend):
    def op(path, x, *parameters):
        y = block(path, x, *parameters, ConvShape(1, 1, 0, 1, 1))
        scaled = multiply(path, y, avgpool(path, y, MeanWindow(4, 6)))
        return reorg3d(path, multiply(path, scaled, activate(path, y, "tanh")), 2)

    compare(backend, op, [torch.randn(2, 4, 6, 3)], conv_parameters(5, 1, 3))


@pytest.mark.parametrize(
    "keys",
    [
        "iou_loss=ciou iou_thresh=.2 max_delta=.5 delta_normalizer=2 ignore_thresh=.2",
        "objectness_smooth=1 ignore_thresh=.1 truth_thresh=.3 label_smooth_eps=.1",
        "counters_per_class=1,2,5 cls_normalizer=.5 uc_normalizer=.3 iou_thresh=.1",
    ],
)
def test_gaussian_head(backend, keys):
    text = TINY_CFG.replace("[yolo]", "[Gaussian_yolo]").replace("filters=16", "filters=24")
    (head,) = Network(graph_of(text + keys.replace(" ", "\n")), 0).to(backend.device).heads
    rows = torch.cat([torch.randint(3, (2, 20, 1)), 0.05 + 0.5 * torch.rand(2, 20, 4)], dim=2)
    truths = Truths.of(list(rows.numpy()), backend.device)
    x = torch.randn(2, 4, 5, 24).to(backend.device)
    ours, plain = Pass(backend, 64, 64), Pass(backend.references(), 64, 64)
    assert_near(head.decode(x, ours), head.decode(x, plain), 2e-5)
    actual, expected = head.loss(x, truths, ours), head.loss(x, truths, plain)
    assert_near(actual.gradient, expected.gradient, 1e-4)
    assert_near(actual.cost, expected.cost, 1e-4)


CONV = "[convolutional]\nbatch_normalize=1\nfilters=8\nactivation=leaky\n"


def with_layers(text):
    """The tiny net, with more layers from index 2 on."""
    return graph_of(TINY_CFG.replace("[dropout]\nprobability=.1\n", text), decay=0)


def moved_by_a_step(network, path=BEST):
    """The indexes of the layers whose weights, and whose statistics, a step changes."""
    before = {key: value.clone() for key, value in network.state_dict().items()}
    images = np.random.default_rng(0).integers(256, size=(4, 64, 64, 3), dtype=np.uint8)
    boxes = [np.array([[1, 0.5, 0.5, 0.3, 0.3]], np.float32)] * 4
    Stepper(network, make_backend(path), seed=0).step(1, Batch(images, boxes))
    keys = [key for key, value in network.state_dict().items() if not value.equal(before[key])]
    return [[int(key.split(".")[1]) for key in keys if key.endswith(end)] for end in ("ts", "mean")]


@pytest.mark.parametrize("path", ["torch", BEST])
@pytest.mark.parametrize(
    ("text", "weights", "statistics"),
    [
        (CONV + "onlyforward=1\n" + CONV, [3, 4], [0, 2, 3]),
        (CONV + "[route]\nlayers=-1\nonlyforward=1\n[shortcut]\nfrom=1\n", [0, 5], [0, 2]),
        (CONV + "stopbackward=1\n" + CONV, [3, 4], [2, 3]),
        (CONV + "[shortcut]\nfrom=1\nweights_type=per_feature\n", [0, 2, 3, 4], [0, 2]),
        (CONV + CONV + "share_index=2\n" + CONV + "share_index=-1\n", [0, 2, 5], [0, 2]),
    ],
)
def test_what_a_step_moves(path, text, weights, statistics):
    network = Network(with_layers(text), seed=0)
    assert len(gather(network)) == network.graph.stored_floats()
    assert moved_by_a_step(network, path) == [weights, statistics]


def test_freezing_holds_exactly_the_layers_before_an_index():
    network = Network(with_layers(CONV + CONV), seed=0)
    network.freeze(3)
    assert moved_by_a_step(network) == [[3, 4], [3]]


def test_shared_weights_get_the_sum_of_their_gradients():
    shared = Network(with_layers(CONV + CONV + "share_index=2\n"), seed=0)
    apart = Network(with_layers(CONV + CONV), seed=0)
    for index in (0, 2, 3, 4):
        source = shared.layers[2 if index == 3 else index]
        apart.layers[index].load_state_dict(source.state_dict())
    backend, images = make_backend(BEST), torch.rand(2, 64, 64, 3)
    for network in (shared, apart):
        (output,) = network(images, Pass(backend, 64, 64, torch.tensor([0, 0])))
        materialise(backend, Source(output), torch.float32).square().sum().backward()
    total = apart.layers[2].weights.grad + apart.layers[3].weights.grad
    assert_near(shared.layers[2].weights.grad, total, 1e-5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CONV + "share_index=0\n", ":25: layer 2 cannot share the weights of layer 0"),
        (CONV + "share_index=1\n", ":25: layer 2 cannot share the weights of layer 1"),
        ("[sam]\nfrom=0\n", ":25: .* must be 32 x 32 x 8 and is 8 x 8 x 8"),
        ("[scale_channels]\nfrom=1\n", ":25: .* must be 1 x 1 x 8"),
        ("[sam]\nfrom=0,1\n", ":26: from= takes one layer"),
        ("[reorg3d]\nstride=3\n", ":25: .* must divide the sides"),
        ("[maxpol]\n", ":25: .* Did you mean maxpool"),
    ],
)
def test_a_mistake_names_its_line(text, message):
    with pytest.raises(FileError, match=message):
        with_layers(text)


def test_the_slips_in_darknets_own_anchors_are_reported():
    short = graph_of(TINY_CFG.replace("10,10, 20,20", "10,10 20,20"))
    assert short.last_head.anchors == (10, 1020, 20, 0.5)
    assert "missing comma" in short.warnings(False)[0]
    few = graph_of(TINY_CFG.replace("num=2", "num=1"))
    assert few.last_head.anchors == (10, 10, 20, 20) and "Set num=2" in few.warnings(False)[0]


def test_objectness_prior_sets_a_fresh_heads_scores():
    network = Network(graph_of(TINY_CFG + "objectness_prior=.02"), seed=0)
    scores = network.convolutions[-1].biases.sigmoid().view(2, 8)
    assert_near(scores, [[0.5] * 4 + [0.02] + [1 / 3] * 3] * 2, 1e-6)


def test_the_quality_loss_weighs_rare_classes_more():
    network = Network(graph_of(TINY_CFG + "loss=quality\nclass_balance=1"), seed=0)
    run, x = Pass(make_backend(BEST), 64, 64), torch.zeros(1, 8, 8, 16)
    truths = Truths.of([np.array([[1, 0.5, 0.5, 0.2, 0.2]], np.float32)], x.device)
    even = network.heads[0].loss(x, truths, run).cost
    network.balance_classes([100, 10, 100])
    assert network.heads[0].loss(x, truths, run).cost > even


def test_a_key_of_the_other_loss_is_reported():
    (warning,) = graph_of(TINY_CFG + "loss=quality\niou_loss=ciou").warnings(True)
    assert warning.startswith("net.cfg:39: iou_loss has no effect with loss=quality")
    (warning,) = graph_of(TINY_CFG + "class_balance=.5").warnings(True)
    assert warning.startswith("net.cfg:38: class_balance has no effect with loss=darknet")
    with pytest.raises(FileError, match=":39: loss=quality needs a scale_x_y of at least 1"):
        graph_of(TINY_CFG + "loss=quality\nscale_x_y=.9")


def test_a_net_that_routes_these_layers_gets_the_references_gradients(backend):
    rare = CONV.replace("leaky", "gelu")
    text = (
        f"{rare}{rare}share_index=2\n[shortcut]\nfrom=1\nweights_type=per_channel\nactivation=elu\n"
        "[sam]\nfrom=2\nactivation=tanh\n[local_avgpool]\nsize=3\n[shortcut]\nfrom=1\n"
        "activation=selu\n[avgpool]\n[scale_channels]\nfrom=-2\n[route]\nlayers=2,3,4,5,6,7,9\n"
    )
    # Without the maxpool, whose ties could go either way.
    text = TINY_CFG.replace("[dropout]\nprobability=.1\n", text).replace("[max", "[local_avg")
    images, results = torch.rand(2, 32, 32, 3).to(backend.device), []
    for path in (backend, backend.references()):
        network = Network(graph_of(text), seed=0).to(backend.device)
        with path.library_settings():
            (y,) = network(images, Pass(path, 32, 32, torch.tensor([0, 0], device=backend.device)))
            gradients = torch.autograd.grad(y.square().sum(), list(network.parameters()))
        results.append(torch.cat([part.flatten() for part in gradients]))
    assert_near(*results, 1e-4)
