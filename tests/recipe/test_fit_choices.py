"""The choices that `fit` makes from a dataset's figures."""

import cv2
import numpy as np
import pytest
from support import make_backend

from darknetpy.dataset.index import Dataset
from darknetpy.fitting.symmetry import measure_symmetries
from darknetpy.model.network import Network
from darknetpy.model.parameters import load_weights
from darknetpy.recipe.view import choose_view
from darknetpy.zoo.backbones import published_graph


def dataset_of(size, box):
    boxes = np.tile(np.float32([0, 0.5, 0.5, box / size[0], box / size[1]]), (10, 1))
    return Dataset("", ["x"] * 10, boxes, np.arange(11), sizes=np.array([size] * 10))


@pytest.mark.parametrize(
    ("size", "box", "expected"),
    [
        ((1600, 1200), 800, (320, 256, False, 0, False)),
        ((1600, 900), 40, (960, 544, False, 256, True)),
        ((400, 400), 8, (608, 608, False, 256, True)),
        ((6000, 4000), 20, (416, 416, True, 0, True)),
    ],
)
def test_the_input_follows_the_photos_shape_and_their_small_boxes(size, box, expected):
    view = choose_view(dataset_of(size, box), {}, False)
    assert (view.width, view.height, view.tile, view.window, view.needs_fine_grid) == expected


def test_one_given_side_keeps_the_photos_shape():
    view = choose_view(dataset_of((2000, 1000), 40), {"width": 512}, False)
    assert (view.width, view.height) == (512, 256)


def test_a_mirror_is_seen_to_swap_left_and_right_arrows(shared, tmp_path):
    random = np.random.default_rng(0)
    paths = []
    for number in range(60):
        image = np.full((96, 96, 3), random.integers(150, 255), np.uint8)
        ends = [(20, 48), (76, 48)][:: 1 if number % 2 else -1]
        cv2.arrowedLine(image, *ends, (0, 0, 0), int(random.integers(3, 8)), tipLength=0.5)
        paths.append(str(tmp_path / f"{number}.png"))
        cv2.imwrite(paths[-1], image)
    boxes = np.float32([[number % 2, 0.5, 0.5, 0.7, 0.6] for number in range(60)])
    network = Network(published_graph("yolo-fastest"), None)
    load_weights(network, str(shared / "yolo-fastest/yolo-fastest-1.1.weights"), False)
    found = measure_symmetries(
        Dataset("", paths, boxes, np.arange(61)), network, make_backend("torch"), None
    )
    assert found["flip"].confused is not None and found["flip_vertical"].confused is None
    assert found["flip_vertical"].familiarity > found["rotate90"].familiarity
