"""Image files, as arrays of height x width x channels bytes: RGB, or one channel of grey."""

import io
import itertools
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from darknetpy import limits
from darknetpy.errors import FileError
from darknetpy.formats import depth, heic, jpeg, png
from darknetpy.formats.atomic import write_atomically
from darknetpy.formats.depth import Levels, PixelRange
from darknetpy.formats.paths import broken_link
from darknetpy.formats.signature import signed

Image = NDArray[np.uint8]
Span = tuple[float, float]

JPEG_SIDE = 65500  # the most pixels that a side may have
SUFFIXES = (
    *(".jpg", ".jpeg", ".jfif", ".mpo", ".png", ".bmp", ".webp", ".tif", ".tiff"),
    *(".avif", ".jp2", ".ppm", ".pgm", ".pnm", ".pbm", ".jpe", ".heic", ".heif", ".hif"),
)
VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".wmv", ".flv"),
    *(".mpg", ".mpeg", ".ts", ".mts", ".3gp", ".h264"),
)
IS_VIDEO = "this is a video, not an image. Run it with `darknetpy detect MODEL VIDEO`."

_decoders: list[int] = []  # OpenCV's log level from before, once for each thread that decodes
_decoders_lock = threading.Lock()


class Turn(NamedTuple):
    """What EXIF does to the stored pixels to stand them upright, in this order."""

    transposed: bool
    mirrored: bool
    upside_down: bool

    def pixels(self, stored: np.ndarray) -> np.ndarray:
        stored = stored.swapaxes(0, 1) if self.transposed else stored
        return stored[:: -1 if self.upside_down else 1, :: -1 if self.mirrored else 1]

    def spans(self, xs: Span, ys: Span) -> tuple[Span, Span]:
        """A box's sides, from 0 to 1."""
        xs, ys = (ys, xs) if self.transposed else (xs, ys)
        return (
            (1 - xs[1], 1 - xs[0]) if self.mirrored else xs,
            (1 - ys[1], 1 - ys[0]) if self.upside_down else ys,
        )


TURNS = [Turn(*steps) for steps in itertools.product((False, True), repeat=3)]
_EXIF_TURNS = {
    2: Turn(False, True, False),
    3: Turn(False, True, True),
    4: Turn(False, False, True),
    5: Turn(True, False, False),
    6: Turn(True, True, False),
    7: Turn(True, True, True),
    8: Turn(True, False, True),
}


class Probe(NamedTuple):
    width: int  # upright
    height: int
    turn: Turn
    levels: Levels | None = None  # if it has more than 8 bits


class ImageReader:
    """Reads images as one network sees them. It warns of the first that loses its depth."""

    def __init__(
        self, channels: int, pixel_range: PixelRange | None, warn: Callable[[str], None]
    ) -> None:
        self.channels = channels
        self.pixel_range = pixel_range
        self.is_strict = False  # whether to refuse an image that needs a range and has none
        self._warners = [warn]  # of several threads, the one that pops it warns

    def read(self, path: str) -> Image:
        content = read_bytes(path)
        if _is_jpeg(content) or not self._is_watching:
            return decode_image(content, path, self.channels, None, self.pixel_range)
        values = _decode_values(content, path, self.channels)
        image = _in_bytes(values, content, path, self.channels, self.pixel_range)
        self._watch(values, path)
        return image

    def to_bytes(self, values: NDArray[Any]) -> Image:
        """For an array of more than 8 bits. Its channels stay as they are."""
        assert self.pixel_range is not None
        self._watch(values, "the array")
        return depth.to_bytes(values, self.pixel_range)

    @property
    def _is_watching(self) -> bool:
        return bool(self._warners) or (self.is_strict and self.pixel_range is None)

    def _watch(self, values: NDArray[Any], name: str) -> None:
        if values.dtype == np.uint8 or not self._is_watching:
            return
        levels = depth.levels_of(values)
        if self.is_strict and self.pixel_range is None:
            depth.require_range(levels, name)
        if loss := depth.loss_of_depth(levels, self.pixel_range):
            with suppress(IndexError):
                warn = self._warners.pop()
                warn(f"{name} loses depth: it has {loss}. {depth.cure(levels.low, levels.high)}")


def read_bytes(path: str) -> bytes:
    if path.lower().endswith(VIDEO_SUFFIXES) or path.lower().startswith(("rtsp://", "rtmp://")):
        raise FileError(path, IS_VIDEO)
    try:
        return Path(path).read_bytes()
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        problem = broken_link(path) or f"cannot read the image ({reason}). Check the name."
        raise FileError(path, problem) from error


def decode_image(
    content: bytes,
    path: str,
    channels: int,
    enough: int | None = None,
    pixel_range: PixelRange | None = None,
) -> Image:
    """With `enough`, a JPEG is decoded at the least size whose sides are at least that long."""
    if _is_jpeg(content):
        return _decode_jpeg(content, path, channels, enough)
    if pixel_range is None and (plain := _decode(content, path, _mode(channels))) is not None:
        return _with_channels(plain, channels)
    return _in_bytes(_decode_values(content, path, channels), content, path, channels, pixel_range)


def read_image(path: str, channels: int, pixel_range: PixelRange | None = None) -> Image:
    return decode_image(read_bytes(path), path, channels, None, pixel_range)


def probe(path: str) -> Probe:
    """Raises if the image cannot be read, at the least cost."""
    content = read_bytes(path)
    if _is_jpeg(content):
        file = _open_jpeg(content, path)
        file.pixels(channels=1, factor=8)
        turn = _EXIF_TURNS.get(file.orientation(), TURNS[0])
        sides = (file.height, file.width) if turn.transposed else (file.width, file.height)
        return Probe(*sides, turn)
    upright = _decode_values(content, path, None)
    turn = TURNS[0]
    if not heic.is_heic(content) and any(tag in content for tag in (b"Exif", b"eXIf", b"EXIF")):
        stored = _decode_values(content, path, None, cv2.IMREAD_IGNORE_ORIENTATION)
        turn = next((t for t in TURNS if np.array_equal(t.pixels(stored), upright)), turn)
    levels = None if upright.dtype == np.uint8 else depth.levels_of(upright)
    return Probe(upright.shape[1], upright.shape[0], turn, levels)


def is_heic(path: str) -> bool:
    with open(path, "rb") as file:
        return heic.is_heic(file.read(heic.HEAD_BYTES))


def encode_image(image: Image, suffix: str) -> bytes:
    """An image that is too long for a JPEG is shrunk until it fits."""
    height, width = image.shape[:2]
    if suffix.lower() in (".jpg", ".jpeg") and max(height, width) > JPEG_SIDE:
        size = [max(side * JPEG_SIDE // max(height, width), 1) for side in (width, height)]
        image = np.atleast_3d(cv2.resize(image, size, interpolation=cv2.INTER_AREA))
    return cv2.imencode(suffix, np.ascontiguousarray(image[..., ::-1]))[1].tobytes()


def write_image(path: Path, image: Image) -> None:
    """For a picture that a later output may replace. A dataset's photo is not one."""
    write_atomically(path, signed(encode_image(image, path.suffix)))


def _is_jpeg(content: bytes) -> bool:
    return content.startswith(jpeg.START)


def _open_jpeg(content: bytes, path: str) -> jpeg.Jpeg:
    file = jpeg.Jpeg(content, path)
    _check_size(file.width, file.height, path)
    return file


def _decode_jpeg(content: bytes, path: str, channels: int, enough: int | None) -> Image:
    file = _open_jpeg(content, path)
    side = min(file.width, file.height)
    factor = next((n for n in (8, 4, 2) if enough is not None and side >= n * enough), 1)
    pixels: NDArray[Any] = file.pixels(channels, factor)
    # OpenCV turns an image several times faster than numpy copies a turned view.
    turn = _EXIF_TURNS.get(file.orientation(), TURNS[0])
    if turn.transposed:
        pixels = cv2.transpose(pixels)
    if turn.mirrored:
        pixels = cv2.flip(pixels, 1)
    if turn.upside_down:
        pixels = cv2.flip(pixels, 0)
    return pixels.reshape(*pixels.shape[:2], channels)


def _mode(channels: int | None) -> int:
    """None is the file's own."""
    return {1: cv2.IMREAD_GRAYSCALE, 3: cv2.IMREAD_COLOR, None: cv2.IMREAD_ANYCOLOR}[channels]


def _decode_values(content: bytes, path: str, channels: int | None, flags: int = 0) -> NDArray[Any]:
    """At the file's own depth, in grey or BGR."""
    is_photo = content[4:8] == b"ftyp"  # AVIF's 10 or 12 bits run from black to white
    flags |= _mode(channels) | (0 if is_photo else cv2.IMREAD_ANYDEPTH)
    values = _decode(content, path, flags)
    # OpenCV converts no channels in a TIFF of 32 or 64 bits, and signed ones wrongly.
    if values is None or (values.dtype == np.int16 and channels == 1):
        values = _decode(content, path, cv2.IMREAD_UNCHANGED)
    if values is None:
        raise FileError(path, _why_unread(content))
    values = np.atleast_3d(values)
    return values[..., : 3 if values.shape[2] >= 3 else 1]


def _why_unread(content: bytes) -> str:
    if re.match(rb"....ftyp(?!avi)|RIFF....AVI |\x1a\x45\xdf\xa3", content, re.DOTALL):
        return IS_VIDEO
    return "this is damaged or not an image."


def _in_bytes(
    values: NDArray[Any], content: bytes, path: str, channels: int, pixel_range: PixelRange | None
) -> Image:
    if values.dtype != np.uint8:
        # With no range, OpenCV reduces what it can, as it does for Darknet.
        plain = None if pixel_range else _decode(content, path, _mode(channels))
        if plain is not None:
            return _with_channels(plain, channels)
        ends = pixel_range or depth.usual_range_of(values, path)
        values = depth.to_bytes(values, ends)
    return _with_channels(values, channels)


def _with_channels(pixels: NDArray[Any], channels: int) -> Image:
    """From grey or BGR."""
    pixels = np.ascontiguousarray(np.atleast_3d(pixels))
    if pixels.shape[2] == 3 and channels == 3:
        cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB, dst=pixels)
    elif pixels.shape[2] != channels:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB if channels == 3 else cv2.COLOR_BGR2GRAY)
    return np.asarray(pixels, np.uint8).reshape(*pixels.shape[:2], channels)


def _decode(content: bytes, path: str, flags: int) -> NDArray[Any] | None:
    """Any format but JPEG. OpenCV's own limit is fixed as it loads, so the header is read here."""
    if heic.is_heic(content):
        return heic.decode_heic(content, path, _check_size)
    import imagesize  # here, since it loads urllib and ssl, which a JPEG does without

    width, height = imagesize.get(io.BytesIO(content), exif_rotation=False)
    _check_size(width, height, path)
    if content.startswith(png.START):
        content = png.tidy_png(content, path)
    try:
        with opencv_silent():
            pixels = cv2.imdecode(np.frombuffer(content, np.uint8), flags)
    except cv2.error as error:
        if "CV_IO_MAX_IMAGE" in str(error):
            raise _too_large(path) from error
        return None
    if pixels is not None:  # for the formats whose header is not known above
        _check_size(pixels.shape[1], pixels.shape[0], path)
    return pixels


def _check_size(width: int, height: int, path: str) -> None:
    if width * height > limits.IMAGE_PIXELS or max(width, height) > limits.IMAGE_SIDE:
        raise _too_large(path)


def _too_large(path: str) -> FileError:
    return FileError(
        path,
        f"an image may have {limits.IMAGE_PIXELS:,} pixels at most, and {limits.IMAGE_SIDE:,} "
        "along a side. Cut it up.",
    )


@contextmanager
def opencv_silent() -> Iterator[None]:
    """It logs each tag of a TIFF that it does not know, at every reading and with no file name."""
    logging = cv2.utils.logging if hasattr(cv2.utils, "logging") else cv2
    with _decoders_lock:
        _decoders.append(logging.setLogLevel(0))
    try:
        yield
    finally:
        with _decoders_lock:
            logging.setLogLevel(_decoders.pop())
