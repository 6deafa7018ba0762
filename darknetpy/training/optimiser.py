"""Darknet's SGD over a network whose parameters are moved into one buffer, for one launch."""

import torch

from darknetpy.model.network import Network
from darknetpy.ops.backend import Backend
from darknetpy.ops.sgd import Sgd, sgd

ALIGNMENT = 16  # floats; libraries want each tensor on a cache line


class Optimiser:
    def __init__(self, network: Network, backend: Backend) -> None:
        self.backend, self.net = backend, network.graph.net
        trained = [layer for layer in network.convolutions if layer.weights.requires_grad]
        # Decay touches convolution weights only, so they come first.
        decayed = [layer.weights for layer in trained]
        others = [
            part for layer in trained for part in (layer.biases, layer.scales) if part is not None
        ]
        rooms = [-(-part.numel() // ALIGNMENT) * ALIGNMENT for part in decayed + others]
        self.decayed = sum(rooms[: len(decayed)])
        self.parameters, self.gradients, self.velocities = torch.zeros(
            3, sum(rooms), device=backend.device
        ).unbind()
        self.rate = torch.zeros(1, device=backend.device)
        start = 0
        for part, room in zip(decayed + others, rooms, strict=True):
            place = slice(start, start + part.numel())
            part.data = self.parameters[place].view_as(part).copy_(part.data)
            part.grad = self.gradients[place].view_as(part)
            start += room

    def step(self, rate: float) -> None:
        """Applies the summed gradients of a whole batch, and clears them."""
        net = self.net
        step = Sgd(self.rate.fill_(rate), net.momentum, net.decay, 1 / net.batch, self.decayed)
        sgd(self.backend, step, self.parameters, self.gradients, self.velocities)
