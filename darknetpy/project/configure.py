"""A model's cfg, fitted to a dataset."""

from dataclasses import dataclass

from darknetpy.anchors import anchors_text, propose_masks
from darknetpy.dataset.index import Dataset
from darknetpy.formats.cfg import parse_cfg
from darknetpy.graph.graph import Graph, build_graph
from darknetpy.loader.windows import epoch_size
from darknetpy.project.boxes import box_sizes, fitted_anchors
from darknetpy.project.sizing import schedule_keys
from darknetpy.zoo.retarget import set_anchors, set_net


@dataclass(frozen=True)
class Configured:
    text: str
    graph: Graph
    anchor_iou: float


def configure(text: str, path: str, dataset: Dataset) -> Configured:
    """`text` has its classes and its size already."""

    def graph_of(text: str) -> Graph:
        return build_graph(parse_cfg(text, path), path, {})

    graph = graph_of(text)
    anchors = fitted_anchors(graph, box_sizes(dataset, graph.net))
    masks = propose_masks(graph, anchors.sizes)
    text, _ = set_anchors(text, path, anchors_text(graph, anchors.sizes).strip(), masks)
    text = set_net(text, path, schedule_keys(graph_of(text), epoch_size(dataset, graph.net)))
    return Configured(text, graph_of(text), anchors.mean_iou)
