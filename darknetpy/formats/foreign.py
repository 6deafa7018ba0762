"""What other trainers' model files say of themselves."""

import ast
from collections.abc import Mapping
from pathlib import Path

from darknetpy.errors import FileError

PICKLED_SUFFIXES = (".pt", ".pth")
LONGEST_VALUE = 1 << 20  # characters, of one key of the metadata


def refuse_checkpoint(path: Path, quoted: str) -> None:
    """Loading a PyTorch checkpoint can run any code. `quoted` is its path, for a shell."""
    if path.suffix.lower() not in PICKLED_SUFFIXES:
        return
    is_yolox = path.suffix.lower() == ".pth"
    command = (
        f"python tools/export_onnx.py -f YOUR_EXPERIMENT.py -c {quoted}"
        if is_yolox
        else f"yolo export model={quoted} format=onnx"
    )
    raise FileError(
        str(path),
        "this is a PyTorch checkpoint, which is never opened, since that could run any code. "
        f"Export it to ONNX with its own trainer, and give that file. "
        f"For {'YOLOX' if is_yolox else 'Ultralytics'}, run: {command}",
    )


def stored_names(metadata: Mapping[str, str]) -> list[str] | None:
    """The classes' names in an ONNX file's metadata, each on one line."""
    names = _literal(metadata.get("names", ""))
    if isinstance(names, dict):
        names = [names.get(number, names.get(str(number), "")) for number in range(len(names))]
    if not isinstance(names, list):
        return None
    return [" ".join(str(name).split()) or str(number) for number, name in enumerate(names)]


def stored_size(metadata: Mapping[str, str]) -> tuple[int, int] | None:
    """The width and height that it was exported for."""
    match _literal(metadata.get("imgsz", "")):
        case [int(height), int(width)] if min(height, width) > 0:
            return width, height
    return None


def stored_licence(metadata: Mapping[str, str]) -> str | None:
    """Such as AGPL-3.0, from "AGPL-3.0 License (https://...)"."""
    words = metadata.get("license", "").split()
    return " ".join(x for x in words if x.lower() != "license" and "://" not in x) or None


def _literal(text: str) -> object:
    try:
        return ast.literal_eval(text[:LONGEST_VALUE])
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        return None
