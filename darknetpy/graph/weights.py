"""Which floats of a .weights file belong to which layer, and whether they fit the cfg at all."""

from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from darknetpy.errors import FileError
from darknetpy.formats.weights import read_weights
from darknetpy.graph.graph import Graph
from darknetpy.graph.layers import Convolutional

Floats = NDArray[np.float32]
# Published weights have dead filters whose variance has drifted just under 0, as to -7e-44.
VARIANCE_NOISE = 1e-7


def layer_spans(graph: Graph) -> dict[int, slice]:
    """By index, of each layer that owns floats."""
    counts = [layer.stored_floats(graph.input_channels(layer)) for layer in graph.layers]
    pairs = enumerate(zip(counts, accumulate(counts), strict=True))
    return {index: slice(end - count, end) for index, (count, end) in pairs if count}


def read_floats(graph: Graph, path: str) -> Floats:
    """Of a file that holds the whole net."""
    values = read_weights(path).values
    layers_filled(graph, values, path, backbone_allowed=False)
    return values


def layers_filled(graph: Graph, values: Floats, path: str, backbone_allowed: bool) -> int:
    """How many weighted layers these values are for. A file that ends between two is a backbone."""
    spans, cfg, size = layer_spans(graph), graph.path, len(values)
    ends = [span.stop for span in spans.values()]
    if size not in ends:
        cut = [index for index, span in spans.items() if span.stop > size]
        fault = f"it ends inside layer {cut[0]}" if cut else "it has more than the cfg uses"
        grey = " Published weights need channels=3, which takes grey images too."
        raise FileError(
            path,
            f"these weights do not fit {cfg}: {fault} ({size:,} numbers for "
            f"{max(ends, default=0):,}). The file is {'cut off, or ' * bool(cut)}for a cfg with "
            "other layers, masks or classes. Use the cfg that it was trained with."
            + grey
            * (graph.net.channels == 1),
        )
    filled = [graph.layers[index] for index, span in spans.items() if span.stop <= size]
    if len(filled) < len(spans) and not backbone_allowed:
        raise FileError(
            path,
            f"this is only a backbone: it stops after layer {filled[-1].index} of "
            f"{cfg}. Train from it first, and use the weights that training writes.",
        )
    if not np.isfinite(values).all():
        raise FileError(path, "these weights hold NaN or infinity. Use an earlier backup.")
    # Another net's floats can end at one of our boundaries by chance, but would not be variances.
    for layer in filled:
        if not isinstance(layer, Convolutional) or not layer.batch_normalize:
            continue
        variances = values[spans[layer.index]][3 * layer.filters : 4 * layer.filters]
        if variances.min() < -VARIANCE_NOISE:
            raise FileError(
                path,
                f"these weights were made for another cfg than {cfg}: they give layer "
                f"{layer.index} a negative variance. Use the cfg that they were trained with.",
            )
    return len(filled)
