from collections import Counter
from dataclasses import replace

import cv2
import numpy as np
import pytest
from support import TINY_CFG, graph_of

from darknetpy.dataset.index import Dataset
from darknetpy.drawing.colours import colour_of
from darknetpy.errors import FileError, UsageError
from darknetpy.formats.image import decode_image
from darknetpy.loader import effects
from darknetpy.loader.batches import PREFETCH, Loader
from darknetpy.loader.plan import Planner
from darknetpy.loader.sheet import draw_sheet

PLAIN = {"hue": 0, "saturation": 1, "exposure": 1, "flip": 0}
EVERYTHING = {"mosaic": 1, "blur": 9, "gaussian_noise": 20}
# A red, a green and a blue rectangle on black, as class, x, y, w, h.
BOXES = [(0, 0.2, 0.25, 0.2, 0.3), (1, 0.7, 0.3, 0.3, 0.2), (2, 0.5, 0.8, 0.4, 0.2)]


def scene(width=200, height=120):
    image = np.zeros((height, width, 3), np.uint8)
    for label, x, y, w, h in BOXES:
        rows = slice(round((y - h / 2) * height), round((y + h / 2) * height))
        image[rows, round((x - w / 2) * width) : round((x + w / 2) * width), label] = 255
    return image


@pytest.fixture
def dataset(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), scene()[..., ::-1])
    boxes = np.tile(np.float32(BOXES), (3, 1))
    sizes = np.array([(200, 120)] * 3)
    return Dataset("list", [str(tmp_path / "a.png")] * 3, boxes, np.arange(0, 10, 3), sizes=sizes)


def batches(dataset, iterations, head="", seed=1, threads=2, cache=None, **net):
    return list(
        Loader(graph_of(TINY_CFG + head, **net), dataset, seed, threads, cache).batches(iterations)
    )


def samples(*arguments, **settings):
    for batch in batches(*arguments, **settings):
        yield from zip(batch.images, batch.boxes, strict=True)


def test_without_augmentation_the_image_is_only_resized(dataset):
    image, boxes = next(samples(dataset, [1], "jitter=0", **PLAIN))
    assert np.abs(image - cv2.resize(np.float32(scene()), (64, 64))).max() <= 1
    assert boxes[boxes[:, 0].argsort()] == pytest.approx(np.array(BOXES), abs=1e-6)


@pytest.mark.parametrize(
    ("head", "net"),
    [
        ("jitter=.3", {}),
        ("jitter=.2\nresize=1.5\nrandom=1", {}),
        ("jitter=.3\nresize=.6", {"letter_box": 1}),
        ("jitter=.3", {"mosaic": 1, "mosaic_bound": 1}),
        ("jitter=.1", {"mosaic": 1, "letter_box": 1}),
        ("jitter=.3", {"mixup": 1}),
        ("jitter=.3", {"rotate90": 1, "flip_vertical": 1, "mosaic": 1, "mosaic_bound": 1}),
        ("jitter=.1", {"rotate90": 1, "letter_box": 1, "mosaic": 1}),
    ],
)
def test_boxes_follow_their_pixels(dataset, head, net):
    settings = PLAIN | {"flip": 1, "width": 160, "height": 192, "max_batches": 999} | net
    for image, boxes in samples(dataset, range(1, 60, 4), head, **settings):
        size, covered = np.array(image.shape[1::-1]), np.zeros(image.shape, bool)
        for label, *box in boxes:
            centre, half = size * box[:2], size * box[2:] / 2
            (left, top), (right, bottom) = (
                np.rint(centre + side * half).astype(int) for side in (-1, 1)
            )
            assert left >= 0 and top >= 0 and right <= size[0] and bottom <= size[1]
            inner = image[top + 2 : max(bottom - 2, 0), left + 2 : max(right - 2, 0), int(label)]
            assert (inner > 100).all()
            covered[max(top - 2, 0) : bottom + 2, max(left - 2, 0) : right + 2, int(label)] = True
        # Only slivers under a pixel wide may be left without a box.
        assert not cv2.erode(((image > 100) & ~covered).astype(np.uint8), np.ones((3, 3))).any()


def test_a_letter_box_keeps_proportions_and_pads_with_the_mean(dataset):
    image, boxes = next(samples(dataset, [1], "jitter=0", letter_box=1, **PLAIN))
    assert boxes[boxes[:, 0] == 0, 3:][0] == pytest.approx([0.2, 0.3 * 120 / 200])
    assert image[0, 0] == pytest.approx(scene().mean(axis=(0, 1)), abs=0.51)


def test_batches_depend_only_on_the_seed_and_the_iteration(dataset):
    whole = batches(dataset, range(1, 9), "random=1", threads=3, **EVERYTHING)
    (again,) = batches(dataset, [7], "random=1", threads=1, cache=0, **EVERYTHING)
    (other,) = batches(dataset, [7], "random=1", seed=2, **EVERYTHING)
    assert np.array_equal(whole[6].images, again.images)
    assert all(map(np.array_equal, whole[6].boxes, again.boxes))
    assert not np.array_equal(other.images, again.images)


def test_one_channel(dataset):
    (batch,) = batches(dataset, [1], channels=1, batch=16, **EVERYTHING)
    assert batch.images.shape == (16, 64, 64, 1) and batch.images.std(axis=(1, 2, 3)).min() > 5


def test_max_limits_the_boxes_and_they_are_shuffled(dataset):
    kept = [boxes[:, 0].tolist() for _, boxes in samples(dataset, range(1, 9), "jitter=0\nmax=1")]
    assert {tuple(labels) for labels in kept} == {(0,), (1,), (2,)}


def test_an_epoch_shows_each_line_once():
    planner = Planner(graph_of(TINY_CFG), 10, seed=0)
    order = [image for i in range(1, 6) for image in planner.draws(i, range(4)).images]
    assert sorted(order[:10]) == sorted(order[10:]) == list(range(10)) and order[:10] != order[10:]


@pytest.mark.parametrize(("net", "draws"), [({"mixup": 1}, 2), ({"mixup": 1, "mosaic": 1}, 4)])
def test_half_of_the_images_are_mixed(net, draws):
    planner = Planner(graph_of(TINY_CFG, **net), 10, seed=0)
    counts = Counter(len(planner.draws(i, [0]).images) for i in range(1, 401))
    assert set(counts) == {1, draws} and 160 < counts[draws] < 240


def test_random_sizes():
    planner = Planner(
        graph_of(TINY_CFG + "random=1", width=416, height=416, max_batches=9000), 1, 0
    )
    sides = [planner.size(i)[0] for i in range(1, 9001)]
    assert sorted(set(sides)) == [side for side, _ in planner.sizes()] == list(range(320, 609, 32))
    assert set(sides[:10] + sides[-90:]) == {608}
    assert all(len(set(sides[i : i + 10])) == 1 for i in range(0, 9000, 10))


def test_blur_1_spares_the_boxes_and_small_boxes_limit_the_rest():
    pixels = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    blurred = effects.blur(pixels, np.float32([[0, 0.25, 0.5, 0.5, 0.25]]), 1)
    assert np.array_equal(blurred[24:40, :32], pixels[24:40, :32]) and blurred[:24].std() < 15
    assert effects.blur(pixels, np.float32([[0, 0.5, 0.5, 1, 1]]), 9).std() < 20
    assert np.array_equal(effects.blur(pixels, np.float32([[0, 0.5, 0.5, 0.1, 1]]), 9), pixels)


@pytest.mark.parametrize("net", [{}, {"mosaic": 1, "rotate90": 1}, {"mixup": 1}])
def test_blur_and_noise_reach_a_batch_and_move_no_box(dataset, net):
    settings = PLAIN | net | {"batch": 32, "width": 160, "height": 128}
    plain, blurred, noisy = (
        batches(dataset, [1], **settings | effect)[0]
        for effect in ({}, {"blur": 1}, {"gaussian_noise": 20})
    )
    for batch in (blurred, noisy):
        assert all(map(np.array_equal, batch.boxes, plain.boxes))
        assert 8 < (batch.images != plain.images).any(axis=(1, 2, 3)).sum() < 32
    assert (noisy.images >= plain.images).all()
    if "mixup" not in net:  # where another draw's background lies over a box
        is_in_a_box = plain.images.max(axis=3) == 255
        assert (blurred.images == plain.images)[is_in_a_box].mean() > 0.99


def test_a_file_of_another_size_than_expected_is_planned_again(dataset):
    misled = replace(dataset, sizes=np.array([(200, 120), (90, 300), (7, 7)]))
    settings = {"mosaic": 1, "letter_box": 1}
    pairs = zip(*(samples(x, [1, 2, 3, 4], **settings) for x in (dataset, misled)), strict=True)
    for (image, boxes), (other_image, other_boxes) in pairs:
        assert np.array_equal(image, other_image) and np.array_equal(boxes, other_boxes)


def test_an_image_that_has_gone_bad_gives_way_to_the_next_with_its_boxes(dataset, tmp_path):
    dataset.images[1] = str(tmp_path / "gone.png")
    dataset.boxes[3:6, 0] = 0
    loader = Loader(graph_of(TINY_CFG + "jitter=0"), dataset, 0, 2)
    for batch in loader.batches([1, 2]):
        assert all(sorted(rows[:, 0]) == [0, 1, 2] for rows in batch.boxes)
    (problem,) = loader.new_problems()
    assert "gone.png" in problem and not loader.new_problems()


def test_a_large_jpeg_is_expected_at_its_reduced_size_and_decoded_once(dataset, tmp_path):
    cv2.imwrite(str(tmp_path / "a.jpg"), scene(803, 531))
    large = replace(dataset, images=[str(tmp_path / "a.jpg")] * 3, sizes=None)
    loader = Loader(graph_of(TINY_CFG), large, 0, 1, cache_bytes=0)
    assert loader.files.decoded_bytes() == 201 * 133 * 3
    list(loader.batches([1]))
    assert loader.cache.effort().files == 4


@pytest.mark.parametrize(("letter_box", "size"), [(1, 960 * 540), (0, 1920 * 1080)])
def test_a_wide_frame_is_kept_no_larger_than_windows_need(dataset, tmp_path, letter_box, size):
    cv2.imwrite(str(tmp_path / "a.jpg"), scene(1920, 1080))
    frames = replace(dataset, images=[str(tmp_path / "a.jpg")] * 3, sizes=None)
    graph = graph_of(TINY_CFG, width=640, height=352, window=256, letter_box=letter_box)
    loader = Loader(graph, frames, 0, 1)
    list(loader.batches([1]))
    assert loader.cache.used == 3 * size


def test_noise_only_brightens():
    pixels = np.full((64, 64, 3), 100, np.uint8)
    effects.add_noise(pixels, 20, seed=1)
    assert pixels.min() == 100
    assert pixels.mean(axis=(0, 1)) == pytest.approx([100 + 20 / (2 * np.pi) ** 0.5] * 3, abs=1)


def test_the_cache_keeps_to_its_bound(dataset):
    for limit, used in ((scene().nbytes, scene().nbytes), (scene().nbytes - 1, 0)):
        loader = Loader(graph_of(TINY_CFG), dataset, 0, 1, limit)
        list(loader.batches([1, 2]))
        assert (loader.cache.used, loader.cache.effort().files) == (used, 1 if used else 8)


def test_prefetch_is_bounded(dataset):
    iterations = iter(range(1, 100))
    next(Loader(graph_of(TINY_CFG), dataset, 0, 2).batches(iterations))
    assert next(iterations) == PREFETCH + 2


@pytest.mark.parametrize(
    ("suffix", "enough", "height"), [(".jpg", 100, 120), (".jpg", 300, 480), (".png", 100, 480)]
)
def test_large_jpegs_are_decoded_smaller(suffix, enough, height):
    content = cv2.imencode(suffix, scene(800, 480))[1].tobytes()
    assert decode_image(content, "a", 3, enough).shape == (height, height * 800 // 480, 3)


def test_an_error_in_a_thread_names_the_file(dataset, tmp_path):
    (tmp_path / "a.png").write_bytes(b"not an image")
    with pytest.raises(FileError, match=r"a\.png: this is damaged"):
        batches(dataset, [1])


def test_some_slots_are_those_of_the_whole_batch(dataset):
    loader = Loader(graph_of(TINY_CFG, **EVERYTHING), dataset, 0, 2)
    (whole,), (part,) = loader.batches([3]), loader.batches([3], [3, 1])
    assert np.array_equal(part.images, whole.images[[3, 1]])
    assert all(map(np.array_equal, part.boxes, whole.boxes[3::-2]))


@pytest.mark.parametrize(
    ("net", "poses"),
    [
        ({"flip_vertical": 1}, lambda x: [x, x[::-1]]),
        ({"rotate90": 1}, lambda x: [np.rot90(x, k) for k in range(4)]),
        (
            {"rotate90": 1, "flip": 1},
            lambda x: [np.rot90(y, k) for y in (x, x[::-1]) for k in range(4)],
        ),
    ],
)
def test_each_flip_and_turn_occurs_and_nothing_else(dataset, net, poses):
    seen = {
        image.tobytes() for image, _ in samples(dataset, range(1, 20), "jitter=0", **PLAIN | net)
    }
    plain, _ = next(samples(dataset, [1], "jitter=0", **PLAIN))
    assert seen == {pose.tobytes() for pose in poses(plain)}


def test_a_turn_on_a_wide_net_does_not_stretch_objects(dataset):
    settings = PLAIN | {"rotate90": 1, "width": 200, "height": 120}
    sizes = Counter(
        tuple(np.rint(box[3:] * (200, 120)))
        for _, boxes in samples(dataset, range(1, 20), "jitter=0", **settings)
        for box in boxes[boxes[:, 0] == 2]
    )
    assert {size for size, _ in sizes.most_common(2)} == {(80, 24), (24, 80)}
    assert all(min(size) == 24 and max(size) <= 80 for size in sizes)


def augmented(dataset, augment, iterations=(1,), threads=2, **net):
    return list(
        Loader(graph_of(TINY_CFG, **net), dataset, 1, threads, None, augment).batches(iterations)
    )


def test_a_users_function_gets_rgb_and_its_result_is_trained(dataset):
    def upside_down(image, boxes, random):
        _, x, y, _, _ = boxes[boxes[:, 0] == 2][0]
        assert image[int(64 * y), int(64 * x)].tolist() == [0, 0, 255]
        boxes[:, 2] = 1 - boxes[:, 2]
        return image[::-1], boxes

    (plain,), (turned,) = (augmented(dataset, f, **PLAIN) for f in (None, upside_down))
    assert np.array_equal(turned.images, plain.images[:, ::-1])
    assert np.array_equal(turned.boxes[0][:, 2], 1 - plain.boxes[0][:, 2])


def test_a_users_random_numbers_repeat_and_resume(dataset):
    def noise(image, boxes, random):
        return random.integers(256, size=image.shape, dtype=np.uint8), []

    whole, (again,) = augmented(dataset, noise, [1, 2, 3]), augmented(dataset, noise, [3], 1)
    assert np.array_equal(whole[2].images, again.images) and again.boxes[0].shape == (0, 5)
    assert len({image.tobytes() for batch in whole for image in batch.images}) == 12


def test_a_users_result_is_fitted_to_the_net(dataset):
    boxes = [(0, 1, 0.5, 0.5, 0.5), (1, 1.5, 0.5, 0.2, 0.2)]
    (batch,) = augmented(dataset, lambda *_: (np.full((9, 30), 7, np.uint8), boxes), channels=1)
    assert (batch.images == 7).all() and batch.boxes[0].tolist() == [[0, 0.875, 0.5, 0.25, 0.5]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda image, boxes: None, "None. Return a pair"),
        (lambda image, boxes: (image / 255, boxes), "float64 as the image. Return a numpy"),
        (lambda image, boxes: (image.T, boxes), r"\(3, 64, 64\). Return height x width x 3"),
        (lambda image, boxes: (image, None), "None as boxes"),
        (lambda image, boxes: (image, [["cat", 1, 1, 1, 1]]), "not a table of numbers"),
        (lambda image, boxes: (image, boxes[:, 1:]), r"boxes of shape \(\d, 4\)"),
        (lambda image, boxes: (image, boxes * np.nan), "finite"),
        (lambda image, boxes: (image, np.roll(boxes, -1, 1)), "class comes first.* 0 to 2"),
        (lambda image, boxes: (image, boxes * (1, 64, 64, 64, 64)), "not in pixels"),
        (lambda image, boxes: (image, boxes * (1, 1, 1, -1, 1)), "negative"),
    ],
)
def test_a_users_mistakes_are_named(dataset, change, message):
    with pytest.raises(UsageError, match=message):
        augmented(dataset, lambda image, boxes, _: change(image, boxes))


@pytest.mark.parametrize("net", [{"batch": 3}, {"batch": 64, "channels": 1, "height": 32}])
def test_the_sheet_has_each_classes_boxes(dataset, net):
    sheet = draw_sheet(
        graph_of(TINY_CFG, **net), dataset, None, augment=lambda image, boxes, _: (image * 0, boxes)
    )
    first_row = sheet[24 : 24 + 320 * net.get("height", 64) // 64]
    colours = set(np.unique(first_row.view("V3")).tolist())
    assert sheet.shape[1:] == (4 * 326, 3)
    assert {bytes(colour_of(rank)) for rank in range(len(BOXES))} <= colours
