"""Reading the files that a command names. This needs no torch, so mistakes show at once."""

from argparse import Namespace
from collections.abc import Iterator

from darknetpy.api import inputs
from darknetpy.dataset.files import project_files
from darknetpy.formats.datafile import DataFile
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


def input_files(values: Namespace) -> Iterator[str]:
    """The files that `detect`, `test` or `demo` reads. No output may be one."""
    for name in "cfg", "weights", "names", "video":
        if path := getattr(values, name, None):
            yield path
    yield from getattr(values, "image", ())
    if getattr(values, "data", None):
        inputs.recover_project(values.data)
        yield from project_files(DataFile(data_file_of(values.data)))
