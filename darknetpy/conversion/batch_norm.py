"""Putting batch norm back into convolutions that had it folded in, with the same function.

Each filter gets a norm of 1, so that one learning rate suits every layer.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from darknetpy.conversion.layers import DraftLayer
from darknetpy.conversion.pictures import dead_leaves
from darknetpy.graph.graph import Graph
from darknetpy.inference.resize import Floats
from darknetpy.model.network import Network
from darknetpy.model.parameters import scatter
from darknetpy.training.initial.batch_norm import EPSILON, remeasure

PICTURES, PICTURE_SIDE = 4, 256


def normalised_network(
    graph: Graph, convolutions: Sequence[tuple[DraftLayer, bool]], coarsest_stride: int
) -> Network:
    """Its statistics are those of generated pictures, until a run measures its own images'."""
    network = Network(graph, seed=None)
    scatter(network.weighted, _stored_values(convolutions))
    side = -(-PICTURE_SIDE // coarsest_stride) * coarsest_stride
    remeasure(network, dead_leaves(PICTURES, side, side, graph.net.channels))
    return network


def _stored_values(convolutions: Sequence[tuple[DraftLayer, bool]]) -> Floats:
    """The floats of a .weights file, with means of 0 and variances of 1 for now."""
    parts: list[NDArray[np.floating]] = []
    for layer, is_normalised in convolutions:
        weights = layer.weights.reshape(layer.channels, -1).astype(np.float64)
        parts.append(layer.biases)
        if is_normalised:
            norms = np.linalg.norm(weights, axis=1)
            weights /= np.where(norms, norms, 1)[:, None]
            parts += [norms, np.zeros_like(norms), np.full_like(norms, 1 - EPSILON)]
        parts.append(weights.ravel())
    return np.concatenate(parts, dtype=np.float32)
