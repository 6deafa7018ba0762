"""Starting from a whole detector that was trained for other classes, or with another cfg.

A .weights file holds no structure, so its cfg is found from its size: each class adds the same
number of floats to a cfg's weights, so at most one number of classes gives that size.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from torch import nn

from darknetpy.errors import FileError
from darknetpy.formats.run_record import RunRecord, cfg_stem
from darknetpy.formats.weights import Weights
from darknetpy.graph.cfg import Cfg
from darknetpy.graph.graph import Graph
from darknetpy.graph.heads import Head
from darknetpy.graph.layers import Layer
from darknetpy.graph.retarget import with_classes
from darknetpy.model.layers import Convolution
from darknetpy.model.network import Network
from darknetpy.model.parameters import Floats, gather, load_network, scatter
from darknetpy.training.initial.heads import ClassMixture, carry_head
from darknetpy.zoo.models import MODELS, model_cfg

COCO_CLASSES = 80
LISTED = 10  # names, in a sentence


@dataclass(frozen=True)
class Donor:
    """The network that some weights were trained in, with them in it."""

    network: Network
    name: str

    def __str__(self) -> str:
        classes = self.network.graph.last_head.classes
        return f"{self.name} with {classes} {'class' if classes == 1 else 'classes'}"


class _Candidate(NamedTuple):
    cfg: Cfg
    overrides: dict[str, str]

    def graph(self, classes: int | None = None) -> Graph:
        return (with_classes(self.cfg, classes) if classes else self.cfg).graph(self.overrides)


def recognise(values: Floats, path: str, graph: Graph) -> Donor | None:
    """Tries the cfgs beside the weights that have their name, the run's own, and our models.

    One that fits as it is written comes before any that needs other classes, since its anchors are
    likelier to be the weights' own.
    """
    candidates = list(_candidates(path, graph))
    donors = chain(
        (_fit_as_written(values, path, each) for each in candidates),
        (_fit(values, path, each) for each in candidates),
    )
    return next(filter(None, donors), None)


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
    candidate = _Candidate(Cfg.read(cfg), {})
    named = candidate.graph()
    if named.stored_floats() != len(values) and (donor := _fit(values, path, candidate)):
        return donor
    return _filled(named, values, path)


def transfer(donor: Network, target: Network, mixture: ClassMixture | None = None) -> list[Layer]:
    """Copies the layers that fit, and returns the others that have weights.

    The two lists of layers are aligned as a diff is, so that an added layer shifts nothing.
    With a `mixture`, a head's class convolution fits whatever its classes and anchors.
    """
    our_heads = {} if mixture is None else _heads_by_feeder(target)
    their_heads = {} if mixture is None else _heads_by_feeder(donor)
    ours = [_outline(layer, our_heads.get(layer)) for layer in target.layers]
    theirs = [_outline(layer, their_heads.get(layer)) for layer in donor.layers]
    kept = set()
    for mine, other, count in SequenceMatcher(None, ours, theirs, False).get_matching_blocks():
        for offset in range(count):
            new = target.layers[mine + offset]
            old = donor.layers[other + offset]
            if mixture is not None and new in our_heads:
                assert isinstance(new, Convolution) and isinstance(old, Convolution)
                carry_head(old, their_heads[old], new, our_heads[new], mixture)
            else:
                new.load_state_dict(old.state_dict())
            kept.add(mine + offset)
    return [layer.spec for layer in target.weighted if layer.spec.index not in kept]


def carried_weights(weights: Weights, old: Graph, new: Graph, mixture: ClassMixture) -> Weights:
    """For the same cfg with other classes. Only the classes' filters change."""
    donor, target = Network(old, seed=None), Network(new, seed=0)
    scatter(donor.weighted, weights.values)
    if reset := transfer(donor, target, mixture):
        raise reset[0].error(
            "cannot be given other classes: each head needs a convolution without groups."
        )
    return replace(weights, values=gather(target))


def story(donor: Donor, reset: Sequence[Layer], target: Network, by_name: bool) -> str:
    total = len(target.weighted)
    if not reset and by_name:
        return f", which has the layers of {donor}. All {total} with weights fit."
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


def class_story(names: Sequence[str], mixture: ClassMixture) -> str:
    kept = [name for name, row in zip(names, mixture, strict=True) if row.any()]
    new = [name for name, row in zip(names, mixture, strict=True) if not row.any()]
    if not kept:
        return "The heads keep what they know of boxes. No class has an old one's name."
    sentence = f"The heads keep what they know of boxes and of {_some(kept)}."
    return f"{sentence} They start afresh on {_some(new)}." if new else sentence


def _some(names: list[str]) -> str:
    more = f" and {len(names) - LISTED} more" if names[LISTED:] else ""
    return ", ".join(names[:LISTED]) + more


def _heads_by_feeder(network: Network) -> dict[nn.Module, Head]:
    """The convolutions that give heads their classes, if their filters read the same channels."""
    graph = network.graph
    pairs = (
        (network.layers[x.index], head) for head in graph.heads for x in graph.feeders_of(head)[-1:]
    )
    return {x: head for x, head in pairs if isinstance(x, Convolution) and x.spec.groups == 1}


def _outline(layer: nn.Module, head: Head | None) -> tuple[object, ...]:
    shapes = [tuple(part.shape) for part in layer.state_dict().values()]
    if head:
        others = shapes[0][0] // head.layout.slots - head.classes  # filters, beside the classes'
        return (
            type(head),
            getattr(head, "new_coords", False),
            others,
            *(shape[1:] for shape in shapes),
        )
    return type(layer.spec).__name__, *shapes


def _candidates(path: str, graph: Graph) -> Iterator[_Candidate]:
    own = {key: str(getattr(graph.net, key)) for key in ("width", "height", "channels")}
    files: list[tuple[str, dict[str, str]]] = [
        (str(RunRecord.beside(path).cfg), {}),
        (str(Path(path).with_name(f"{cfg_stem(path)}.cfg")), {}),
        (graph.path, own),
    ]
    for cfg, overrides in files:
        with suppress(FileError):
            yield _Candidate(Cfg.read(cfg), overrides)
    for name in MODELS:
        yield _Candidate(Cfg.parse(model_cfg(name, COCO_CLASSES), name), {})


def _fit_as_written(values: Floats, path: str, candidate: _Candidate) -> Donor | None:
    with suppress(FileError):
        if (graph := candidate.graph()).stored_floats() == len(values):
            return _filled(graph, values, path)
    return None


def _fit(values: Floats, path: str, candidate: _Candidate) -> Donor | None:
    with suppress(FileError):
        one, two = (candidate.graph(classes).stored_floats() for classes in (1, 2))
        more, rest = divmod(len(values) - one, two - one)
        if more >= 0 and rest == 0:
            return _filled(candidate.graph(1 + more), values, path)
    return None


def _filled(graph: Graph, values: Floats, path: str) -> Donor:
    """This also rules out a size that fits by chance, by its variances."""
    return Donor(load_network(graph, path, values), graph.path)
