"""The same picture, twins, and the split that keeps them on one side."""

import shutil

import cv2
import numpy as np
import pytest

from darknetpy.dataset import fingerprints
from darknetpy.dataset.twins import find_same, has_twin
from darknetpy.importers.labelled import Example
from darknetpy.importers.split import split


def scene(seed, size=(160, 120)):
    colours = np.random.default_rng(seed).integers(30, 220, (12, 16, 3), np.uint8)
    return cv2.resize(colours, size, interpolation=cv2.INTER_CUBIC)


def with_object(background, x, y, side=16):
    image = background.copy()
    image[int(y) : int(y) + side, int(x) : int(x) + side] = 255
    return image


def stills(count, side=16):
    """Of a fixed camera, each with two objects."""
    places = np.random.default_rng(0).uniform(0, (140, 100), (count, 2, 2))
    return [with_object(with_object(scene(0), *a, side), *b, side) for a, b in places]


def clip(seed, count):
    return [with_object(scene(seed), 1.4 * i, 50 + 40 * np.sin(i / 20)) for i in range(count)]


@pytest.fixture
def save(tmp_path):
    def save(pattern, images, quality=90):
        paths = [str(tmp_path / pattern.format(i)) for i in range(len(images))]
        options = [cv2.IMWRITE_JPEG_QUALITY, quality] if pattern.endswith("jpg") else []
        for path, image in zip(paths, images, strict=True):
            assert cv2.imwrite(path, np.ascontiguousarray(image), options)
        return paths

    return save


def sides(paths, seed=0, labels=None, parts=None):
    """A letter for each image: t, v, or - if it is left out."""
    examples = [
        Example(path, (160, 120), np.array([[label, 0.5, 0.5, 0.1, 0.1]]), None, part)
        for path, label, part in zip(
            paths, labels or [0] * len(paths), parts or [None] * len(paths), strict=True
        )
    ]
    chosen = {example.image: example.part[0] for example in split(examples, None, seed)[0]}
    return "".join(chosen.get(path, "-") for path in paths)


def test_a_picture_saved_again_is_the_same_and_one_with_a_small_object_moved_is_not(save):
    photos = stills(30, side=4)
    known = save("IMG_{:04}.png", photos[:20])
    assert find_same(save("again{}.jpg", photos, 70), known) == [*range(20), *[None] * 10]
    assert find_same(save("flipped{}.png", [photos[0][:, ::-1]]), known) == [None]
    small = save("small{}.png", [cv2.resize(scene(5), (80, 60), interpolation=cv2.INTER_AREA)])
    both = [*save("large{}.jpg", [scene(4), scene(5)]), *small, "absent.jpg"]
    assert find_same(both, both) == [0, 1, 1, 3]
    assert find_same([], known) == [] and find_same(small, []) == [None]


def test_faint_images_of_16_bits_are_told_apart(save):
    faint = [30000 + image[..., 0].astype(np.uint16) for image in stills(4)]
    assert find_same(save("a{}.tif", faint), save("b{}.png", faint[:2])) == [0, 1, None, None]


def test_the_search_is_linear_and_still_finds_copies(save, monkeypatch):
    monkeypatch.setattr(fingerprints, "LEAF", 64)
    compared = []
    distances = fingerprints.squared_distances
    monkeypatch.setattr(
        fingerprints,
        "squared_distances",
        lambda a, b: compared.append(len(a) * len(b)) or distances(a, b),
    )
    photos = stills(600)
    known = save("IMG_{:04}.jpg", photos)
    assert find_same(save("again{}.jpg", photos[:40], 75), known) == list(range(40))
    assert sum(compared) <= 640 * 64 * fingerprints.TREES


def shifted_hue(image):
    colours = cv2.cvtColor(image, cv2.COLOR_BGR2HSV)
    colours[..., 0] = (colours[..., 0].astype(int) + 40) % 180
    return cv2.cvtColor(colours, cv2.COLOR_HSV2BGR)


def test_augmented_copies_are_twins_whatever_their_names(save):
    tilt = cv2.getRotationMatrix2D((80, 60), 4, 1)
    changes = [
        np.fliplr,
        np.flipud,
        np.rot90,
        shifted_hue,
        lambda image: (255 * (image / 255) ** 0.6).astype(np.uint8),
        lambda image: cv2.resize(image, (96, 96)),
        lambda image: image[4:, 5:],
        lambda image: cv2.warpAffine(image, tilt, (160, 120), borderMode=cv2.BORDER_REFLECT),
    ]
    known = save("{}.jpg", [scene(seed) for seed in range(20)])
    new = [*(change(scene(seed)) for seed, change in enumerate(changes)), scene(20), scene(21)]
    assert has_twin(save("other{}.jpg", new), known) == [True] * 8 + [False] * 2


@pytest.mark.parametrize(
    "names",
    [("p{}_jpg.rf.0a1b.jpg", "p{}_jpg.rf.77fe.jpg"), ("p{}.jpg", "p{}_aug_1.jpg")],
)
def test_copies_that_only_their_names_show_stay_on_one_side(save, names):
    first = save(names[0], [scene(seed) for seed in range(10)])
    second = save(names[1], [scene(seed) for seed in range(10, 20)])
    for seed in range(3):
        drawn = sides(first + second, seed)
        assert drawn[:10] == drawn[10:] and drawn.count("v") == 4


def test_identical_and_re_encoded_files_stay_on_one_side(save):
    photos = stills(15)
    first = save("a{}.png", photos)
    copies = [shutil.copy(path, path.replace(".png", " (2).png")) for path in first]
    drawn = sides(first + copies + save("b{}.jpg", photos, 60))
    assert drawn[:15] == drawn[15:30] == drawn[30:] and drawn.count("v") == 9


@pytest.mark.parametrize("pattern", ["clip{clip}_frame_{{:06}}.png", "{clip}{{}}.jpg"])
def test_a_clip_stays_on_one_side(save, pattern):
    paths = [x for n in range(1, 6) for x in save(pattern.format(clip=n), clip(n, 8))]
    for seed in range(3):
        drawn = sides(paths, seed)
        assert sorted(drawn[i : i + 8] for i in range(0, 40, 8)) == ["t" * 8] * 4 + ["v" * 8]


@pytest.mark.parametrize("is_panning", [False, True])
def test_a_single_clip_is_cut_into_stretches_with_a_gap(save, is_panning):
    wide = np.hstack([scene(seed) for seed in range(4)])
    frames = [wide[:, 4 * i : 4 * i + 160] for i in range(100)] if is_panning else clip(0, 100)
    paths = save("{:04}.jpg", frames)
    drawn = sides(paths)
    assert "v" * 20 in drawn and drawn.count("v") == 20 and drawn.count("t") >= 70
    assert not {"tv", "vt", "t-v", "v-t"} & {drawn[i : i + n] for i in range(100) for n in (2, 3)}
    valid, train = ([x for x, side in zip(paths, drawn, strict=True) if side == s] for s in "vt")
    assert not any(has_twin(valid, train))
    assert all(has_twin(paths[::2], paths[1::2]))


def test_classes_that_have_one_clip_each_are_on_both_sides(save):
    paths = [x for n in range(3) for x in save(f"object{n}_{{:03}}.jpg", clip(n, 40))]
    drawn = sides(paths, labels=[n for n in range(3) for _ in range(40)])
    assert all(set(drawn[i : i + 40]) == set("tv-") for i in (0, 40, 80))


@pytest.mark.parametrize(("count", "side"), [(10, 16), (60, 16), (60, 4)])
def test_a_fixed_cameras_photos_are_not_lumped_together(save, count, side):
    paths = save("IMG_{:04}.jpg", stills(count, side))
    drawn = sides(paths)
    assert drawn.count("v") == count // 5 and "-" not in drawn
    assert sum(has_twin(paths[::2], paths[1::2])) <= count // 20


def test_a_sources_own_split_is_kept_and_its_leak_is_told(save, capsys):
    paths = save("{}.jpg", [scene(0), scene(1), scene(2), scene(3), np.fliplr(scene(1))])
    assert sides(paths, parts=["train"] * 3 + ["valid"] * 2) == "tttvv"
    assert "1 of 2" in capsys.readouterr().out


def test_real_photos_of_one_microscope_are_not_twins(shared):
    paths = sorted(map(str, (shared / "bccd" / "JPEGImages").glob("*.jpg")))
    assert sum(has_twin(paths[::2], paths[1::2])) <= 1  # one field was photographed twice
