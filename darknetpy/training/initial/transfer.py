"""Starting from a whole detector that was trained for other classes, or with another cfg.

A .weights file holds no structure, so its cfg is found from its size: each class adds the same
number of floats to a cfg's weights, so at most one number of classes gives that size.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import partial
from pathlib import Path

from torch import nn

from darknetpy.errors import FileError
from darknetpy.formats.cfg import parse_cfg
from darknetpy.formats.text import read_text
from darknetpy.graph.graph import Graph, build_graph
from darknetpy.graph.layers import Layer
from darknetpy.model.network import Network
from darknetpy.model.parameters import Floats, fill_weights
from darknetpy.zoo.models import MODELS, model_cfg
from darknetpy.zoo.retarget import retarget


@dataclass(frozen=True)
class Donor:
    """The network that some weights were trained in, with them in it."""

    network: Network
    name: str

    def __str__(self) -> str:
        classes = self.network.graph.last_head.classes
        return f"{self.name} with {classes} {'class' if classes == 1 else 'classes'}"


def recognise(values: Floats, path: str, graph: Graph) -> Donor | None:
    """Tries the run's own cfg, the cfg beside the weights that has their name, and our models."""
    return next(
        filter(None, (_fit(values, path, *each) for each in _candidates(path, graph))), None
    )


def find_donor(values: Floats, path: str, graph: Graph, cfg: str | None) -> Donor:
    if cfg is None:
        if donor := recognise(values, path, graph):
            return donor
        raise FileError(
            path,
            f"these weights ({len(values):,} numbers) are not of {graph.path} or of any model that "
            "`darknetpy cfg` writes, with any number of classes. Name the cfg that they were "
            "trained with: -transfer_cfg FILE.",
        )
    text = read_text(cfg, "cfg")
    named = build_graph(parse_cfg(text, cfg), cfg, {})
    if named.stored_floats() != len(values) and (
        donor := _fit(values, path, cfg, partial(_for_classes, text, cfg), {})
    ):
        return donor
    network = Network(named, seed=None)
    fill_weights(network, values, path, backbone_allowed=False)
    return Donor(network, cfg)


def transfer(donor: Network, target: Network) -> list[Layer]:
    """Copies the layers that fit, and returns the others that have weights.

    The two lists of layers are aligned as a diff is, so that an added layer shifts nothing.
    """
    ours, theirs = ([_outline(layer) for layer in each.layers] for each in (target, donor))
    kept = set()
    for mine, other, count in SequenceMatcher(None, ours, theirs, False).get_matching_blocks():
        for offset in range(count):
            target.layers[mine + offset].load_state_dict(donor.layers[other + offset].state_dict())
            kept.add(mine + offset)
    return [layer.spec for layer in target.weighted if layer.spec.index not in kept]


def story(donor: Donor, reset: Sequence[Layer], target: Network) -> str:
    total = len(target.weighted)
    if not reset:
        return (
            f", which has the layers of {donor}. All {total} with weights fit, so none was reset: "
            "the heads start from the old classes and boxes, and relearn any that differ."
        )
    listed = ", ".join(f"{layer.index} (line {layer.place.line})" for layer in reset)
    return (
        f", which has the layers of {donor}. Kept {total - len(reset)} of the {total} layers "
        f"with weights, and reset {'layers' if len(reset) > 1 else 'layer'} {listed}."
    )


def _outline(layer: nn.Module) -> tuple[object, ...]:
    shapes = (tuple(part.shape) for part in layer.state_dict().values())
    return type(layer.spec).__name__, *shapes


def _for_classes(text: str, path: str, classes: int) -> str:
    return retarget(text, path, classes, {})[0]


def _candidates(
    path: str, graph: Graph
) -> Iterator[tuple[str, Callable[[int], str], dict[str, str]]]:
    """Each has a name, its text for a number of classes, and overrides."""
    net = graph.net
    own = {key: str(getattr(net, key)) for key in ("width", "height", "channels")}
    stem = re.sub(r"_(last|best|final|\d+)$", "", Path(path).stem)
    for cfg, overrides in (graph.path, own), (str(Path(path).with_name(f"{stem}.cfg")), {}):
        try:
            text = read_text(cfg, "cfg")
        except FileError:
            continue
        yield cfg, partial(_for_classes, text, cfg), overrides
    for name in MODELS:
        yield name, partial(model_cfg, name), {}


def _fit(
    values: Floats, path: str, name: str, text: Callable[[int], str], overrides: dict[str, str]
) -> Donor | None:
    def graph(classes: int) -> Graph:
        return build_graph(parse_cfg(text(classes), name), name, overrides)

    with suppress(FileError):
        one, two = (graph(classes).stored_floats() for classes in (1, 2))
        more, rest = divmod(len(values) - one, two - one)
        if more >= 0 and rest == 0:
            network = Network(graph(1 + more), seed=None)
            # This also rules out a size that fits by chance, by its variances.
            fill_weights(network, values, path, backbone_allowed=False)
            return Donor(network, name)
    return None
