"""A dataset's boxes as the network sees them, and the anchors that fit them."""

import numpy as np

from darknetpy.dataset.index import Dataset
from darknetpy.graph.cfg import Cfg
from darknetpy.graph.graph import Graph
from darknetpy.graph.net import Net
from darknetpy.graph.retarget import with_anchors
from darknetpy.loader.windows import Windows
from darknetpy.recipe.choice import Choice
from darknetpy.recipe.clustering import (
    AnchorFit,
    Sizes,
    anchors_text,
    fit_anchors,
    in_cfg_units,
    mean_iou,
    propose_masks,
)

SPREAD = 0.3  # boxes are scaled by up to e to this power, as augmentation will scale them
BOXES = 1000  # in the sample that is clustered


def box_sizes(dataset: Dataset, net: Net) -> Sizes:
    """In the network's pixels."""
    size = np.array([net.width, net.height])
    if net.tile:
        return Windows(dataset, (net.width, net.height), net.tile_overlap).box_sizes()
    if net.letter_box:
        assert dataset.sizes is not None
        images = dataset.sizes.repeat(np.diff(dataset.starts), axis=0)
        size = images * (size / images).min(axis=1, keepdims=True)
    return np.ascontiguousarray(dataset.boxes[:, 3:] * size, np.float32)


def fitted_anchors(graph: Graph, dataset: Dataset) -> AnchorFit:
    """As many as the cfg has. Their IoU is with the boxes as they are."""
    sizes = box_sizes(dataset, graph.net)
    random = np.random.default_rng(0)
    sample = random.choice(sizes, BOXES)
    sample *= np.exp(random.uniform(-SPREAD, SPREAD, (BOXES, 1)))
    anchors = fit_anchors(sample, max(len(graph.last_head.anchors) // 2, len(graph.heads))).sizes
    return AnchorFit(anchors, mean_iou(sizes, anchors))


def present_iou(graph: Graph, sizes: Sizes) -> float:
    """Of boxes in the network's pixels, with the anchors that the cfg's heads use."""
    used = [np.reshape(head.anchors, (-1, 2))[list(head.mask)] for head in graph.heads]
    return mean_iou(in_cfg_units(graph, sizes), np.vstack(used, dtype=np.float32))


def with_fitted_anchors(cfg: Cfg, dataset: Dataset) -> tuple[Cfg, list[Choice]]:
    graph = cfg.graph()
    if not graph.last_head.anchors:
        return cfg.copy(), []
    fit = fitted_anchors(graph, dataset)
    text = anchors_text(graph, fit.sizes).strip()
    why = f"fitted to the boxes at that size, with a mean IoU of {fit.mean_iou:.0%}"
    choice = Choice(f"{len(fit.sizes)} anchors", why)
    return with_anchors(cfg, text, propose_masks(graph, fit.sizes)), [choice]
