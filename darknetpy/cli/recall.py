"""darknetpy detector recall"""

from argparse import Namespace

from darknetpy import progress
from darknetpy.cli.compute import load_predictor
from darknetpy.cli.inputs import read_both
from darknetpy.dataset.index import index_list
from darknetpy.dataset.problems import Problems
from darknetpy.errors import FileError


def run(values: Namespace) -> None:
    (data, graph), problems = read_both(values, training=False), Problems()
    truths = index_list(data, "valid", graph.last_head.classes, problems)
    problems.settle(values.skip_bad)
    if len(truths.boxes) == 0:
        raise FileError(truths.path, "no usable image here has a box. Check the label files.")

    from darknetpy.evaluation.recall import recall_lines

    for line in recall_lines(load_predictor(values, graph), truths):
        progress.say(line)
