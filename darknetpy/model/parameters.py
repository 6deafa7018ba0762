"""A network's parameters to and from the floats of a .weights file."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from darknetpy import native
from darknetpy.formats.weights import Weights, read_weights
from darknetpy.graph.graph import Graph
from darknetpy.graph.weights import layers_filled
from darknetpy.model.layers import Counterpart, Weighted
from darknetpy.model.network import Network
from darknetpy.system import usage

Floats = NDArray[np.float32]


def _stored(layers: Sequence[Weighted], counterpart: Counterpart = Tensor.detach) -> list[Tensor]:
    return [part for layer in layers for part in layer.stored(counterpart)]


def stored_floats(network: Network) -> int:
    return network.graph.stored_floats()


def gather(network: Network, counterpart: Counterpart = Tensor.detach) -> Floats:
    """A copy that training does not touch."""
    size = 4 * stored_floats(network)
    if size >= usage.LARGE_COPY:
        native.release_buffers()
    values = np.frombuffer(usage.passing_memory(size), np.float32)
    start = 0
    for part in _stored(network.weighted, counterpart):
        torch.from_numpy(values[start : start + part.numel()]).view(part.shape).copy_(part)
        start += part.numel()
    return values


def scatter(
    layers: Sequence[Weighted], values: Floats, counterpart: Counterpart = Tensor.detach
) -> None:
    start = 0
    for part in _stored(layers, counterpart):
        part.copy_(torch.tensor(values[start : start + part.numel()]).view(part.shape))
        start += part.numel()


def fill_weights(network: Network, values: Floats, path: str, backbone_allowed: bool) -> int:
    """Returns how many weighted layers were filled. The later ones stay as they are."""
    count = layers_filled(network.graph, values, path, backbone_allowed)
    scatter(network.weighted[:count], values)
    return count


def load_network(graph: Graph, path: str, values: Floats | None = None) -> Network:
    """From a whole .weights file. `values` are its floats, if they have been read already."""
    network = Network(graph, seed=None)
    floats = read_weights(path).values if values is None else values
    fill_weights(network, floats, path, backbone_allowed=False)
    return network


def snapshot(network: Network, seen: int) -> Weights:
    return Weights(seen, gather(network))
