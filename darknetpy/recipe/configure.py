"""A model's cfg, fitted to a dataset."""

from dataclasses import dataclass

from darknetpy.anchors import anchors_text, propose_masks
from darknetpy.dataset.index import Dataset
from darknetpy.formats.cfg import parse_cfg
from darknetpy.graph.graph import Graph, build_graph
from darknetpy.loader.windows import epoch_size
from darknetpy.recipe.boxes import box_sizes, fitted_anchors
from darknetpy.recipe.sizing import BASE_BATCH, schedule_keys, subdivisions_for
from darknetpy.zoo.retarget import Editor, set_anchors, set_net
from darknetpy.zoo.starting import with_recipe


@dataclass(frozen=True)
class Configured:
    text: str
    graph: Graph
    anchor_iou: float
    remarks: list[str]


def configure(text: str, path: str, dataset: Dataset, recipe: str) -> Configured:
    """`text` has its classes and its size already."""

    def graph_of(text: str) -> Graph:
        return build_graph(parse_cfg(text, path), path, {})

    graph = graph_of(text)
    anchors = fitted_anchors(graph, box_sizes(dataset, graph.net))
    masks = propose_masks(graph, anchors.sizes)
    text, _ = set_anchors(text, path, anchors_text(graph, anchors.sizes).strip(), masks)
    graph, remarks = graph_of(text), []
    if graph.last_head.random and subdivisions_for(graph, BASE_BATCH) == BASE_BATCH:
        editor = Editor(text)
        editor.set(parse_cfg(text, path)[graph.last_head.index + 1], "random", 0)
        text = editor.text
        remarks.append("random=0, since a small GPU would not hold two images at its largest size.")
    text = set_net(text, path, schedule_keys(graph_of(text), epoch_size(dataset, graph.net)))
    # The recipe comes last, since its burn-in goes by the run's length.
    text, more = with_recipe(text, path, recipe, f"init -model {path}")
    return Configured(text, graph_of(text), anchors.mean_iou, remarks + more)
