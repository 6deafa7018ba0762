"""Reading the files that a command names. This needs no torch, so mistakes show at once."""

from argparse import Namespace

from darknetpy import progress
from darknetpy.formats.datafile import DataFile
from darknetpy.formats.paths import Base
from darknetpy.graph.graph import Graph, load_graph


def read_data(values: Namespace) -> DataFile:
    data = DataFile(values.data)
    if data.base != Base():
        progress.notice(f"the paths in {data.path} start from {data.base}.")
    for warning in data.warnings:
        progress.warn(warning)
    return data


def read_graph(values: Namespace, training: bool) -> Graph:
    overrides = dict(values.set or ())
    if getattr(values, "letter_box", False):
        overrides["letter_box"] = "1"
    graph = load_graph(values.cfg, overrides)
    for warning in graph.warnings(training):
        progress.warn(warning)
    return graph


def read_both(values: Namespace, training: bool) -> tuple[DataFile, Graph]:
    data, graph = read_data(values), read_graph(values, training)
    if warning := data.classes_warning(graph.last_head.classes):
        progress.warn(warning)
    return data, graph
