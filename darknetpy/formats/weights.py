"""The .weights file: a header, then every convolution's floats in layer order."""

import struct
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from darknetpy.errors import FileError
from darknetpy.formats.atomic import write_atomically

VERSION = (0, 2, 5)


@dataclass(frozen=True)
class Weights:
    seen: int  # images trained on
    values: NDArray[np.float32]


def read_weights(path: str) -> Weights:
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise FileError(
            path, f"cannot read the weights ({error.strerror}). Check the name."
        ) from error
    if len(content) <= 20:
        raise FileError(path, "there are no weights in this file. Download or copy it again.")
    major, minor, _ = struct.unpack_from("<3i", content)
    if not (0 <= major < 1000 and 0 <= minor < 1000):
        raise FileError(
            path,
            f"this is not a Darknet .weights file: it starts with {content[:16]!r}. "
            "If it is a download, the link may have given a web page.",
        )
    counter = struct.Struct("<Q" if major * 10 + minor >= 2 else "<I")
    start = 12 + counter.size
    if len(content) % 4:
        raise FileError(path, "the file is cut off in mid-number. Download or copy it again.")
    return Weights(counter.unpack_from(content, 12)[0], np.frombuffer(content, "<f4", offset=start))


def write_weights(path: Path, weights: Weights) -> None:
    header = struct.pack("<3iQ", *VERSION, weights.seen)
    write_atomically(path, header, np.ascontiguousarray(weights.values, "<f4").data)
