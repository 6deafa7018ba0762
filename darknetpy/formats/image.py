"""Image files, as arrays of height x width x channels bytes: RGB, or one channel of grey."""

import itertools
import math
import struct
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from darknetpy import limits
from darknetpy.errors import FileError
from darknetpy.formats.atomic import write_atomically

Image = NDArray[np.uint8]
Span = tuple[float, float]

SUFFIXES = (
    *(".jpg", ".jpeg", ".jfif", ".mpo", ".png", ".bmp", ".webp", ".tif", ".tiff"),
    *(".avif", ".jp2", ".ppm", ".pgm"),
)
_REDUCTIONS = (
    (8, cv2.IMREAD_REDUCED_GRAYSCALE_8),
    (4, cv2.IMREAD_REDUCED_GRAYSCALE_4),
    (2, cv2.IMREAD_REDUCED_GRAYSCALE_2),
)


class Turn(NamedTuple):
    """What EXIF does to the stored pixels to stand them upright, in this order."""

    transposed: bool
    mirrored: bool
    upside_down: bool

    def pixels(self, stored: np.ndarray) -> np.ndarray:
        stored = stored.T if self.transposed else stored
        return stored[:: -1 if self.upside_down else 1, :: -1 if self.mirrored else 1]

    def spans(self, xs: Span, ys: Span) -> tuple[Span, Span]:
        """A box's sides, from 0 to 1."""
        xs, ys = (ys, xs) if self.transposed else (xs, ys)
        return (
            (1 - xs[1], 1 - xs[0]) if self.mirrored else xs,
            (1 - ys[1], 1 - ys[0]) if self.upside_down else ys,
        )


TURNS = [Turn(*steps) for steps in itertools.product((False, True), repeat=3)]


class Probe(NamedTuple):
    width: int  # upright
    height: int
    turn: Turn


def read_bytes(path: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except (OSError, ValueError) as error:
        raise FileError(
            path, f"cannot read the image ({getattr(error, 'strerror', error)}). Check the name."
        ) from error


def decode_image(content: bytes, path: str, channels: int, enough: int | None = None) -> Image:
    """With `enough`, a JPEG is decoded at the least size whose sides are at least that long."""
    flags = cv2.IMREAD_COLOR if channels == 3 else cv2.IMREAD_GRAYSCALE
    if enough is not None:
        side = min(_jpeg_sides(content))
        flags |= next((flag for factor, flag in _REDUCTIONS if side >= factor * enough), 0)
    pixels = _decode(content, path, flags)
    if channels == 3:
        cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB, dst=pixels)
    return np.asarray(pixels, np.uint8).reshape(*pixels.shape[:2], channels)


def read_image(path: str, channels: int) -> Image:
    return decode_image(read_bytes(path), path, channels)


def probe(path: str) -> Probe:
    """Raises if the image cannot be read, at the least cost."""
    content = read_bytes(path)
    sides = _jpeg_sides(content)
    flags = cv2.IMREAD_REDUCED_GRAYSCALE_8 if min(sides) >= 64 else cv2.IMREAD_GRAYSCALE
    upright = stored = _decode(content, path, flags)
    if any(tag in content for tag in (b"Exif", b"eXIf", b"EXIF")):
        stored = _decode(content, path, flags | cv2.IMREAD_IGNORE_ORIENTATION)
    turn = next((t for t in TURNS if np.array_equal(t.pixels(stored), upright)), TURNS[0])
    height, width = sides if min(sides) else stored.shape
    return Probe(height, width, turn) if turn.transposed else Probe(width, height, turn)


def _decode(content: bytes, path: str, flags: int) -> cv2.typing.MatLike:
    is_huge, pixels = math.prod(_jpeg_sides(content)) > limits.IMAGE_PIXELS, None
    try:
        pixels = None if is_huge else cv2.imdecode(np.frombuffer(content, np.uint8), flags)
    except cv2.error as error:
        is_huge = "CV_IO_MAX_IMAGE" in str(error)
    if is_huge:
        raise FileError(
            path, f"an image may have {limits.IMAGE_PIXELS:,} pixels at most. Cut it up."
        )
    if pixels is None:
        raise FileError(path, "this is damaged or not an image.")
    return pixels


def write_image(path: Path, image: Image) -> None:
    _, encoded = cv2.imencode(path.suffix, np.ascontiguousarray(image[..., ::-1]))
    write_atomically(path, encoded.tobytes())


def _jpeg_sides(content: bytes) -> tuple[int, int]:
    """From the frame header, since OpenCV tells no size without decoding. 0 for other formats."""
    offset = 2
    while content.startswith(b"\xff\xd8") and offset + 9 <= len(content):
        marker, length, _, height, width = struct.unpack_from(">HHBHH", content, offset)
        if marker in (0xFFC0, 0xFFC1, 0xFFC2):
            return height, width
        offset += 2 + length
    return 0, 0
