"""The anchor-free head. Its reference takes the gradient by autograd, and the kernels by hand."""

import math

import numpy as np
import pytest
import torch
from support import assert_near, graph_of, make_backend

from darknetpy.model.heads import LOSS_GAIN
from darknetpy.model.layers import Pass
from darknetpy.model.network import Network
from darknetpy.ops.head import Truths

WIDTH, HEIGHT = 96, 64
GRIDS = (8, 12), (4, 6)
KINDS = {"yolov8": (16, 0), "yolox": (0, 1), "few bins": (3, 1), "bare": (0, 0)}


def network_of(kind, classes=3, keys=""):
    bins, objectness = KINDS[kind]
    head = (
        f"[convolutional]\nfilters={4 * max(bins, 1) + objectness + classes}\nactivation=linear\n"
        f"[anchor_free]\nclasses={classes}\nbins={bins}\nobjectness={objectness}\n{keys}\n"
    )
    net = f"[net]\nwidth={WIDTH}\nheight={HEIGHT}\nchannels=3\n[maxpool]\nstride=8\n"
    return Network(graph_of(f"{net}{head}[route]\nlayers=0\n[maxpool]\nstride=2\n{head}"), 0)


def inputs(network, images, spread=1.0):
    channels = network.graph.last_head.channels
    return [spread * torch.randn(images, *grid, channels) for grid in GRIDS]


def random_boxes(counts, classes=3):
    random = np.random.default_rng(0)
    return [
        np.hstack([random.integers(classes, size=(n, 1)), random.random((n, 4)) ** [1, 1, 2, 2]])
        for n in counts
    ]


def loss(backend, network, xs, boxes, groups=1):
    """Both scales' gradients as images x cells x channels, and the cost."""
    truths = Truths.of([np.reshape(rows, (-1, 5)) for rows in boxes], backend.device)
    run = Pass(backend, WIDTH, HEIGHT, torch.tensor([0, 0], device=backend.device))
    xs = [x.to(backend.device) for x in xs]
    gradients, (cost,) = network.to(backend.device).loss(xs, truths, run, groups)
    return torch.cat([x.flatten(1, 2) for x in gradients], dim=1).cpu(), cost.cpu()


def taught(gradient):
    """The first image's cells that learn a box."""
    return gradient[0, :, :4].any(dim=1).nonzero().flatten().tolist()


@pytest.mark.parametrize(
    ("kind", "classes"), [("yolov8", 3), ("yolox", 19), ("few bins", 1), ("bare", 3)]
)
def test_the_kernels_give_the_true_gradient_and_the_same_boxes(backend, kind, classes):
    network, plain = network_of(kind, classes), make_backend("torch")
    xs, boxes = inputs(network, 3), random_boxes((25, 0, 3), classes)
    xs[0][:, 2:, :, -classes:] -= 6  # faint scores have a path of their own
    for pair in zip(*(loss(each, network, xs, boxes) for each in (backend, plain)), strict=True):
        assert_near(*pair, 2e-5)
    ours, reference = (
        network.heads[0].decode(xs[0].to(each.device), Pass(each, WIDTH, HEIGHT)).cpu()
        for each in (backend, plain)
    )
    assert_near(ours, reference, 2e-6)


def test_one_cell_costs_what_the_papers_say(any_backend):
    # Cell 2, 2 predicts 16 x 16 round its centre. The box is 8 x 16 there: an IoU of a half.
    network = network_of("few bins", keys="top_k=1")
    xs = inputs(network, 1, spread=0)
    _, cost = loss(any_backend, network, xs, [[1, 20 / WIDTH, 20 / HEIGHT, 7.9 / WIDTH, 0.25]])
    iou, score = 7.9 / 16, 0.25
    aspect = 4 / math.pi**2 * (math.atan(7.9 / 16) - math.atan(1)) ** 2
    ciou = iou - aspect**2 / (1 - iou + aspect)
    entropy = -(120 * 3 - iou) * math.log(1 - score) - iou * math.log(score)
    expected = 0.5 * entropy + iou * (7.5 * (1 - ciou) + 1.5 * math.log(3))
    assert float(cost) == pytest.approx(LOSS_GAIN * expected, rel=1e-5)


def test_a_box_takes_its_best_cells_of_all_scales(any_backend):
    network = network_of("yolox", keys="top_k=2")
    xs = inputs(network, 1, spread=0)
    # The box is 32 x 32 round (48, 32). One cell of each scale comes near it, and one is outside.
    xs[0][0, 3, 5, :4] = torch.tensor([1, 1, 1.3, 1.3])
    xs[1][0, 2, 3, :4] = torch.tensor([0, 0, 0.6, 0.6])
    xs[0][0, 0, 0, :4] = torch.tensor([6, 4, 1.38, 1.38])
    gradient, _ = loss(any_backend, network, xs, [[0, 0.5, 0.5, 1 / 3, 0.5]])
    assert taught(gradient) == [3 * 12 + 5, 96 + 2 * 6 + 3]


@pytest.mark.parametrize("kind", ["yolov8", "yolox"])
@pytest.mark.parametrize("centre", [(0.49, 0.48), (0, 0), (1, 1)])
def test_a_box_that_holds_no_centre_is_taught_even_inside_another(any_backend, kind, centre):
    network = network_of(kind, keys="top_k=32")
    xs = inputs(network, 1, spread=0)
    for x in xs:
        x[..., -3:] = -6
    boxes = [[0, *centre, 0.3, 0.3], [2, *centre, 0.01, 0.01]]
    gradient, _ = loss(any_backend, network, xs, [boxes])
    assert gradient[0, :, -1].min() < -0.01 * LOSS_GAIN


def test_the_gradient_does_not_depend_on_how_like_images_are_split(any_backend):
    network = network_of("yolov8")
    xs = inputs(network, 1)
    for boxes in (random_boxes([20]), [[]]):
        one, cost = loss(any_backend, network, xs, boxes)
        two, costs = loss(any_backend, network, [torch.cat([x, x]) for x in xs], boxes * 2)
        assert_near(two, torch.cat([one, one]), 1e-6)
        assert_near(costs, 2 * cost, 1e-6)


def test_subdivisions_in_one_launch_are_as_if_alone(any_backend):
    if not any_backend.takes_groups:
        pytest.skip("the CPU kernels take one subdivision at a time")
    network = network_of("yolox")
    xs, boxes = inputs(network, 2), random_boxes((20, 1))
    gradient, costs = loss(any_backend, network, xs, boxes, groups=2)
    for i in range(2):
        alone, cost = loss(any_backend, network, [x[i : i + 1] for x in xs], boxes[i : i + 1])
        assert gradient[i].equal(alone[0]) and costs[i] == cost


@pytest.mark.parametrize("kind", ["yolov8", "yolox"])
def test_huge_logits_stay_finite_and_nan_is_not_hidden(any_backend, kind):
    network = network_of(kind)
    xs, boxes = inputs(network, 2, spread=200), random_boxes((6, 0))
    with torch.inference_mode():
        assert all(part.isfinite().all() for part in loss(any_backend, network, xs, boxes))
    xs[0][1, 0, 0, -1] = math.nan
    assert loss(any_backend, network, xs, boxes)[1].isnan()
