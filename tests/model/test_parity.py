"""Darknet's own numbers, on the references and on every kernel path. See parity/README.md."""

import numpy as np
import pytest
import torch
from support import ROOT, assert_near

from darknetpy.graph.graph import load_graph
from darknetpy.graph.heads import GaussianYolo
from darknetpy.loader.batches import Batch
from darknetpy.model.layers import Pass
from darknetpy.model.network import Network
from darknetpy.model.parameters import load_network
from darknetpy.ops.head import Truths
from darknetpy.ops.source import materialise, nchw, nhwc
from darknetpy.training.optim import optimiser
from darknetpy.training.optim.schedule import learning_rate
from darknetpy.training.step.stepper import Stepper

PARITY = ROOT / "tests/parity"


def cases(kind):
    return [f"{kind}/{folder.name}" for folder in sorted((PARITY / kind).iterdir())]


def load(case, backend, weights=None):
    graph = load_graph(str(PARITY / case / "net.cfg"))
    network = load_network(graph, str(PARITY / case / weights)) if weights else Network(graph, None)
    return network.to(backend.device), np.load(PARITY / case / "case.npz")


def by_image(rows, images):
    return [rows[rows[:, 0] == image, 1:] for image in range(images)]


def input_of(arrays, backend):
    return nhwc(torch.from_numpy(arrays["input"])).contiguous().to(backend.device)


@pytest.mark.parametrize("case", cases("layers"))
def test_layers(case, any_backend):
    network, arrays = load(case, any_backend, "net.weights")
    run = Pass(any_backend, network.graph.net.width, network.graph.net.height)
    with torch.no_grad(), any_backend.library_settings():
        outputs = list(network.outputs(input_of(arrays, any_backend), run))
    assert len(outputs) == len(arrays) - 1
    for index, output in enumerate(outputs):
        values = materialise(any_backend, output, torch.float32)
        assert_near(nchw(values), arrays[f"layer{index}"], 1e-5)


@pytest.mark.parametrize("case", cases("heads"))
def test_heads(case, any_backend):
    network, arrays = load(case, any_backend)
    x, net, (head,) = input_of(arrays, any_backend), network.graph.net, network.heads
    clock = torch.tensor([0, arrays["seen"] - len(x)], device=any_backend.device)
    run = Pass(any_backend, net.width, net.height, clock)
    loss = head.loss(x, Truths.of(by_image(arrays["boxes"], len(x)), any_backend.device), run)
    assert_near(-nchw(loss.gradient), arrays["delta"], 1e-4)
    assert_near(loss.cost, arrays["cost"], 1e-4)
    if "output" in arrays:
        decoded = head.decode(x, run).unflatten(3, (len(head.spec.mask), -1))
        expected = decode(arrays["output"], head.spec, net)
        for part in (slice(0, 2), slice(2, 4), slice(4, None)):
            assert_near(decoded[..., part], expected[..., part], 1e-4)


def decode(output, spec, net):
    """Darknet's activated output as boxes and scores."""
    slots = nhwc(torch.from_numpy(output)).unflatten(3, (len(spec.mask), -1)).clone()
    _, height, width, _, _ = slots.shape
    if isinstance(spec, GaussianYolo):
        certainty = 1 - slots[..., 1:8:2].mean(dim=-1, keepdim=True)
        slots = torch.cat([slots[..., 0:9:2], slots[..., 9:] * certainty], dim=-1)
    slots[..., 0] = (slots[..., 0] + torch.arange(width)[:, None]) / width
    slots[..., 1] = (slots[..., 1] + torch.arange(height)[:, None, None]) / height
    anchors = torch.tensor(spec.anchors).view(-1, 2)[list(spec.mask)]
    growth = 4 * slots[..., 2:4] ** 2 if spec.new_coords else slots[..., 2:4].exp()
    slots[..., 2:4] = growth * anchors / torch.tensor([net.width, net.height])
    slots[..., 5:] *= slots[..., 4:5]
    return slots


def trained(network):
    return torch.cat([part.detach().flatten() for part in network.parameters()])


@pytest.mark.parametrize("case", cases("steps"))
def test_steps(case, any_backend):
    network, arrays = load(case, any_backend, "net.weights")
    before, stepper = trained(network), Stepper(network, any_backend, seed=0)
    for i, images in enumerate(arrays["images"]):
        batch = Batch(
            images.transpose(0, 2, 3, 1).copy(), by_image(arrays[f"boxes{i}"], len(images))
        )
        assert stepper.step(i + 1, batch) == pytest.approx(arrays["loss"][i], rel=1e-3)
        rate = learning_rate(network.graph.net.schedule, i + 1)
        assert rate == pytest.approx(arrays["rate"][i], rel=1e-3)
    after = trained(load(case, any_backend, "after.weights")[0])
    assert (trained(network) - after).norm() <= 1e-3 * (after - before).norm()


def test_steps_with_weights_outside_the_optimisers_buffer(any_backend, monkeypatch):
    monkeypatch.setattr(optimiser, "LARGE", 300)
    test_steps("steps/csp", any_backend)
