import numpy as np
import pytest
import torch
import torch.nn.functional as F

from darknetpy.inference.resize import fit_image, unfit_boxes

IMAGE = np.random.default_rng(0).integers(0, 256, (49, 97, 3), np.uint8)


@pytest.mark.parametrize("size", [(33, 17), (97, 49), (129, 65)])
def test_resizing_is_corner_aligned(size):
    pixels = torch.from_numpy(IMAGE / 255).permute(2, 0, 1)[None]
    expected = F.interpolate(pixels, size[::-1], mode="bilinear", align_corners=True)
    assert fit_image(IMAGE, size, False) == pytest.approx(
        expected[0].permute(1, 2, 0).numpy(), abs=1e-5
    )


def test_the_last_row_darkens_where_darknets_does():
    heights = np.arange(400, 520)
    short = np.float32(319) * ((heights - 1).astype(np.float32) / np.float32(319)) < heights - 1
    whites = (np.full((height, 4, 1), 255, np.uint8) for height in heights)
    dark = [fit_image(white, (4, 320), False)[-1].max() < 0.01 for white in whites]
    assert dark == short.tolist() and any(dark)


def test_a_letter_box_is_grey_and_can_be_undone():
    fitted = fit_image(IMAGE, (64, 64), True)
    assert (fitted[:16] == 0.5).all() and (fitted[48:] == 0.5).all() and fitted[16].std() > 0.1
    boxes = unfit_boxes(np.float32([[0.5, 0.375, 1, 0.25]]), (97, 49), (64, 64), True)
    assert boxes.tolist() == [[0.5, 0.25, 1, 0.5]]


def test_a_view_of_bgr_is_resized_as_its_copy_is():
    view = IMAGE[..., ::-1]
    assert np.array_equal(fit_image(view, (33, 17), False), fit_image(view.copy(), (33, 17), False))
