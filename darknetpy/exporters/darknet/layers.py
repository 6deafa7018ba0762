"""Each layer as stock sections, with only the keys that detection needs.

hank-ai's Darknet aborts on a key that it does not read, so nothing is copied from the cfg's text.
"""

from dataclasses import fields

import numpy as np
from numpy.typing import NDArray

from darknetpy.exporters.darknet import anchor_free
from darknetpy.exporters.darknet.stock import StockNet
from darknetpy.graph import heads, layers
from darknetpy.graph.graph import SECTIONS, Graph

# Darknet reads these as the specs hold them.
KEYS = (
    *("batch_normalize", "filters", "groups", "group_id", "size", "stride", "padding", "dilation"),
    *("activation", "weights_type", "weights_normalization", "scale_wh", "scale"),
    *("classes", "anchors", "scale_x_y", "new_coords", "softmax"),
)
DEFAULTS = {
    **dict.fromkeys(("batch_normalize", "group_id", "scale_wh", "new_coords"), 0),
    **dict.fromkeys(("groups", "dilation", "scale", "scale_x_y"), 1),
    **dict.fromkeys(("weights_type", "weights_normalization"), "none"),
}
NAMES = {spec: name for name, spec in SECTIONS.items()} | {heads.GaussianYolo: "Gaussian_yolo"}
AVX_LANES = 8


def stock_net(graph: Graph, weights: NDArray[np.float32]) -> StockNet:
    sizes = {key: getattr(graph.net, key) for key in ("width", "height", "channels", "letter_box")}
    net = StockNet({"batch": 1, "subdivisions": 1, **sizes})
    places: list[int] = []  # of each layer's output, in the new net
    start = 0
    for layer in graph.layers:
        stop = start + layer.stored_floats(graph.input_channels(layer))
        name, keys = NAMES[type(layer)], _keys(layer, places)
        shape = graph.shapes[layer.index]
        if isinstance(layer, heads.AnchorFree):
            cell = graph.net.width / shape.width, graph.net.height / shape.height
            name, keys = "yolo", keys | anchor_free.lower(net, layer, cell) | {"num": 1, "mask": 0}
        elif isinstance(layer, layers.Maxpool) and _pools_wrongly(layer, shape.width):
            # The same windows, of an input twice the size, take Darknet's plain loop.
            net.add("upsample", {"stride": 2})
            keys = {"size": 2 * layer.size - 1, "stride": 2, "padding": 2 * layer.padding}
        places.append(net.add(name, keys, weights[start:stop]))
        start = stop
    return net


def _pools_wrongly(pool: layers.Maxpool, width: int) -> bool:
    """Both forks' AVX loop for stride 1 leaves out inputs near the left edge."""
    is_centred = pool.padding > 0 and pool.padding % 2 == 0
    return pool.stride_x == pool.stride_y == 1 and is_centred and width >= AVX_LANES + pool.size


def _keys(layer: layers.Layer, places: list[int]) -> dict[str, object]:
    held = {field.name for field in fields(layer)}
    values = {key: getattr(layer, key) for key in KEYS if key in held}
    keys = {key: value for key, value in values.items() if value != DEFAULTS.get(key)}
    if isinstance(layer, layers.Convolutional | layers.Pool):
        x, y = layer.stride_x, layer.stride_y
        keys |= {"stride": x} if x == y else {"stride_x": x, "stride_y": y}
    match layer:
        case layers.Convolutional() if layer.share_index is not None:
            keys["share_index"] = places[layer.share_index]
        case layers.Route():
            keys["layers"] = tuple(places[link] for link in layer.inputs)
        case layers.Shortcut() | layers.Product():
            keys["from"] = tuple(places[link] for link in layer.inputs[1:])
        case heads.Head():
            keys["num"] = len(layer.anchors) // 2
            if not isinstance(layer, heads.Region):
                keys["mask"] = layer.mask
            if layer.nms_beta is not None:
                keys |= {"nms_kind": "diounms", "beta_nms": layer.nms_beta}
    return keys
