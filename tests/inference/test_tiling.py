from collections import Counter

import cv2
import numpy as np
import pytest
from support import TINY_CFG, graph_of

import darknetpy
from darknetpy.dataset.index import Dataset
from darknetpy.inference import tiles
from darknetpy.inference.found import Found, corners
from darknetpy.inference.views import Framing
from darknetpy.loader import windows
from darknetpy.loader.batches import Loader
from darknetpy.loader.windows import Windows, epoch_size

PLAIN = {"hue": 0, "saturation": 1, "exposure": 1, "flip": 0, "tile": 1}


def relative(rows, size):
    """From class, left, top, right, bottom in pixels."""
    rows = np.float32(rows).reshape(-1, 5)
    low, high = rows[:, 1:3] / size, rows[:, 3:] / size
    return np.hstack([rows[:, :1], (low + high) / 2, high - low], dtype=np.float32)


def dataset_of(folder, images, rows):
    paths = [str(folder / f"{i}.png") for i in range(len(images))]
    for path, image in zip(paths, images, strict=True):
        cv2.imwrite(path, image[..., ::-1])
    boxes = [relative(rows, image.shape[1::-1]) for image in images]
    return Dataset("list", paths, np.concatenate(boxes), np.cumsum([0, *map(len, boxes)]))


def painted(size, rows):
    image = np.zeros((size[1], size[0], 3), np.uint8)
    for label, left, top, right, bottom in rows:
        image[top:bottom, left:right, label] = 255
    return image


def samples(dataset, count, head="jitter=0", **net):
    loader = Loader(graph_of(TINY_CFG + head, **PLAIN | net), dataset, 1, 2)
    for batch in loader.batches(range(1, count // 4 + 1)):
        yield from zip(batch.images, batch.boxes, strict=True)


@pytest.mark.parametrize("overlap", [0, 0.2, 0.9])
@pytest.mark.parametrize("length", [1, 64, 65, 115, 116, 1000])
def test_windows_cover_the_image_with_the_overlap(length, overlap):
    starts = windows.starts(length, 64, overlap)
    assert starts[0] == 0 and starts[-1] == max(length - 64, 0)
    assert (np.diff(starts) <= 64 - round(64 * overlap)).all()
    assert len(starts) == 1 or (len(starts) - 2) * (64 - round(64 * overlap)) < starts[-1]


def test_windows_are_the_images_own_pixels_and_reach_all_of_them(tmp_path):
    # Large enough that plain training would decode it smaller.
    columns, rows = np.meshgrid(np.arange(256), np.arange(200))
    image = np.uint8(np.dstack([columns, rows, rows]))
    seen = np.zeros((200, 256), bool)
    for window, _ in samples(dataset_of(tmp_path, [image], [(0, 0, 0, 256, 200)]), 400):
        left, top, _ = map(int, window[0, 0])
        assert np.array_equal(window, image[top : top + 64, left : left + 64])
        seen[top : top + 64, left : left + 64] = True
    assert seen.all()


@pytest.mark.parametrize(
    ("head", "net"),
    [
        ("jitter=.3\nresize=1.5\nrandom=1", {"flip": 1}),
        ("jitter=.1", {"rotate90": 1, "flip_vertical": 1, "width": 96, "letter_box": 1}),
        ("jitter=.2", {"mosaic": 1, "mosaic_bound": 1, "rotate90": 1}),
    ],
)
@pytest.mark.parametrize("size", [(300, 220), (50, 220), (40, 30)])
def test_boxes_follow_their_pixels(tmp_path, size, head, net):
    rows = [(0, 5, 5, 25, 20), (1, 28, 2, 38, 28)] + [(2, 10, 100, 45, 200)] * (size[1] > 200)
    count = 0
    for image, boxes in samples(dataset_of(tmp_path, [painted(size, rows)], rows), 60, head, **net):
        edges = np.rint(corners(boxes[:, 1:], image.shape[1::-1])).astype(int)
        for label, (left, top, right, bottom) in zip(boxes[:, 0], edges, strict=True):
            inner = image[top + 2 : max(bottom - 2, 0), left + 2 : max(right - 2, 0), int(label)]
            assert (inner > 200).all()
            count += inner.size > 0
    assert count > 20


def test_a_small_image_is_padded_and_not_enlarged(tmp_path):
    rows = [(0, 5, 5, 25, 15)]
    found = list(samples(dataset_of(tmp_path, [painted((40, 30), rows)], rows), 12))
    assert all((image[..., 0] == 255).sum() == 200 for image, _ in found)
    assert all(boxes[0, 3:] * 64 == pytest.approx([20, 10]) for _, boxes in found)
    assert len({tuple(boxes[0]) for _, boxes in found}) > 6


def test_a_cut_box_needs_a_quarter_of_what_a_window_can_show():
    rows = [(0, 58, 0, 78, 9), (0, 60, 0, 80, 9), (0, 55, 55, 75, 75), (0, 40, 0, 900, 900)]
    shown = windows.is_shown(relative(rows, (900, 900)), (900, 900), (0, 0), (64, 64))
    assert shown.tolist() == [True, False, False, True]


def test_an_epoch_has_each_window_with_a_box_and_as_many_empty_ones(tmp_path):
    rows = [(0, 5, 5, 25, 20), (1, 300, 300, 310, 500)]
    dataset = dataset_of(tmp_path, [painted((640, 640), rows)] * 2, rows)
    cut = Windows(dataset, (64, 64), 0)
    assert (cut.total, cut.with_boxes, len(cut)) == (200, 10, 20)
    assert epoch_size(dataset, graph_of(TINY_CFG, tile=1, tile_overlap=0).net) == 20
    assert epoch_size(dataset, graph_of(TINY_CFG).net) == 2
    assert cut.box_sizes()[:2] == pytest.approx(np.array([(20, 15), (10, 64)]))
    epochs = [cut.order(np.random.default_rng(seed)).tolist() for seed in range(4)]
    assert all(len(set(epoch)) == 20 for epoch in epochs)
    always = {window for window, count in Counter(np.ravel(epochs)).items() if count == 4}
    assert always == {first + i for first in (0, 100) for i in (0, 44, 54, 64, 74)}


def test_without_room_in_the_cache_an_image_is_decoded_about_once_an_epoch(tmp_path, monkeypatch):
    monkeypatch.setattr(windows, "MIXED_PIXELS", 4 * 256 * 256)
    monkeypatch.setattr("darknetpy.loader.batches.MIXED_PIXELS", 4 * 256 * 256)
    images = [np.full((256, 256, 3), i, np.uint8) for i in range(40)]
    dataset = dataset_of(tmp_path, images, [(0, 0, 0, 256, 256)])
    graph = graph_of(TINY_CFG, tile=1, mosaic=1, batch=25)
    cached, uncached = (Loader(graph, dataset, 0, 2, limit) for limit in (None, 0))
    assert cached.epoch == 40 * 25
    pairs = zip(cached.batches(range(1, 41)), uncached.batches(range(1, 41)), strict=True)
    assert all(np.array_equal(first.images, second.images) for first, second in pairs)
    assert cached.cache.effort().files == 40 and uncached.cache.effort().files <= 50


def merged(rows, size, overlap=0.2, noise=0.0):
    """What merging makes of a detector that boxes whatever part of each object it sees."""
    net = graph_of(TINY_CFG, width=128, height=96, tile_overlap=overlap).net
    cut, parts, random = tiles.windows_of(size, Framing.of(net)), [], np.random.default_rng(0)
    for left, top, width, height in cut:
        seen = (np.float32(rows) - (0, left, top, left, top)).clip(0, (9, *(width, height) * 2))
        seen = seen[(seen[:, 3:] - seen[:, 1:3] > 3).all(axis=1)]
        seen[:, 1:] += random.uniform(-noise, noise, (len(seen), 4))
        scores = np.float32(random.uniform(0.5, 1, len(seen)))
        parts.append(Found(relative(seen, (width, height))[:, 1:], scores, np.int64(seen[:, 0])))
    found = tiles.merge(parts, cut, size)
    assert np.array_equal(np.lexsort((-found.scores, found.classes)), range(len(found.scores)))
    return np.column_stack([found.classes, corners(found.boxes, size)])


@pytest.mark.parametrize(("overlap", "noise"), [(0, 0), (0.2, 0), (0.2, 1), (0.6, 1)])
def test_each_object_gives_one_box_wherever_the_seams_fall(overlap, noise):
    small = [(0, x, y, x + 14, y + 12) for x in range(4, 480, 37) for y in range(4, 380, 29)]
    rows = [*small, (1, 60, 50, 190, 150), (1, 200, 40, 330, 140), (2, 20, 30, 470, 350)]
    found = merged(rows, (512, 384), overlap, noise)
    errors = np.abs(found[:, None] - rows).max(axis=2)
    # Without an overlap, the slivers that this detector misses are lost.
    assert (
        len(found) == len(rows) and errors.min(axis=0).max() <= max(noise, 3 * (not overlap)) + 1e-3
    )


def test_an_overhanging_window_and_no_boxes():
    assert merged([(0, 10, 10, 90, 30)], (50, 40)) == pytest.approx(np.array([(0, 10, 10, 50, 30)]))
    assert merged([(0, -9, -9, -1, -1)], (500, 400)).shape == (0, 5)


@pytest.mark.parametrize(
    ("second", "score", "expected"),
    [
        ((100, 10, 124, 40), 0.01, [(100, 10, 120, 40)]),  # too faint to have a say
        ((100, 10, 124, 40), 0.75, [(100, 10, 122, 40)]),
        ((104, 10, 190, 40), 0.75, [(100, 10, 120, 40), (104, 10, 190, 40)]),  # a neighbour
        ((96, 50, 110, 70), 0.75, [(100, 10, 120, 40)]),  # cut, where the first sees nothing
    ],
)
def test_two_windows_boxes_near_their_seam(second, score, expected):
    size = 224, 96
    cut = tiles.windows_of(size, Framing.of(graph_of(TINY_CFG, width=128, height=96).net))
    parts = [
        Found(relative([0, *box], (128, 96))[:, 1:], np.float32([sureness]), np.int64([0]))
        for box, sureness in (((100, 10, 120, 40), 0.9), (np.array(second) - (96, 0, 96, 0), score))
    ]
    found = tiles.merge(parts, cut, size)
    assert corners(found.boxes, size) == pytest.approx(np.array(expected))


def test_training_scoring_and_the_detector_follow_the_cfg(project):
    project.edit("tiny.cfg", "[net]", "[net]\ntile=1")
    assert "windows" in project.train("-seed 1 -map -threads 1").out
    files = "tiny.cfg", "backup/tiny_final.weights"
    tiled, plain = (darknetpy.Detector(*files, overrides={"tile": on}) for on in (1, 0))
    image = np.random.default_rng(0).integers(256, size=(64, 400, 3), dtype=np.uint8)
    whole, first = tiled(image, thresh=0.002), plain(image[:, :64], thresh=0.002)
    # Left of the second window, the boxes are those of the first alone, at its own resolution.
    alone = [found.scores[found.boxes[:, 2] < 40] for found in (whole, first)]
    assert len(alone[0]) > 10 and alone[0] == pytest.approx(alone[1], abs=1e-5)
    assert whole.boxes[:, 2].max() == pytest.approx(400)
