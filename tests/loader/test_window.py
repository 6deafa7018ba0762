"""window=: training on small parts of images, at the scale that detection uses."""

import cv2
import numpy as np
import pytest
from runs import TRAIN, metrics
from support import TINY_CFG, graph_of

from darknetpy.dataset.index import Dataset
from darknetpy.dataset.partial import oversampled
from darknetpy.loader.batches import Loader
from darknetpy.loader.focus import BoxFocus
from darknetpy.loader.layout import lay_out
from darknetpy.loader.plan import Planner

PLAIN = {"hue": 0, "saturation": 1, "exposure": 1, "batch": 32, "subdivisions": 1}
RIGID = TINY_CFG + "jitter=0\n"


@pytest.fixture
def squares(tmp_path):
    """Black 512 x 256 images, each with a white square of 32 pixels."""
    corners = [(0, 0), (480, 224), (200, 100), (300, 8)]
    paths = []
    for number, (x, y) in enumerate(corners):
        pixels = np.zeros((256, 512, 3), np.uint8)
        pixels[y : y + 32, x : x + 32] = 255
        paths.append(str(tmp_path / f"{number}.png"))
        cv2.imwrite(paths[-1], pixels)
    boxes = [[0, (x + 16) / 512, (y + 16) / 256, 32 / 512, 32 / 256] for x, y in corners]
    sizes = np.array([[512, 256]] * 4)
    return Dataset("", paths, np.array(boxes, np.float32), np.arange(5), sizes=sizes)


def first_batch(text, dataset, **keys):
    graph = graph_of(text, width=256, height=256, letter_box=1, window=64, **PLAIN, **keys)
    (batch,) = Loader(graph, dataset, 0, 1).batches([1])
    return batch


def test_a_window_shows_its_box_whole_at_the_scale_of_detection(squares):
    batch = first_batch(RIGID, squares, window_focus=1)
    assert batch.images.shape == (32, 64, 64, 3)
    sides = np.concatenate(batch.boxes)[:, 3:] * 64
    assert sides.shape == (32, 2) and np.abs(sides - 16).max() < 0.6


@pytest.mark.parametrize(
    "keys", [{}, {"mosaic": 1}, {"rotate90": 1, "flip_vertical": 1}, {"zoom": 2}]
)
def test_boxes_follow_their_pixels(squares, keys):
    batch = first_batch(TINY_CFG + "jitter=0.1\nresize=1.5\n", squares, window_focus=1, **keys)
    assert sum(map(len, batch.boxes)) >= 32
    for image, boxes in zip(batch.images, batch.boxes, strict=True):
        for x, y, w, h in boxes[:, 1:] * 64:
            rows = slice(round(y - h / 2) + 1, round(y + h / 2) - 1)
            columns = slice(round(x - w / 2) + 1, round(x + w / 2) - 1)
            assert image[rows, columns].min() > 200


@pytest.mark.parametrize("window", [64, 0])
def test_zoom_is_as_often_in_as_out_and_keeps_proportions(squares, window):
    graph = graph_of(RIGID, width=256, height=256, letter_box=1, window=window, zoom=2, batch=2000)
    draws = Planner(graph, 4, 0, BoxFocus(squares, 1) if window else None).draws(1, range(2000))
    extents = lay_out(graph, draws, squares.sizes[draws.images].T.astype(float)).extents
    octaves = np.log2(extents / (2 * (window or 256)))
    assert np.abs(octaves[0] - octaves[1]).max() < 0.01
    assert np.quantile(octaves, [0, 0.25, 0.5, 1]) == pytest.approx([-1, -0.5, 0, 1], abs=0.06)


def test_a_zoomed_whole_images_boxes_hold_just_its_bright_pixels(squares):
    graph = graph_of(RIGID, width=256, height=256, letter_box=1, zoom=2, **PLAIN)
    (batch,) = Loader(graph, squares, 0, 1).batches([1])
    areas = [(boxes[:, 3] * boxes[:, 4]).sum() * 256**2 for boxes in batch.boxes]
    bright = (batch.images[..., 0] > 128).sum(axis=(1, 2))
    assert np.ptp(areas) > 300 and np.abs(np.sqrt(bright) - np.sqrt(areas)).max() < 2


def test_without_focus_most_windows_are_background(squares):
    assert sum(map(len, first_batch(RIGID, squares, window_focus=0).boxes)) < 16


def test_a_class_is_picked_by_the_root_of_its_count():
    boxes = np.array([[0, 0.5, 0.5, 0.1, 0.1]] * 16 + [[1, 0.5, 0.5, 0.1, 0.1]], np.float32)
    focus = BoxFocus(Dataset("", ["a", "b"], boxes, np.array([0, 16, 17])), 1)
    images, _ = focus.choose(np.zeros(1000, int), np.tile(np.arange(1000) / 1000, (3, 1)))
    assert images.mean() == pytest.approx(1 / 5, abs=0.01)


@pytest.mark.parametrize("flag", ["-tile", "-set random=1"])
def test_it_does_not_go_with_another_way_to_choose_the_input(project, flag):
    if "random" in flag:
        project.edit("tiny.cfg", "num=2", "num=2\nrandom=1")
        flag = ""
    assert "both say what training works on" in project.run(f"{TRAIN} -set window=32 {flag}").err


def test_a_run_on_windows_cools_down_evenly(project):
    project.train("-set window=32 -set cooldown=0.5 -set max_batches=8")
    rates = [float(row["rate"]) * 1000 for row in metrics()]
    assert rates == pytest.approx([1, 1, 1, 1, 0.8, 0.6, 0.4, 0.2])


def test_close_mosaic_leaves_the_last_steps_plain():
    graph = graph_of(TINY_CFG, mosaic=1, close_mosaic=0.25, max_batches=8, **PLAIN)
    mosaics = [Planner(graph, 9, 0).draws(i, range(32)).in_mosaic.any() for i in range(1, 9)]
    assert mosaics == [True] * 6 + [False] * 2


def test_a_class_from_a_few_new_images_gets_half_of_the_placed_windows_in_a_finetune():
    boxes = np.full((41, 5), 0.5, np.float32)
    boxes[:, 0] = [*np.arange(40) % 4, 4]
    labelled = np.array([[1, 1, 1, 1, 0], [0, 0, 0, 0, 1]], bool)
    dataset = Dataset("", ["old", "new"], boxes, np.array([0, 40, 41]), labelled=labelled)
    numbers = np.random.default_rng(0).random((3, 2000))
    for given, share in (dataset, 0.07), (oversampled(dataset), 0.5):
        images, _ = BoxFocus(given, 1).choose(np.zeros(2000, np.int64), numbers)
        assert images.mean() == pytest.approx(share, abs=0.03)
