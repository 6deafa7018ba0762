"""What `convert` says of the files that it has written."""

from collections.abc import Iterator
from pathlib import Path

from darknetpy.conversion.model import Converted
from darknetpy.system.shell import join


def summary_lines(
    converted: Converted, source: str, cfg: Path, weights: Path, names: Path
) -> Iterator[str]:
    layers = len(converted.graph.layers)
    yield f"Wrote {cfg}, {weights} and {names}: {layers} layers, with the head of {converted.head}."
    yield f"Its boxes and scores are within {converted.difference:.0e} of onnxruntime's."
    yield f"Its licence is {converted.licence}, which follows it into models trained from it."
    words = cfg, weights, "photo.jpg", "-names", names
    yield f"Try it:    darknetpy detect {join(map(str, words))}"
    yield f"Train it:  darknetpy fit my-dataset {join(['-model', source])}"
