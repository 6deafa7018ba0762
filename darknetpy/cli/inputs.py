"""Reading the files that a command names. This needs no torch, so mistakes show at once."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from darknetpy.api import inputs
from darknetpy.dataset.files import project_files
from darknetpy.formats.datafile import DataFile
from darknetpy.formats.outputs import Name, OutputKind, prepare_output
from darknetpy.graph.graph import Graph
from darknetpy.project.layout import data_file_of


def overrides(values: Namespace) -> dict[str, str]:
    """-set, and the flags that stand for keys of [net]."""
    keys = dict(getattr(values, "set", None) or ())
    for switch in "letter_box", "tile", "nms_agnostic":
        if getattr(values, switch, False):
            keys[switch] = "1"
    for flag, key in ("thresh", "detect_thresh"), ("nms_thresh", "nms_thresh"):
        if (value := getattr(values, flag, None)) is not None:
            keys[key] = str(value)
    return keys


def read_data(values: Namespace) -> DataFile:
    return inputs.read_data(values.data)


def read_graph(values: Namespace, training: bool) -> Graph:
    return inputs.read_graph(values.cfg, overrides(values), training)


def input_files(values: Namespace) -> Iterator[str]:
    """Every file that the command line names, and those of its project. No output may be one."""
    for name in (
        *("cfg", "weights", "names", "video", "valid", "split", "compare", "darknet"),
        *("transfer_cfg", "transfer_names"),
    ):
        if path := getattr(values, name, None):
            yield path
    images = getattr(values, "image", None) or ()
    yield from [images] if isinstance(images, str) else images
    if getattr(values, "data", None):
        inputs.recover_project(values.data)
        data = DataFile(data_file_of(values.data))
        yield from project_files(data)
        if valid := getattr(values, "valid", None):
            data.use_valid(valid)
            yield from project_files(data)


def output_file(values: Namespace, name: Name, kind: OutputKind) -> Path:
    return prepare_output(name, kind, input_files(values))
