"""Reading the files that a command names. This needs no torch, so mistakes show at once."""

from argparse import Namespace

from darknetpy.api import inputs
from darknetpy.formats.datafile import DataFile
from darknetpy.graph.graph import Graph


def overrides(values: Namespace) -> dict[str, str]:
    switches = {key: "1" for key in ("letter_box", "tile") if getattr(values, key, False)}
    return dict(getattr(values, "set", None) or ()) | switches


def read_data(values: Namespace) -> DataFile:
    return inputs.read_data(values.data)


def read_graph(values: Namespace, training: bool) -> Graph:
    return inputs.read_graph(values.cfg, overrides(values), training)


def read_both(values: Namespace, training: bool) -> tuple[DataFile, Graph]:
    return inputs.read_both(values.data, values.cfg, overrides(values), training)
