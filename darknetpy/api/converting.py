"""darknetpy.convert"""

import os
from dataclasses import dataclass
from pathlib import Path

from darknetpy import progress
from darknetpy.api.inputs import PathLike
from darknetpy.conversion.onnx_file import read_onnx
from darknetpy.formats.atomic import write_atomically
from darknetpy.formats.outputs import prepare_output, same_as
from darknetpy.formats.weights import Weights, weights_parts

SUFFIXES = (".cfg", ".weights", ".names")


@dataclass(frozen=True)
class Conversion:
    """The files that `convert` wrote."""

    cfg: Path
    weights: Path
    names: Path
    licence: str
    difference: float  # the largest from onnxruntime, as a share of a score or of the input's side


def convert(
    model: PathLike,
    out: PathLike | None = None,
    *,
    threads: int | None = None,
    verbose: bool = False,
) -> Conversion:
    """Turns a detector's ONNX file into `out`.cfg, `out`.weights and `out`.names.

    By default they have the model's name, in the current folder. Nothing is written unless the
    result agrees with onnxruntime, and no file with other content is replaced.
    """
    file = read_onnx(os.fspath(model))

    # These load torch, which a wrong file need not wait for.
    import torch

    from darknetpy.api.compute import parse_hardware, using_threads
    from darknetpy.conversion.lines import summary_lines
    from darknetpy.conversion.model import convert_file

    with using_threads(parse_hardware("cpu", threads, "auto", "auto").threads):
        converted = convert_file(file, torch.get_num_threads())
    contents = (
        converted.cfg.encode(),
        b"".join(weights_parts(Weights(0, converted.values))),
        "".join(f"{name}\n" for name in converted.names).encode(errors="replace"),
    )
    stem = _stem(Path(model), out)
    paths = [
        prepare_output(stem + suffix, same_as(content, "what this conversion gives"), [model])
        for suffix, content in zip(SUFFIXES, contents, strict=True)
    ]
    for path, content in zip(paths, contents, strict=True):
        write_atomically(path, content)

    cfg, weights, names = paths
    with progress.quiet(not verbose):
        for note in converted.notes:
            progress.notice(note)
        progress.say("\n".join(summary_lines(converted, file.path, cfg, weights, names)))
    return Conversion(cfg, weights, names, converted.licence, converted.difference)


def _stem(model: Path, out: PathLike | None) -> str:
    name = os.fspath(out or "")
    if not name or name.endswith(("/", os.sep)) or Path(name).name in ("", ".."):
        return os.path.join(name, model.stem)
    stem, suffix = os.path.splitext(name)
    return stem if suffix.lower() in SUFFIXES else name
