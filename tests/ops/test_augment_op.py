"""The augment op: each kernel against the reference, and the reference against OpenCV."""

import colorsys

import cv2
import numpy as np
import pytest
import torch
from support import make_backend

from darknetpy.ops.augment import augment
from darknetpy.ops.patches import PIXEL, as_words, copies
from darknetpy.selfcheck.patches import random_patches

REFERENCE = make_backend("torch")


def drawn(backend, pools, patches, starts, shape):
    out = torch.full(shape, 77, dtype=torch.uint8, device=backend.device)
    arrays = [*(pool.ravel() for pool in pools), as_words(patches), np.int32(starts)]
    *pools, words, starts = (torch.tensor(array, device=backend.device) for array in arrays)
    augment(backend, pools, words, starts, out)
    return out.cpu().numpy().astype(int)


def noise(*shape):
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


def stretched(image, width, height):
    patch = copies([(0, 0)], [(width, height)])
    size = np.array(image.shape[1::-1])
    scales = size / (width, height)
    patch["size"] = size
    patch["high"] = size - 1
    patch["step"] = np.rint(scales * PIXEL)
    patch["origin"] = np.rint((scales - 1) / 2 * PIXEL)
    return patch


@pytest.mark.parametrize("shape", [(5, 19, 70, 3), (5, 37, 33, 1), (9, 2, 3, 3)])
def test_kernels_resample_exactly_and_recolour_within_a_level(backend, shape):
    pools, patches, starts = random_patches(shape, seed=shape[2])
    ours, expected = (drawn(x, pools, patches, starts, shape) for x in (backend, REFERENCE))
    assert np.abs(ours - expected).max() <= 1 and (ours != expected).mean() < 0.002
    patches["hue"] = 0
    patches["saturation"] = patches["exposure"] = 1
    ours, expected = (drawn(x, pools, patches, starts, shape) for x in (backend, REFERENCE))
    assert np.array_equal(ours, expected) and (expected == 77).mean() < 0.8


@pytest.mark.parametrize("size", [(50, 40), (13, 90), (200, 7), (1, 1)])
def test_scaling_is_opencvs_bilinear(size):
    image = noise(40, 50, 3)
    (ours,) = drawn(REFERENCE, [image], stretched(image, *size), [0, 1], (1, *size[::-1], 3))
    exact = cv2.resize(np.float32(image), size)
    # On each axis, a weight is rounded to 1 / 128 and the result to a byte.
    assert np.abs(ours - exact).max() <= 3 and abs((ours - exact).mean()) < 0.3


def test_a_copy_leaves_pixels_untouched(any_backend):
    image = noise(9, 41, 3)
    (ours,) = drawn(any_backend, [image], copies([(2, 1)], [(43, 10)]), [0, 1], (1, 11, 44, 3))
    assert np.array_equal(ours[1:10, 2:43], image)
    ours[1:10, 2:43] = 77
    assert (ours == 77).all()


@pytest.mark.parametrize("colour", [(0.1, 1.5, 0.7), (-0.45, 0.6, 1.5), (7.5, 100, 1), (1, 1, 1)])
def test_colours_move_in_hsv_and_hue_wraps(any_backend, colour):
    image = noise(1, 300, 3)
    image[0, :6] = [(0, 0, 0), (255, 255, 255), (1, 0, 0), (9, 9, 0), (0, 9, 9), (255, 254, 255)]
    patch = stretched(image, 300, 1)
    patch["hue"], patch["saturation"], patch["exposure"] = colour
    expected = [
        colorsys.hsv_to_rgb((h + colour[0]) % 1, min(s * colour[1], 1), min(v * colour[2], 255))
        for h, s, v in (colorsys.rgb_to_hsv(*pixel) for pixel in image[0].tolist())
    ]
    ours = drawn(any_backend, [image], patch, [0, 1], (1, 1, 300, 3))
    assert np.abs(ours - expected).max() < 0.51


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("offset", 1),
        ("offset", -1),
        ("pool", 1),
        ("pool", 9),
        ("stop", 9),
        ("start", -1),
        ("size", 0),
    ],
)
def test_a_patch_cannot_leave_its_pool_or_the_output(backend, field, value):
    patch = copies([(0, 0)], [(8, 8)])
    patch[field] = value
    arguments = backend, [noise(8, 8, 3)], patch, [0, 1], (1, 8, 8, 3)
    if backend.kernels.on_gpu:
        assert (drawn(*arguments) == 77).all()
    else:
        with pytest.raises(ValueError, match="a patch leaves"):
            drawn(*arguments)
