"""SGD, Adam and AdamW, with Darknet's per-layer rates and its average of the weights."""

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn

from darknetpy.graph.graph import Graph
from darknetpy.graph.layers import Convolutional, Layer
from darknetpy.model.layers import Counterpart
from darknetpy.model.network import Network
from darknetpy.model.parameters import Floats, gather, scatter
from darknetpy.ops.adam import Adam, adam
from darknetpy.ops.backend import Backend
from darknetpy.ops.sgd import Sgd, sgd
from darknetpy.training.pack import LonePack, Pack
from darknetpy.training.schedule import averaging, learning_rate

# On a CPU, launches are free and memory is not. Weights this large stay out of the buffer, so that
# their gradients are made as backward frees the activations, and take their place.
LARGE = 1 << 17


class Terms(NamedTuple):
    """How a layer learns. Layers on the same terms share a launch."""

    rate: float  # times the schedule's
    first: float  # the first iteration that updates it
    averaged: bool


def terms_of(graph: Graph, layer: Layer) -> Terms:
    first = max(layer.dont_update + 1, layer.burnin_update * graph.net.schedule.burn_in)
    # train_only_bn holds every earlier layer too. Their rolling statistics still move.
    is_held = any(later.train_only_bn for later in graph.layers[layer.index :])
    averaged = bool(graph.net.ema_alpha) and isinstance(layer, Convolutional)
    return Terms(layer.learning_rate, math.inf if is_held else first, averaged)


class Optimiser:
    def __init__(self, network: Network, backend: Backend) -> None:
        self.network, self.backend, self.net = network, backend, network.graph.net
        self.packs = self._pack()
        # Rows of the rate, Adam's two corrections, and 1 if these layers learn yet.
        self._scalars = {terms: torch.ones(4, device=backend.device) for terms, _ in self.packs}
        self._shares = torch.zeros(2, device=backend.device)  # see schedule.averaging
        self._has_average = False

    def _pack(self) -> list[tuple[Terms, Pack]]:
        parts: dict[Terms, tuple[list[nn.Parameter], list[nn.Parameter]]]
        parts, lone = defaultdict(lambda: ([], [])), []
        for layer in self.network.weighted:
            terms = terms_of(self.network.graph, layer.spec)
            for part in filter(lambda part: part.requires_grad, layer.parameters()):
                if self.backend.device.type == "cpu" and part.numel() >= LARGE and part.dim() > 1:
                    lone.append((terms, LonePack(part, self._moments(terms))))
                else:
                    decays = part is layer.weights and isinstance(layer.spec, Convolutional)
                    parts[terms][not decays].append(part)
        return [(terms, Pack(*parts[terms], self._moments(terms))) for terms in parts] + [*lone]

    def _moments(self, terms: Terms) -> list[str]:
        return ["velocities", *["squares"] * self.net.adam, *["average"] * terms.averaged]

    def state(self) -> dict[str, Floats]:
        """What a resumed run needs, each array in the order of a .weights file."""
        names = ["velocities", *["squares"] * self.net.adam, *["average"] * self._has_average]
        return {name: gather(self.network, self._counterpart(name)) for name in names}

    def load_state(self, arrays: Mapping[str, Floats]) -> None:
        # SGD's velocities mean nothing to Adam, nor Adam's to SGD.
        if ("squares" in arrays) != self.net.adam:
            arrays = {name: arrays[name] for name in arrays.keys() - {"velocities", "squares"}}
        for name, values in arrays.items():
            scatter(self.network.weighted, values, self._counterpart(name))
        self._has_average = "average" in arrays and bool(self.net.ema_alpha)

    def _counterpart(self, name: str) -> Counterpart:
        places = {
            id(part): place
            for _, pack in self.packs
            if name in pack.moments
            for part, place in zip(pack.parts, pack.split(pack.moments[name]), strict=True)
        }
        return lambda part: places[id(part)] if id(part) in places else torch.zeros_like(part)

    def gradients(self) -> list[Tensor]:
        """Every gradient, in flat buffers."""
        return [pack.gradients() for _, pack in self.packs]

    def gradient_sum(self) -> Tensor:
        """Finite only if every gradient is."""
        sums = [gradients.sum() for gradients in self.gradients()]
        return torch.stack(sums).sum() if sums else self._shares.new_zeros(())

    def discard_gradients(self) -> None:
        for _, pack in self.packs:
            pack.discard_gradients()

    def prepare(self, iteration: int) -> None:
        """Puts an iteration's numbers on the device, without waiting for it."""
        net, rate = self.net, learning_rate(self.net.schedule, iteration)
        for terms, scalars in self._scalars.items():
            scalars[0].fill_(rate * terms.rate)
            if net.adam:
                scalars[1].fill_(1 / (1 - net.b1**iteration))
                scalars[2].fill_(1 / (1 - net.b2**iteration))
            if terms.first > 1:
                scalars[3].fill_(iteration >= terms.first)
        if net.ema_alpha:
            shares = averaging(net, iteration, self._has_average)
            self._has_average |= shares[0] > 0
            for place, share in zip(self._shares, shares, strict=True):
                place.fill_(share)

    @torch.no_grad()
    def apply(self, unscale: Tensor | None = None) -> None:
        """Applies the summed gradients of a whole batch, times `unscale`, and clears them.

        An `unscale` of 0 skips the update. Nothing here depends on the iteration but through the
        device's memory, so a CUDA graph may hold it.
        """
        for terms, pack in self.packs:
            scalars, factor = self._scalars[terms], unscale
            if terms.first > 1:
                factor = scalars[3:] if unscale is None else scalars[3:] * unscale
            self._update(pack, scalars, factor)
            pack.release_gradients()
            if terms.averaged:
                pack.moments["average"].lerp_(pack.values, self._shares[0])
                pack.values.lerp_(pack.moments["average"], self._shares[1])

    def _update(self, pack: Pack, scalars: Tensor, unscale: Tensor | None) -> None:
        net, buffers = self.net, (pack.values, pack.gradients(), pack.moments["velocities"])
        if net.adam:
            # Darknet's Adam takes the batch's sum, and decays biases and scales too.
            rule = net.decay * net.batch, 1.0, len(pack.values)
            if net.adamw:
                rule = net.decay, 1 / net.batch, pack.decayed
            step = Adam(scalars[:3], net.b1, net.b2, net.eps, *rule, net.adamw, unscale)
            adam(self.backend, step, *buffers, pack.moments["squares"])
        else:
            plain = Sgd(scalars[:1], net.momentum, net.decay, 1 / net.batch, pack.decayed, unscale)
            sgd(self.backend, plain, *buffers)
