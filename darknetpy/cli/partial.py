"""darknetpy partial"""

from argparse import Namespace

from darknetpy import progress
from darknetpy.cli.inputs import output_file, read_graph
from darknetpy.errors import FileError, UsageError
from darknetpy.formats.outputs import BACKBONE
from darknetpy.formats.weights import Weights, read_weights, write_weights
from darknetpy.graph.weights import layers_filled


def run(values: Namespace) -> None:
    if not values.layers.isdecimal():
        raise UsageError(f"LAYERS is how many layers to keep, such as 29, not {values.layers!r}.")
    graph, stored = read_graph(values, training=False), read_weights(values.weights).values
    output = output_file(values, values.output, BACKBONE)
    count = min(int(values.layers), len(graph.layers))
    if (size := graph.stored_floats(count)) == 0:
        raise UsageError(f"the first {count} layers of {graph.path} have no weights. Keep more.")
    if len(stored) < size:
        raise FileError(
            values.weights,
            f"it ends within the first {count} layers of {graph.path}. "
            "Keep fewer layers, or use the cfg that these weights were trained with.",
        )

    # What comes after the cut need not fit, so that the cfg may be for other classes.
    layers_filled(graph, stored[:size], values.weights, backbone_allowed=True)
    if len(stored) != graph.stored_floats():
        progress.notice(
            f"{values.weights} is not the whole of {graph.path}, so it is taken on trust that "
            f"their first {count} layers are the same."
        )
    write_weights(output, Weights(0, stored[:size]))
    progress.say(f"Wrote layers 0 to {count - 1} to {values.output}.")
