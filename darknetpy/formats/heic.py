"""HEIC, in which iPhones and other phones save photos. OpenCV has no decoder for it."""

import re
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from darknetpy.errors import FileError

HEAD_BYTES = 64


def is_heic(content: bytes) -> bool:
    """By its start, since apps rename such photos to .jpg. AVIF shares the container."""
    head = content[:HEAD_BYTES]
    return bool(re.match(rb"(?s)....ftyp(he[iv][cxms]|m[is]f1)", head)) and b"avif" not in head


def decode_heic(
    content: bytes, path: str, check_size: Callable[[int, int, str], None]
) -> NDArray[np.uint8]:
    """The main image, upright, in grey or BGR."""
    try:
        import pillow_heif
    except ModuleNotFoundError as error:  # as on a device
        raise FileError(path, "this is a HEIC photo. Run `pip install pillow-heif`.") from error

    try:
        photo = pillow_heif.open_heif(content, convert_hdr_to_8bit=True, bgr_mode=True)
        check_size(photo.size[0], photo.size[1], path)
        pixels = np.atleast_3d(np.asarray(photo))
    except (ValueError, EOFError, SyntaxError, RuntimeError, OSError) as error:
        raise FileError(path, "this HEIC photo is damaged. Copy or download it again.") from error
    return pixels[..., : 3 if pixels.shape[2] >= 3 else 1].copy()
