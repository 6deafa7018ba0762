"""The .weights file: a header, then every convolution's floats in layer order."""

import os
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from darknetpy import limits
from darknetpy.errors import FileError
from darknetpy.formats.atomic import write_atomically

VERSION = (0, 2, 5)
TILED_VERSION = (0, 2, 105)  # Darknet reads the third number, and ignores it


@dataclass(frozen=True)
class Weights:
    seen: int  # images trained on
    values: NDArray[np.float32]
    needs_tile: bool = False  # they were trained with -tile, on a cfg that lacks it


def read_weights(path: str) -> Weights:
    try:
        with open(path, "rb") as file:
            seen, is_tiled = _read_header(file, path)
            if os.fstat(file.fileno()).st_size > 4 * limits.PARAMETERS + 20:
                raise FileError(path, "this is larger than any network's weights. Check the name.")
            content = file.read()
    except OSError as error:
        problem = f"cannot read the weights ({error.strerror}). Check the name."
        raise FileError(path, problem) from error
    if len(content) % 4:
        raise FileError(path, "the file is cut off in mid-number. Download or copy it again.")
    return Weights(seen, np.frombuffer(content, "<f4"), is_tiled)


def read_seen(path: Path) -> int:
    """From the header alone, or -1 if there is none."""
    return _header_if_any(path)[0]


def needs_tile(path: Path) -> bool:
    """From the header alone."""
    return _header_if_any(path)[1]


def _header_if_any(path: Path) -> tuple[int, bool]:
    try:
        with path.open("rb") as file:
            return _read_header(file, str(path))
    except (OSError, FileError):
        return -1, False


def _read_header(file: BinaryIO, path: str) -> tuple[int, bool]:
    start = file.read(16)
    if len(start) < 16:
        raise FileError(path, "the file is empty: it has no weights. Download or copy it again.")
    major, minor, revision, seen = struct.unpack("<3iI", start)
    if not all(0 <= part < 1000 for part in (major, minor, revision)) or not any(start[:12]):
        is_page = start.lstrip().startswith(b"<")
        cause = "an HTML web page" if is_page else f"something that starts with {start!r}"
        raise FileError(
            path,
            f"this is not a Darknet .weights file, but {cause}. "
            "If it is a download, check that the link leads to the file itself.",
        )
    # From version 0.2 on, the count has 8 bytes.
    if major * 10 + minor >= 2:
        seen += int.from_bytes(file.read(4), "little") << 32
    return seen, (major, minor, revision) == TILED_VERSION


def write_weights(path: Path, weights: Weights) -> None:
    write_atomically(path, *weights_parts(weights))


def weights_parts(weights: Weights) -> tuple[bytes, memoryview]:
    """The file's header and its floats."""
    version = TILED_VERSION if weights.needs_tile else VERSION
    header = struct.pack("<3iQ", *version, weights.seen)
    return header, np.ascontiguousarray(weights.values, "<f4").data
