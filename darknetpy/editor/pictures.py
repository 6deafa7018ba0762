"""Images as a browser can show them: upright, and at 8 bits, as the model sees them."""

import cv2
import numpy as np

from darknetpy.dataset.fingerprints import read_pixels
from darknetpy.formats import jpeg
from darknetpy.formats.image import encode_image, read_bytes

LOSSLESS_PIXELS = 4_000_000  # a larger PNG takes too long to make
CROP_SIDE = 320


def whole_picture(path: str) -> tuple[bytes, str]:
    """Its bytes and their media type."""
    content = read_bytes(path)
    if content.startswith(jpeg.START):
        return content, "image/jpeg"
    image = read_pixels(path, content)
    if image.shape[0] * image.shape[1] <= LOSSLESS_PIXELS:
        return encode_image(image, ".png"), "image/png"
    return encode_image(image, ".jpg"), "image/jpeg"


def cropped_picture(path: str, x: float, y: float, w: float, h: float) -> bytes:
    """A JPEG of the box with this centre and size, from 0 to 1. What lies outside is grey."""
    image = read_pixels(path, None, int(CROP_SIDE / max(w, h)))
    height, width = image.shape[:2]
    longest = max(w * width, h * height)
    if longest > 2 * CROP_SIDE:  # a warp alone would alias
        size = [max(round(side * CROP_SIDE / longest), 1) for side in (width, height)]
        image = np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_AREA), np.uint8)
        height, width = image.shape[:2]
    step_x = w * width / CROP_SIDE
    step_y = h * height / CROP_SIDE
    left = (x - w / 2) * width + step_x / 2 - 0.5
    top = (y - h / 2) * height + step_y / 2 - 0.5
    crop = cv2.warpAffine(
        image,
        np.array([[step_x, 0, left], [0, step_y, top]]),
        (CROP_SIDE, CROP_SIDE),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderValue=(40, 40, 40),
    )
    return encode_image(np.atleast_3d(crop), ".jpg")
