"""Darknet's SGD over a network whose parameters are moved into one buffer, for one launch."""

import torch
from torch import Tensor, nn

from darknetpy.model.network import Network
from darknetpy.model.parameters import Floats, gather, scatter
from darknetpy.ops.backend import Backend
from darknetpy.ops.sgd import Sgd, sgd

ALIGNMENT = 16  # floats; libraries want each tensor on a cache line
# On a CPU, launches are free and memory is not. Weights this large stay out of the buffer, so that
# their gradients are made as backward frees the activations, and take their place.
LARGE = 1 << 17


class Optimiser:
    def __init__(self, network: Network, backend: Backend) -> None:
        self.network, self.backend, self.net = network, backend, network.graph.net
        self.rate = torch.zeros(1, device=backend.device)
        self.large: list[tuple[nn.Parameter, Tensor]] = []  # with their velocities
        decayed, others = [], []  # decay touches convolution weights only
        for layer in network.convolutions:
            if not layer.weights.requires_grad:
                continue
            others += [part for part in (layer.biases, layer.scales) if part is not None]
            if backend.device.type == "cpu" and layer.weights.numel() >= LARGE:
                self.large.append((layer.weights, torch.zeros_like(layer.weights)))
            else:
                decayed.append(layer.weights)

        rooms = [-(-part.numel() // ALIGNMENT) * ALIGNMENT for part in decayed + others]
        self.decayed = sum(rooms[: len(decayed)])
        self.buffers = torch.zeros(3, max(sum(rooms), 1), device=backend.device).unbind()
        (parameters, gradients, velocities), start = self.buffers, 0
        self._velocities = {id(weights): velocity for weights, velocity in self.large}
        for part, room in zip(decayed + others, rooms, strict=True):
            place = slice(start, start + part.numel())
            part.data = parameters[place].view_as(part).copy_(part.data)
            part.grad = gradients[place].view_as(part)
            self._velocities[id(part)] = velocities[place].view_as(part)
            start += room

    def velocities(self) -> Floats:
        """The momentum, in the order of a .weights file."""
        return gather(self.network, self._velocity)

    def load_velocities(self, values: Floats) -> None:
        scatter(self.network.convolutions, values, self._velocity)

    def _velocity(self, part: Tensor) -> Tensor:
        return (
            self._velocities[id(part)] if id(part) in self._velocities else torch.zeros_like(part)
        )

    def gradient_sum(self) -> Tensor:
        """Finite only if every gradient is."""
        large = (weights.grad for weights, _ in self.large if weights.grad is not None)
        return torch.stack([gradients.sum() for gradients in (self.buffers[1], *large)]).sum()

    def discard_gradients(self) -> None:
        self.buffers[1].zero_()
        for weights, _ in self.large:
            weights.grad = None

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """Applies the summed gradients of a whole batch, and clears them."""
        net = self.net
        step = Sgd(self.rate.fill_(rate), net.momentum, net.decay, 1 / net.batch, self.decayed)
        sgd(self.backend, step, *self.buffers)
        for weights, velocities in self.large:
            gradients = (
                torch.zeros_like(weights) if weights.grad is None else weights.grad.contiguous()
            )
            whole = step._replace(decayed=weights.numel())
            sgd(self.backend, whole, weights.view(-1), gradients.view(-1), velocities.view(-1))
            weights.grad = None
