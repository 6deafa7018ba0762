"""Which layers -freeze keeps as they are, and where a backbone ends."""

from typing import NamedTuple

from darknetpy.errors import UsageError
from darknetpy.model.network import Network
from darknetpy.training.initial.weights import Start
from darknetpy.training.options import Freeze
from darknetpy.zoo.backbones import backbone_for


class Frozen(NamedTuple):
    layers: int = 0  # from the first on
    story: str = ""  # which, and why


def freeze(network: Network, asked: Freeze, start: Start) -> Frozen:
    if not asked:
        return Frozen()
    graph = network.graph
    count, reason = _backbone(network, start) if asked == "backbone" else (int(asked), "")
    if count > (last := network.weighted[-1].spec.index):
        raise UsageError(
            f"-freeze {asked} would leave nothing to train: the last layer of {graph.path} that "
            f"has weights is {last}. Use a number up to that, or -freeze backbone."
        )
    if start.first_random is not None and count > start.first_random:
        fix = f"Use -freeze {start.first_random} or less."
        if start.first_random <= network.weighted[0].spec.index:
            fix = "Start from weights that fit that layer, or leave out -freeze."
        raise UsageError(
            f"-freeze {asked} would keep layer {start.first_random} at random weights. {fix}"
        )
    network.freeze(count)
    flops = [graph.flops(layer) for layer in graph.layers]
    story = (
        f"Freezing layers 0 to {count - 1}{reason}: "
        f"{count} of the {len(graph.layers)} layers, with "
        f"{graph.stored_floats(count) / graph.stored_floats():.0%} of the weights and "
        f"{sum(flops[:count]) / sum(flops):.0%} of the arithmetic."
    )
    return Frozen(count, story)


def _backbone(network: Network, start: Start) -> tuple[int, str]:
    published = backbone_for(network.graph)
    filled = start.state.backbone
    if published:
        weighted = (layer.spec.index for layer in network.weighted)
        if filled in (None, 1 + max(index for index in weighted if index < published.layers)):
            return published.layers, f", the backbone as {published.name} has it"
    if filled:
        return filled, ", which the run's backbone file filled"
    return network.graph.backbone_end(), ", the trunk that comes before the neck and the heads"
