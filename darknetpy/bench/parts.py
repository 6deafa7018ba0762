"""Inference, timed alone."""

import numpy as np

from darknetpy.bench.profile import best_seconds
from darknetpy.graph.graph import Graph
from darknetpy.inference.network import make_predictor
from darknetpy.inference.selection import Selection
from darknetpy.model.network import Network
from darknetpy.ops.backend import Backend


def inference_speeds(graph: Graph, backend: Backend, budget: float) -> dict[str, float]:
    """Img/s of detection in images of the net's own size, in which nothing is found."""
    network, net = Network(graph, seed=0).to(backend.device), graph.net
    for layer in network.convolutions:
        if layer.rolling_variance is not None:
            layer.rolling_variance.fill_(1)
    predictor = make_predictor(network, backend)
    shape = net.height, net.width, net.channels
    image = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)

    def speed(count: int) -> float:
        def detect() -> object:
            return list(predictor.detect_many([image] * count, Selection(thresh=1)))

        return count / best_seconds(detect, backend.device, budget)

    return {f"batch {count}": speed(count) for count in sorted({1, predictor.runtime.batch})}
