"""The weights that `fit` starts from: all that a COCO detector knows, but for its classes."""

import torch

from darknetpy.formats.weights import Weights
from darknetpy.graph.graph import Graph
from darknetpy.model.network import Network
from darknetpy.model.parameters import snapshot
from darknetpy.training.initial.transfer import transfer

NEW_ROWS = 0.1  # of the usual random weights, so that a new row's first gradients are small


@torch.no_grad()
def starting_weights(graph: Graph, donor: Network, seed: int) -> Weights:
    network = Network(graph, seed)
    feeders = {head.index - 1 for head in graph.heads}
    for layer in network.convolutions:
        if layer.spec.index in feeders:
            layer.weights.mul_(NEW_ROWS)
    transfer(donor, network, [None] * graph.last_head.classes)
    return snapshot(network, 0)
