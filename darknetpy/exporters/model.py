"""The whole ONNX model: the layers, the decoding, NMS on request, and the metadata."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper

from darknetpy import __version__
from darknetpy.errors import FileError
from darknetpy.exporters.heads import decode
from darknetpy.exporters.layers import Stored, layer_outputs
from darknetpy.exporters.nms import suppress
from darknetpy.exporters.nodes import Nodes, Value, join
from darknetpy.graph.graph import Graph
from darknetpy.graph.layers import IMAGE
from darknetpy.inference.selection import Selection
from darknetpy.model.layers import SharedConvolution, Weighted
from darknetpy.model.parameters import load_network

OPSET = 13  # old enough for the runtimes on small devices

Outputs = Mapping[str, tuple[Value, Sequence[int]]]  # by name, with one image's shape


@dataclass(frozen=True)
class OnnxOptions:
    fp16: bool = False
    dynamic: bool = False
    candidates: int | None = None  # the boxes that enter NMS; None leaves NMS out


def read_stored(graph: Graph, weights: str) -> dict[int, Stored]:
    network = load_network(graph, weights)
    owners = (
        layer.owner if isinstance(layer, SharedConvolution) else layer for layer in network.layers
    )
    return {
        index: [part.numpy() for part in owner.stored()]
        for index, owner in enumerate(owners)
        if isinstance(owner, Weighted)
    }


def build_model(
    graph: Graph, weights: str, metadata: Mapping[str, object], options: OnnxOptions
) -> onnx.ModelProto:
    head, dtype = graph.last_head, np.dtype(np.float16 if options.fp16 else np.float32)
    if graph.stored_floats() * dtype.itemsize >= onnx.checker.MAXIMUM_PROTOBUF:
        raise FileError(
            graph.path, "an ONNX file may hold 2 GB at most. Use -fp16, or a smaller net."
        )
    images = Value(Nodes(), "images", np.dtype(np.float32))
    layers = layer_outputs(graph, read_stored(graph, weights), images, dtype)
    decoded = [decode(graph, head, layers[head.index]) for head in graph.heads]
    boxes, scores = (join(parts, 1) for parts in zip(*decoded, strict=True))
    slots = sum(
        graph.shapes[h.index].height * graph.shapes[h.index].width * h.layout.slots
        for h in graph.heads
    )

    outputs: Outputs = {"boxes": (boxes, (slots, 4)), "scores": (scores, (slots, head.classes))}
    if options.candidates:
        count = min(options.candidates, slots * head.classes)
        selection = Selection.of(graph.net)
        found = suppress(boxes, scores, head.classes, slots, count, selection, head.nms_beta)
        outputs = {"detections": (found, (count, 6))}
        limit = count if count < slots * head.classes else None
        metadata = {**metadata, "has_nms": True, "nms_candidates": limit}
    model = assemble(graph, images, outputs, "batch" if options.dynamic else 1)
    helper.set_model_props(model, {key: json.dumps(value) for key, value in metadata.items()})
    return model


def assemble(graph: Graph, images: Value, outputs: Outputs, batch: int | str) -> onnx.ModelProto:
    def describe(name: str, shape: Sequence[int]) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [batch, *shape])

    nodes = images.nodes
    for name, (value, _) in outputs.items():
        nodes.rename(value, name)
    body = helper.make_graph(
        nodes.nodes,
        "detector",
        [describe(images.name, graph.shapes[IMAGE])],
        [describe(name, shape) for name, (_, shape) in outputs.items()],
        nodes.constants,
    )
    return helper.make_model_gen_version(
        body,
        opset_imports=[helper.make_opsetid("", OPSET)],
        producer_name="darknetpy",
        producer_version=__version__,
    )


def metadata_of(graph: Graph, names: Sequence[str], licence: str | None) -> dict[str, object]:
    net = graph.net
    return {
        "names": list(names),
        "width": net.width,
        "height": net.height,
        "colour": "RGB" if net.channels == 3 else "grey",
        "scale": 1 / 255,
        "pixel_range": net.pixel_range,
        "resize": "bilinear, corners aligned",
        "letter_box": net.letter_box,
        "pad": 0.5,
        "tile": net.tile,
        "tile_overlap": net.tile_overlap,
        "box_format": "centre x, centre y, width, height, as shares of the input",
        "detect_thresh": net.detect_thresh,
        "class_thresh": list(net.class_thresh),
        "nms_thresh": net.nms_thresh,
        "nms_agnostic": net.nms_agnostic,
        "nms_beta": graph.last_head.nms_beta,
        "box_voting": net.box_voting,
        "has_nms": False,
        "nms_candidates": None,
        "licence": licence,
    }
