"""The one rule for files that a user names as outputs.

An output replaces only an earlier output of its own kind, and never one of the command's inputs.
"""

import codecs
import os
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from darknetpy.errors import FileError
from darknetpy.formats.signature import is_signed

Name = str | os.PathLike[str]

EXPORT_SUFFIXES = (".onnx", ".xml", ".param", ".tflite")  # ONNX, OpenVINO, ncnn and LiteRT
HEAD_BYTES = 4096
# A name that ends so promises a picture, a video or a part of a project.
NOT_JSON = r"\.(jpe?g|png|bmp|webp|tiff?|mp4|m4v|avi|mkv|mov|weights|onnx|cfg|data|names)$"


class OutputKind(NamedTuple):
    what: str  # as in "this file is not ..."
    recognises: Callable[[Path], bool]
    misnamed: str | None = None  # a pattern for the names that it must not be given


def starting(pattern: bytes) -> Callable[[Path], bool]:
    def recognises(path: Path) -> bool:
        with path.open("rb") as file:
            head = file.read(HEAD_BYTES).removeprefix(codecs.BOM_UTF8)
        return re.match(pattern, head, re.DOTALL) is not None

    return recognises


def _json(start: bytes) -> Callable[[Path], bool]:
    """One with nothing in it may be of any kind."""
    return starting(rb"\s*(%s|(\[\s*\]?|\{\s*\})\s*$)" % start)


def _is_our_picture(path: Path) -> bool:
    """Darknet draws predictions.jpg too. A camera's photo of that name has EXIF."""
    is_darknets = path.name.endswith("predictions.jpg") and starting(rb"\xff\xd8(?!.*Exif\0)")(path)
    return is_darknets or is_signed(path)


DETECTIONS = OutputKind("a JSON file of detections", _json(rb'\[\s*\{\s*"frame_id"'), NOT_JSON)
ROWS = OutputKind("a table of detections", starting(rb"(\xef\xbb\xbf)?source,frame,seconds,class,"))
COUNTS = OutputKind(
    "a table of counts",
    starting(rb"(\xef\xbb\xbf)?source,(frame,seconds,name,count|region,name,in)"),
)
SCORES = OutputKind("a JSON file of map's figures", _json(rb'\{\s*"map"'), NOT_JSON)
TIMINGS = OutputKind("a JSON file of bench's results", _json(rb'\{\s*"format": *\d'), NOT_JSON)
COCO_RESULTS = OutputKind("a COCO result file", _json(rb'\[\s*\{\s*"image_id".*?"score"'))
# Darknet's rows have six decimals, as a label's may, but one number more.
VOC_RESULTS = OutputKind("a VOC result file", starting(rb"[^\n]+( -?(\d+\.\d{6}|inf|nan)){5}\r?\n"))
ANCHORS = OutputKind(
    "a list of anchors", starting(rb"(anchors *=|counters_per_class =)?[\d\s.,]*$")
)
PICTURE = OutputKind("a picture that darknetpy drew", _is_our_picture)
REPORT = OutputKind("a report that darknetpy wrote", starting(rb'.*content="darknetpy report"'))
ONNX = OutputKind("an ONNX model", starting(rb"\x08"))
WEIGHTS = OutputKind("a .weights file", starting(rb"(?!\0{12})(.[\0-\3]\0\0){3}"))
BACKBONE = OutputKind(  # which has seen no images
    "a backbone", starting(rb"(?!\0{12})(.[\0-\3]\0\0){3}\0{4}")
)


def same_as(content: bytes, what: str) -> OutputKind:
    """For a file that its user may have changed since, or that cannot be told by its start."""

    def recognises(path: Path) -> bool:
        return path.stat().st_size == len(content) and path.read_bytes() == content

    return OutputKind(what, recognises)


def prepare_output(name: Name, kind: OutputKind, inputs: Iterable[Name | None] = ()) -> Path:
    """Raises if the file must not be written, and makes its folder. Call it before the work.

    `inputs` is gone through only if the file exists.
    """
    path, name = Path(name), os.fspath(name)
    if os.path.isdir(path) or name.endswith(("/", os.sep)):
        raise FileError(name, "this is a folder. Give the name of a file in it.")
    if os.path.isfile(path):  # and not a device or a pipe, such as /dev/stdout
        if is_among(path, inputs):
            raise FileError(name, "this is one of the command's inputs. Write to another name.")
        if not _is_replaceable(path, kind):
            raise FileError(
                name,
                f"the file exists, and is not {kind.what}, so it stays as it is. "
                "Write to another name, or delete it first.",
            )
    if kind.misnamed and re.search(kind.misnamed, name, re.IGNORECASE):
        raise FileError(name, f"this would be {kind.what}. Give it a name that ends in .json.")
    make_folder(path.parent)
    return path


def prepare_outputs(
    names: Sequence[Name], kind: OutputKind, inputs: Iterable[Name | None] = ()
) -> None:
    """As `prepare_output` for each, with one pass over the inputs for all."""
    existing = set(filter(None, map(_identity, names)))
    endangered = [name for name in inputs if _identity(name) in existing] if existing else []
    for name in names:
        prepare_output(name, kind, endangered)


def is_among(path: Name, others: Iterable[Name | None]) -> bool:
    """Whether one of them is this very file, by whatever name or link."""
    identity = _identity(path)
    return identity is not None and identity in map(_identity, others)


def make_folder(path: Name) -> Path:
    try:
        Path(path).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        problem = f"cannot make the folder ({error.strerror}). Choose another."
        raise FileError(os.fspath(path), problem) from error
    return Path(path)


def _identity(name: Name | None) -> tuple[int, int] | None:
    try:
        status = os.stat(name or "")
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino


def _is_replaceable(path: Path, kind: OutputKind) -> bool:
    try:
        return path.stat().st_size == 0 or kind.recognises(path)
    except OSError:
        return False
