"""Timing a cfg that has no weights yet."""

import torch

from darknetpy.evaluation.latency import FRAME, SECONDS, frame_ms
from darknetpy.graph.graph import Graph
from darknetpy.inference.network import make_predictor
from darknetpy.inference.resize import Size
from darknetpy.model.network import Network
from darknetpy.ops.backend import Backend


def cfg_latency_ms(
    graph: Graph, backend: Backend, frame: Size = FRAME, seconds: float = SECONDS
) -> float:
    """What `Detector` will take for a frame of this size, windows included, on torch's threads."""
    network = stand_in_network(graph).to(backend.device)
    return frame_ms(make_predictor(network, backend), frame, seconds)


def stand_in_network(graph: Graph) -> Network:
    """Random weights that cost what trained ones do on a frame with few objects."""
    network = Network(graph, seed=0).requires_grad_(False)
    for layer in network.convolutions:
        # Without biases the signal would fade into denormal numbers, which slow some runtimes.
        layer.biases.copy_(torch.linspace(-0.2, 0.2, len(layer.biases)))
        if layer.spec.index in graph.feeders:
            layer.biases.fill_(-5)  # or else every cell would have a box
        if layer.rolling_variance is not None:
            layer.rolling_variance.fill_(1)
    return network
