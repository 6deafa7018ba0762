"""SGD, Adam, AdamW and Muon, with Darknet's per-layer rates and its EMA of the weights."""

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn

from darknetpy.graph.graph import Graph
from darknetpy.graph.layers import Convolutional, Layer
from darknetpy.graph.net import Net
from darknetpy.model.layers import Counterpart
from darknetpy.model.network import Network
from darknetpy.model.parameters import Floats, gather, scatter
from darknetpy.ops import conv_library
from darknetpy.ops.adam import Adam, adam
from darknetpy.ops.backend import Backend
from darknetpy.ops.sgd import Sgd, sgd
from darknetpy.training.optim.ema import ema_shares
from darknetpy.training.optim.flat_buffers import FlatBuffer, LoneBuffer
from darknetpy.training.optim.muon import muon, takes_muon
from darknetpy.training.optim.schedule import learning_rate

# On a CPU, launches are free and memory is not. Weights this large stay out of the buffer, so that
# their gradients are made as backward frees the activations, and take their place.
LARGE = 1 << 17


class ParameterGroup(NamedTuple):
    """How a layer learns. Layers of one group share a launch."""

    rate: float  # times the schedule's
    first: float  # the first iteration that updates it
    averaged: bool
    by_muon: bool = False


def group_of(graph: Graph, layer: Layer) -> ParameterGroup:
    first = max(layer.dont_update + 1, layer.burnin_update * graph.net.schedule.burn_in)
    # train_only_bn holds every earlier layer too. Their rolling statistics still move.
    is_held = any(later.train_only_bn for later in graph.layers[layer.index :])
    averaged = bool(graph.net.ema_alpha) and isinstance(layer, Convolutional)
    return ParameterGroup(layer.learning_rate, math.inf if is_held else first, averaged)


class Optimiser:
    def __init__(self, network: Network, backend: Backend) -> None:
        self.network = network
        self.backend = backend
        self.buffers = self._flatten()
        # Rows of the rate, Adam's two corrections, and 1 if these layers learn yet.
        self._scalars = {group: torch.ones(4, device=backend.device) for group, _ in self.buffers}
        self._shares = torch.zeros(2, device=backend.device)  # an EmaShares
        self._has_average = False
        self._takes_average = False  # in this iteration, the weights become their average
        self.rounded = self._round_weights()

    @property
    def net(self) -> Net:
        """Read anew each time, since a paced run's length changes."""
        return self.network.graph.net

    def _round_weights(self) -> dict[int, Tensor]:
        """The convolutions' weights in 16 bits, which each update writes anew: Backend.rounded."""
        dtype = self.backend.dtype
        if self.backend.kernels is None or dtype == torch.float32:
            return {}
        # The CPU's own kernels read fp32.
        wanted = [
            layer.weights
            for layer in self.network.convolutions
            if self.backend.on_gpu
            or conv_library.is_faster(self.backend, layer.weights.shape, layer.settings.shape)
        ]
        rounded = {id(x): x.to(dtype) for x in wanted if not x.requires_grad}
        wanted_ids = set(map(id, wanted))
        for _, buffer in self.buffers:
            if wanted_ids.intersection(map(id, buffer.parts)):
                rounded |= buffer.keep_rounded(dtype)
        return rounded

    def _flatten(self) -> list[tuple[ParameterGroup, FlatBuffer]]:
        parts: dict[ParameterGroup, tuple[list[nn.Parameter], list[nn.Parameter]]]
        parts = defaultdict(lambda: ([], []))  # those that decay, and the others
        lone = []
        for layer in self.network.weighted:
            own = group_of(self.network.graph, layer.spec)
            for part in filter(lambda part: part.requires_grad, layer.parameters()):
                by_muon = part is layer.weights and takes_muon(self.network.graph, layer.spec)
                group = own._replace(by_muon=by_muon)
                if not self.backend.on_gpu and part.numel() >= LARGE and part.dim() > 1:
                    lone.append((group, LoneBuffer(part, self._moments(group.averaged))))
                else:
                    decays = part is layer.weights and isinstance(layer.spec, Convolutional)
                    parts[group][not decays].append(part)
        for group, (matrices, _) in parts.items():
            if group.by_muon:
                matrices.sort(key=lambda part: part.shape)
        joined = [(x, FlatBuffer(*parts[x], self._moments(x.averaged))) for x in parts]
        return [*joined, *lone]

    def _moments(self, averaged: bool) -> list[str]:
        names = ["velocities"]
        if self.net.adam:
            names.append("squares")
        if averaged:
            names.append("average")
        return names

    def state(self) -> dict[str, Floats]:
        """What a resumed run needs, each array in the order of a .weights file."""
        names = self._moments(self._has_average)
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
            for _, buffer in self.buffers
            if name in buffer.moments
            for part, place in zip(buffer.parts, buffer.split(buffer.moments[name]), strict=True)
        }
        return lambda part: places[id(part)] if id(part) in places else torch.zeros_like(part)

    def gradients(self) -> list[Tensor]:
        """Every gradient, in flat buffers."""
        return [buffer.gradients() for _, buffer in self.buffers]

    def gradient_sum(self) -> Tensor:
        """Finite only if every gradient is."""
        sums = [gradients.sum() for gradients in self.gradients()]
        if len(sums) == 1:
            return sums[0]
        return torch.stack(sums).sum() if sums else self._shares.new_zeros(())

    def discard_gradients(self) -> None:
        for _, buffer in self.buffers:
            buffer.discard_gradients()

    def prepare(self, iteration: int) -> None:
        """Puts an iteration's numbers on the device, without waiting for it."""
        net = self.net
        rate = learning_rate(net.schedule, iteration)
        for group, scalars in self._scalars.items():
            scalars[0].fill_(rate * group.rate)
            if net.adam:
                scalars[1].fill_(1 / (1 - net.b1**iteration))
                scalars[2].fill_(1 / (1 - net.b2**iteration))
            if group.first > 1:
                scalars[3].fill_(iteration >= group.first)
        if net.ema_alpha:
            shares = ema_shares(net, iteration, self._has_average)
            self._has_average |= shares.average > 0
            self._takes_average = shares.weights > 0
            for place, share in zip(self._shares, shares, strict=True):
                place.fill_(share)

    @torch.no_grad()
    def apply(self, unscale: Tensor | None = None) -> None:
        """Applies the summed gradients of a whole batch, times `unscale`, and clears them.

        An `unscale` of 0 skips the update.
        """
        for group, buffer in self.buffers:
            scalars = self._scalars[group]
            factor = unscale
            if group.first > 1:
                factor = scalars[3:] if unscale is None else scalars[3:] * unscale
            if group.by_muon:
                is_bf16 = self.backend.dtype == torch.bfloat16
                dtype = torch.bfloat16 if is_bf16 else torch.float32
                muon(self.net, buffer, scalars[:1], factor, dtype)
            else:
                self._update(buffer, scalars, factor)
            buffer.release_gradients()
            if group.averaged:
                buffer.moments["average"].lerp_(buffer.values, self._shares[0])
            if group.averaged and self._takes_average:
                buffer.values.lerp_(buffer.moments["average"], self._shares[1])
                buffer.round_again()

    def _update(self, buffer: FlatBuffer, scalars: Tensor, unscale: Tensor | None) -> None:
        net = self.net
        tensors = buffer.values, buffer.gradients(), buffer.moments["velocities"]
        if net.adam:
            # Darknet's Adam takes the batch's sum, and decays biases and scales too.
            rule = net.decay * net.batch, 1.0, len(buffer.values)
            if net.adamw:
                rule = net.decay, 1 / net.batch, buffer.decayed
            step = Adam(scalars[:3], net.b1, net.b2, net.eps, *rule, net.adamw, unscale)
            adam(self.backend, step, *tensors, buffer.moments["squares"], buffer.rounded)
        else:
            plain = Sgd(
                scalars[:1], net.momentum, net.decay, 1 / net.batch, buffer.decayed, unscale
            )
            sgd(self.backend, plain, *tensors, buffer.rounded)
