"""What Darknet's `partial` does."""

from darknetpy import progress
from darknetpy.api.inputs import read_graph
from darknetpy.errors import FileError, UsageError
from darknetpy.formats.outputs import BACKBONE, prepare_output
from darknetpy.formats.weights import Weights, read_weights, write_weights
from darknetpy.graph.weights import layers_filled


def cut_backbone(cfg: str, weights: str, out: str, layers: int) -> int:
    """Writes the weights of the first layers. Returns their number, which the net may limit."""
    graph, stored = read_graph(cfg, None, training=False), read_weights(weights).values
    output = prepare_output(out, BACKBONE, [cfg, weights])
    count = min(layers, len(graph.layers))
    if (size := graph.stored_floats(count)) == 0:
        raise UsageError(f"the first {count} layers of {graph.path} have no weights. Keep more.")
    if len(stored) < size:
        raise FileError(
            weights,
            f"it ends within the first {count} layers of {graph.path}. "
            "Keep fewer layers, or use the cfg that these weights were trained with.",
        )

    # What comes after the cut need not fit, so that the cfg may be for other classes.
    layers_filled(graph, stored[:size], weights, backbone_allowed=True)
    if len(stored) != graph.stored_floats():
        progress.notice(
            f"{weights} is not the whole of {graph.path}, so it is taken on trust that "
            f"their first {count} layers are the same."
        )
    write_weights(output, Weights(0, stored[:size]))
    return count
