"""Telling from a cfg's layers which model it starts as, whatever its name."""

from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from darknetpy.dataset.coco_names import COCO_NAMES
from darknetpy.graph.cfg import Cfg
from darknetpy.graph.graph import Graph
from darknetpy.graph.layers import Convolutional
from darknetpy.zoo.models import MODELS, ModelRecord, model_cfg


class Backbone(NamedTuple):
    """The first layers of a model's COCO detector."""

    record: ModelRecord

    @property
    def layers(self) -> int:
        return self.record.backbone

    @property
    def name(self) -> str:
        """As Darknet's `partial` names it."""
        return f"{self.record.name}.conv.{self.layers}"

    @property
    def path(self) -> Path:
        return self.record.path.with_name(self.name)


@cache
def published_graph(model: str) -> Graph:
    return Cfg.parse(model_cfg(model, len(COCO_NAMES)), model).graph()


def record_for(graph: Graph) -> ModelRecord | None:
    """Of the models whose backbone this net starts with, the one that it follows the furthest."""
    outline = _outline(graph)
    best, furthest = None, 0
    for record in MODELS.values():
        if record.extends is None:
            theirs = _outline(published_graph(record.name))
            shared = sum(takewhile(bool, map(str.__eq__, outline, theirs)))
            if shared >= record.backbone and shared > furthest:
                best, furthest = record, shared
    return best


def backbone_for(graph: Graph) -> Backbone | None:
    record = record_for(graph)
    return Backbone(record) if record else None


def _outline(graph: Graph) -> list[str]:
    """For each layer, what its weights depend on."""
    return [
        f"{layer.stored_floats(graph.input_channels(layer))} {layer.activation}"
        if isinstance(layer, Convolutional)
        else ""
        for layer in graph.layers
    ]
