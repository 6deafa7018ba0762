"""The tuned loss. Its reference takes the gradient by autograd, and the kernels by hand."""

import numpy as np
import pytest
import torch
from support import assert_near, graph_of, make_backend

from darknetpy.model.heads import YoloHead
from darknetpy.model.layers import Pass
from darknetpy.ops.head import Truths
from darknetpy.ops.quality import Quality, class_weights, quality_loss

CFG = """[net]
width=112
height=80
channels=3
[convolutional]
filters=16
stride=16
activation=linear
[yolo]
classes=3
num=3
mask=0,2
anchors=8,8, 24,20, 40,50
iou_normalizer=5
obj_normalizer=0.7
cls_normalizer=1.5
delta_normalizer=0.5
"""
SHAPE = (5, 7, 16)


def loss(backend, x, boxes, keys="scale_x_y=2", joint=False):
    head = YoloHead(graph_of(CFG + keys).last_head).to(backend.device)
    weights = torch.tensor([1, 2.5, 0.5], device=backend.device)
    rule = Quality(head._parameters_for(Pass(backend, 112, 80)), 4, weights, joint)
    truths = Truths.of([np.reshape(rows, (-1, 5)) for rows in boxes], backend.device)
    return [part.cpu() for part in quality_loss(backend, x.to(backend.device), rule, truths)]


def taken(backend, box, keys):
    """The row, column and anchor of each slot that learns this box."""
    gradient, _ = loss(backend, torch.zeros(1, *SHAPE), [[0, *box]], keys)
    return gradient.view(5, 7, 2, 8)[..., 5].nonzero().tolist()


@pytest.mark.parametrize("keys", ["", "scale_x_y=2", "scale_x_y=3.2", "scale_x_y=2\nnew_coords=1"])
@pytest.mark.parametrize("joint", [False, True], ids=["objectness", "joint score"])
def test_the_kernels_give_the_true_gradient(any_backend, keys, joint):
    random = np.random.default_rng(0)
    boxes = [
        np.hstack([random.integers(3, size=(n, 1)), random.random((n, 4)) ** [1, 1, 2, 2]])
        for n in (40, 0, 3)
    ]
    x = torch.randn(3, *SHAPE, generator=torch.Generator().manual_seed(0))
    x = x.sigmoid() if "new_coords" in keys else x
    results = (loss(each, x, boxes, keys, joint) for each in (any_backend, make_backend("torch")))
    for ours, reference in zip(*results, strict=True):
        assert_near(ours, reference, 2e-5)


def test_a_box_goes_to_the_cells_that_reach_it_and_the_anchors_that_suit_it(any_backend):
    small, huge = (0.32, 0.55, 0.05, 0.05), (1.0, 0.0, 0.01, 1.0)
    assert taken(any_backend, small, "") == [[2, 2, 0]]
    assert taken(any_backend, small, "scale_x_y=2") == [[2, 1, 0], [2, 2, 0], [3, 1, 0], [3, 2, 0]]
    # No anchor is within a factor of 4, and the centre is on the image's corner.
    assert taken(any_backend, huge, "scale_x_y=2") == [[0, 6, 0]]


def test_objectness_is_pulled_towards_the_iou(any_backend):
    # The untrained prediction of cell 2, 2 is the 8 x 8 anchor, a quarter of this box.
    box = [1, 2.5 / 7, 2.5 / 5, 16 / 112, 16 / 80]
    gradient, _ = loss(any_backend, torch.zeros(1, *SHAPE), [box], "")
    assert gradient[0, 2, 2, 4] == pytest.approx(0.5 * 0.7 * 2.5 * (0.5 - 0.25))
    assert gradient[0, 0, 0, 4] == pytest.approx(0.5 * 0.7 * 0.5)


def test_the_joint_score_is_pulled_towards_the_iou_for_its_class_alone(any_backend):
    # The IoU is a quarter, as above, and so is each untrained score. (p - t) / (1 - p) is 0 for
    # the box's class, and a third for any other. A logit's share of that is a half.
    box = [1, 2.5 / 7, 2.5 / 5, 16 / 112, 16 / 80]
    gradient, _ = loss(any_backend, torch.zeros(1, *SHAPE), [box], "", joint=True)
    push, own_terms = 0.5 * 0.7 / 6, 0.5 * 1.5 * torch.tensor([0, 0.5, -0.5, 0.5])
    assert_near(gradient[0, 0, 0, 4:8], push * torch.tensor([3, 1, 1, 1]), 1e-6)
    assert_near(gradient[0, 2, 2, 4:8], 2.5 * (push * torch.tensor([2, 1, 0, 1]) + own_terms), 1e-6)


@pytest.mark.parametrize("joint", [False, True], ids=["objectness", "joint score"])
def test_images_without_boxes_and_saturated_scores_stay_finite(any_backend, joint):
    x = torch.tensor([0.0, 1.0]).repeat_interleave(560).view(2, *SHAPE)
    for boxes in ([[], []], [[0, 0.5, 0.5, 0.2, 0.2]] * 2):
        with torch.inference_mode():
            found = loss(any_backend, x, boxes, "scale_x_y=2\nnew_coords=1", joint)
        assert all(part.isfinite().all() for part in found)


def test_class_weights_average_one_over_the_boxes_and_have_a_limit():
    torch.testing.assert_close(class_weights([400, 100], 0.5), torch.tensor([5 / 6, 5 / 3]))
    assert class_weights([7, 0, 3], 0).tolist() == [1, 1, 1]
    assert class_weights([100_000, 1], 0.5)[1] == 10
