"""JPEG files, whole or damaged.

OpenCV lets libjpeg print its complaints, with no file name, and gives a grey picture all the same.
simplejpeg wraps the same decoder, gives the same pixels, and hands the complaint to us.
"""

import re
import struct
from contextlib import suppress
from typing import NamedTuple

import cv2
import numpy as np
import simplejpeg
from numpy.typing import NDArray

from darknetpy.errors import FileError

START, END = b"\xff\xd8", b"\xff\xd9"
JFIF, EXIF, ICC, SCAN = 0xE0, 0xE1, 0xE2, 0xDA
FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
PROGRESSIVE = (0xC2, 0xCA)
ORIENTATION_TAG = 0x112
# The share of a picture that may be missing. A gap within a file also shifts all that follows it,
# so far less is allowed than at the end of a file that is cut off.
MOST_LOST_AT_END, MOST_LOST_WITHIN = 0.02, 0.001
ADVICE = "Copy or download it again."

_MARKER = re.compile(rb"\xff([\xc0-\xcf\xda-\xfe])(..)", re.DOTALL)
_OPENCV_SCALES = {
    1: 0,
    2: cv2.IMREAD_REDUCED_GRAYSCALE_2,
    4: cv2.IMREAD_REDUCED_GRAYSCALE_4,
    8: cv2.IMREAD_REDUCED_GRAYSCALE_8,
}


class Segment(NamedTuple):
    marker: int
    data: bytes


class Jpeg:
    """A file's header, which is read at once, and its pixels."""

    def __init__(self, content: bytes, path: str) -> None:
        self._content = content
        self._path = path
        self._segments: list[Segment] = []
        self._scans_at = len(START)
        # Searching passes over the stray bytes that some writers leave between segments.
        while match := _MARKER.search(content, self._scans_at):
            self._scans_at = match.end() + max(int.from_bytes(match[2]) - 2, 0)
            self._segments.append(Segment(match[1][0], content[match.end() : self._scans_at]))
            if match[1][0] == SCAN:
                break
        frame = next((segment for segment in self._segments if segment.marker in FRAMES), None)
        if frame is None or len(frame.data) < 6 or self._segments[-1].marker != SCAN:
            raise FileError(path, f"this is damaged: the JPEG has no picture in it. {ADVICE}")
        bits, self.height, self.width, self._components = struct.unpack_from(">BHHB", frame.data)
        if bits != 8:
            raise FileError(path, f"a JPEG of {bits} bits cannot be read. Save it as PNG or TIFF.")
        self._is_progressive = frame.marker in PROGRESSIVE

    def orientation(self) -> int:
        """EXIF's number for the turn that stands the picture upright. 1 is none."""
        blocks = (data for marker, data in self._segments if marker == EXIF)
        tiff = next((data[6:] for data in blocks if data.startswith(b"Exif")), b"")
        order = "<" if tiff.startswith(b"II") else ">"
        with suppress(struct.error):  # a broken block turns nothing, as in viewers
            (start,) = struct.unpack_from(f"{order}I", tiff, 4)
            (count,) = struct.unpack_from(f"{order}H", tiff, start)
            for entry in range(count):
                tag, value = struct.unpack_from(f"{order}H6xH", tiff, start + 2 + 12 * entry)
                if tag == ORIENTATION_TAG:
                    return int(value)
        return 1

    def pixels(self, channels: int, factor: int = 1) -> NDArray[np.uint8]:
        """As they are stored, at 1 / `factor` of their size."""
        if self._components != 4:
            with suppress(ValueError):
                return self._decode(self._content, channels, factor, strict=True)
        header = self._tidy_header()
        try:
            simplejpeg.decode_jpeg_header(header + END)
        except (ValueError, KeyError):  # such as a subsampling that it has no name for
            return self._by_opencv(self._content + END, channels, factor)
        content = self._mended(header)
        if self._components == 4:  # the two convert CMYK differently, and Darknet uses OpenCV
            return self._by_opencv(content, channels, factor)
        return self._decode(content, channels, factor, strict=False)

    def _decode(
        self, content: bytes, channels: int, factor: int, strict: bool
    ) -> NDArray[np.uint8]:
        pixels: NDArray[np.uint8] = simplejpeg.decode_jpeg(
            content,
            {1: "GRAY", 3: "RGB", 4: "CMYK"}[channels],
            min_height=-(-self.height // factor) if factor > 1 else 0,
            min_width=-(-self.width // factor) if factor > 1 else 0,
            strict=strict,
        )
        return pixels

    def _by_opencv(self, content: bytes, channels: int, factor: int) -> NDArray[np.uint8]:
        flags = cv2.IMREAD_COLOR if channels == 3 else cv2.IMREAD_GRAYSCALE
        flags |= cv2.IMREAD_IGNORE_ORIENTATION | _OPENCV_SCALES[factor]
        if (pixels := cv2.imdecode(np.frombuffer(content, np.uint8), flags)) is None:
            raise FileError(self._path, f"this is damaged. {ADVICE}")
        return np.ascontiguousarray(np.atleast_3d(pixels)[..., ::-1], np.uint8)

    def _tidy_header(self) -> bytes:
        """Without the slips that libjpeg complains of, though they change no pixel."""
        parts = [START]
        for marker, data in self._segments:
            if marker == JFIF and data.startswith(b"JFIF\0"):
                data = data[:5] + b"\x01" + data[6:]  # its major version
            elif marker == SCAN and not self._is_progressive:
                data = data[:-3] + b"\x00\x3f\x00"  # all 64 coefficients, which phones misstate
            if marker != ICC:
                parts.append(struct.pack(">BBH", 0xFF, marker, len(data) + 2) + data)
        return b"".join(parts)

    def _mended(self, header: bytes) -> bytes:
        """The file with an end marker and no padding. Raises if some of the picture is missing."""
        scans, end, _ = self._content[self._scans_at :].partition(END)
        complaint = self._complaint(header + scans + END)
        if padding := re.search(r"(\d+) extraneous bytes before marker 0xd9", complaint):
            if scans.endswith(bytes(256)):  # such as a download that was never filled in
                scans = scans.rstrip(b"\0") + b"\0"
            else:
                scans = scans[: -int(padding[1])]
            complaint = self._complaint(header + scans + END)
        content = header + scans + END
        if not complaint:
            return content
        # A progressive picture has no grey part to measure: all of it is blurred or wrong.
        is_cut = "premature end" in complaint and not self._is_progressive
        lost = self._grey_share(content) if is_cut or "extraneous" in complaint else None
        if lost is None:
            raise FileError(self._path, f"this is damaged ({complaint}). {ADVICE}")
        if lost > (MOST_LOST_WITHIN if end else MOST_LOST_AT_END):
            problem = f"this is damaged: {lost:.1%} of the picture is missing. {ADVICE}"
            raise FileError(self._path, problem)
        return content

    def _complaint(self, content: bytes) -> str:
        try:
            self._decode(content, 4 if self._components == 4 else 1, 8, strict=True)
        except ValueError as error:
            return str(error)
        return ""

    def _grey_share(self, content: bytes) -> float | None:
        """libjpeg fills each block that it has no data for with exactly 128."""
        if self._components == 4:
            return None
        try:
            is_grey = (self._decode(content, 3, 8, strict=False) == 128).all(axis=2).ravel()
        except ValueError:
            return None
        # A grey picture has single blocks of that value by chance, but not runs of them.
        return float((is_grey[:-2] & is_grey[1:-1] & is_grey[2:]).sum() / is_grey.size)
