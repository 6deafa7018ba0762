"""A dataset's boxes as the network sees them, and the anchors that fit them."""

import numpy as np

from darknetpy.anchors import AnchorFit, Sizes, fit_anchors, mean_iou
from darknetpy.dataset.index import Dataset
from darknetpy.graph.graph import Graph
from darknetpy.graph.net import Net
from darknetpy.loader.windows import Windows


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


def fitted_anchors(graph: Graph, sizes: Sizes) -> AnchorFit:
    """As many as the cfg has."""
    count = max(len(graph.last_head.anchors) // 2, len(graph.heads))
    if len(np.unique(sizes.round(), axis=0)) >= count:
        return fit_anchors(sizes, count)
    # Augmentation will spread these few sizes out, so the anchors are spread too.
    scales = np.geomspace(0.7, 1.4, count, dtype=np.float32)
    anchors = fit_anchors(np.concatenate([sizes * scale for scale in scales]), count).sizes
    return AnchorFit(anchors, mean_iou(sizes, anchors))
