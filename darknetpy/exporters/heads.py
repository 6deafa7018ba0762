"""Decoding a head's input into boxes and scores, as ONNX operators."""

import numpy as np

from darknetpy.exporters.nodes import Value, join
from darknetpy.graph.graph import Graph
from darknetpy.graph.heads import AnchorFree, GaussianYolo, Head, Region, Yolo


def decode(graph: Graph, head: Head, x: Value) -> tuple[Value, Value]:
    """Images x slots x (x, y, w, h), relative to the input, and images x slots x classes."""
    x.nodes.scope = f"layer{head.index}"
    _, height, width = graph.shapes[head.index]
    if isinstance(head, AnchorFree):
        return _decode_cells(head, x, height, width)
    layout = head.layout
    rows, columns, anchors = np.indices((height, width, layout.slots)).reshape(3, 1, -1)
    cells, grid = np.stack([columns, rows], axis=-1), np.array([width, height])
    units = grid if isinstance(head, Region) else (graph.net.width, graph.net.height)
    sizes = np.reshape(head.anchors, (-1, 2))[np.take(head.mask, anchors)] / units
    length = layout.slot_channels
    raw = x.op("Transpose", perm=[0, 2, 3, 1]).reshape(anchors.size, length)

    # With new_coords, the convolution before the head has already applied the logistic.
    new_coords = isinstance(head, Yolo) and head.new_coords
    active = raw if new_coords else raw.op("Sigmoid")
    scale = head.scale_x_y if isinstance(head, Yolo) else 1
    objectness = active.part(2, layout.box, layout.first_class)
    if isinstance(head, GaussianYolo):
        offsets, growth = _columns(active, 0, 2), _columns(raw, 4, 6)
        objectness *= _columns(active, 1, 3, 5, 7).op("ReduceMean", axes=[2]) * -1 + 1
    else:
        offsets, growth = active.part(2, 0, 2), raw.part(2, 2, 4)
    centres = offsets * (scale / grid) + (cells - (scale - 1) / 2) / grid
    extents = growth * growth * (4 * sizes) if new_coords else growth.op("Exp") * sizes

    classes = (raw if isinstance(head, Region) else active).part(2, layout.first_class, length)
    if isinstance(head, Region) and head.softmax:
        classes = classes.op("Softmax", axis=2)
    return join([centres, extents], 2), classes * objectness


def _decode_cells(head: AnchorFree, x: Value, height: int, width: int) -> tuple[Value, Value]:
    layout, count = head.layout, height * width
    rows, columns = np.indices((height, width)).reshape(2, 1, -1)
    cells, grid = np.stack([columns, rows], axis=-1), np.array([[[width, height]]])
    raw = x.op("Transpose", perm=[0, 2, 3, 1]).reshape(count, layout.channels)
    box = raw.part(2, 0, layout.box)
    if head.bins:
        chances = box.reshape(4 * count, head.bins).op("Softmax", axis=2)
        weighted = chances * (head.bins * np.arange(head.bins).reshape(1, 1, -1))
        sides = weighted.op("ReduceMean", axes=[2]).reshape(count, 4)
        before, after = sides.part(2, 0, 2), sides.part(2, 2, 4)
        offsets, extents = (after - before) * 0.5 + 0.5, before + after
    else:
        offsets, extents = box.part(2, 0, 2), box.part(2, 2, 4).op("Exp")
    scores = raw.part(2, layout.first_class, layout.channels).op("Sigmoid")
    if head.objectness:
        scores *= raw.part(2, layout.box, layout.first_class).op("Sigmoid")
    return join([(offsets + cells) * (1 / grid), extents * (1 / grid)], 2), scores


def _columns(x: Value, *columns: int) -> Value:
    return join([x.part(2, column, column + 1) for column in columns], 2)
