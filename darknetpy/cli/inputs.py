"""Reading the files that a command names. This needs no torch, so mistakes show at once."""

from argparse import Namespace

from darknetpy import progress
from darknetpy.formats.datafile import DataFile
from darknetpy.graph.graph import Graph, load_graph


def read_data(values: Namespace) -> DataFile:
    data = DataFile(values.data)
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
