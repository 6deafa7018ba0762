"""The trained detector that `fit` starts from, and carrying it over to the dataset's classes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from darknetpy.conversion.model import convert_onnx
from darknetpy.dataset.coco_names import COCO_NAMES
from darknetpy.formats.datafile import listed_names
from darknetpy.formats.licence import licence_of
from darknetpy.formats.weights import Weights, read_weights
from darknetpy.graph.cfg import Cfg
from darknetpy.graph.graph import Graph
from darknetpy.model.network import Network
from darknetpy.model.parameters import Floats, gather, load_network
from darknetpy.training.initial.heads import class_mixture
from darknetpy.training.initial.transfer import transfer
from darknetpy.zoo.download import detector_file, published_weights
from darknetpy.zoo.models import ModelRecord, model_cfg

NEW_ROWS = 0.1  # of the usual random weights, so that a new row's first gradients are small


@dataclass(frozen=True)
class Pretrained:
    path: Path
    cfg: Cfg
    values: Floats
    names: Sequence[str]
    licence: str | None


def in_folder(record: ModelRecord, folder: str | None) -> Path | None:
    """By its publisher's name for the file."""
    path = Path(folder, record.file) if folder else None
    return path if path and path.is_file() else None


def published(record: ModelRecord, folder: str | None) -> Pretrained:
    """From the user's folder, or else the cache, or else the publisher's address."""
    path = in_folder(record, folder) or detector_file(record)
    if record.build is None:
        return converted(path)
    name = record.extends or record.name
    cfg = Cfg.parse(model_cfg(name, len(COCO_NAMES)), name)
    values = published_weights(str(path), record).values
    return Pretrained(path, cfg, values, COCO_NAMES, record.licence)


def converted(path: Path) -> Pretrained:
    model = convert_onnx(str(path), torch.get_num_threads())
    cfg = Cfg.parse(model.cfg, str(path))
    return Pretrained(path, cfg, model.values, model.names, model.licence)


def beside(cfg: Cfg) -> Pretrained | None:
    """The weights and names of the cfg's own name, as `convert` writes them, if they fit it."""
    path = Path(cfg.path).with_suffix(".weights")
    names_file = path.with_suffix(".names")
    if not path.is_file() or not names_file.is_file():
        return None
    graph = cfg.graph()
    values = read_weights(str(path)).values
    if len(values) != graph.stored_floats():
        return None
    names = listed_names(str(names_file), graph.last_head.classes)
    return Pretrained(path, cfg, values, names, licence_of(cfg.text))


@torch.no_grad()
def starting_weights(
    graph: Graph, pretrained: Pretrained | None, names: list[str], seed: int
) -> Weights:
    """A class that has the name of a pretrained one starts from its row."""
    network = Network(graph, seed)
    if pretrained is None:
        return Weights(0, gather(network))
    source = load_network(pretrained.cfg.graph(), str(pretrained.path), pretrained.values)
    for layer in network.convolutions:
        if layer.spec.index in graph.feeders:
            layer.weights.mul_(NEW_ROWS)
    transfer(source, network, class_mixture(pretrained.names, names))
    return Weights(0, gather(network))
