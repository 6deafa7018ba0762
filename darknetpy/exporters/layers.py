"""Each layer that is not a head, as ONNX operators on NCHW tensors."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from numpy.typing import DTypeLike, NDArray

from darknetpy.exporters.activations import ACTIVATIONS
from darknetpy.exporters.nodes import Value, join
from darknetpy.graph import layers as specs
from darknetpy.graph.graph import Graph
from darknetpy.graph.heads import Head
from darknetpy.graph.layers import IMAGE, Shape
from darknetpy.ops.shortcut import coefficients

Stored = Sequence[NDArray[np.float32]]  # a layer's arrays, as a .weights file has them

NORM_EPSILON = 1e-5


def layer_outputs(
    graph: Graph, stored: Mapping[int, Stored], image: Value, dtype: DTypeLike
) -> dict[int, Value]:
    """By index. A head's is its input, which like the layers that make it is always in fp32."""
    outputs = {IMAGE: image}
    exact = graph.in_fp32 | {head.index - 1 for head in graph.heads}
    for spec in graph.layers:
        image.nodes.scope = f"layer{spec.index}"
        inputs = [
            outputs[i].cast(np.float32 if spec.index in exact else dtype) for i in spec.inputs
        ]
        shapes = [graph.shapes[i] for i in spec.inputs]
        outputs[spec.index] = _layer(spec, inputs, shapes, stored.get(spec.index, ()))
    return outputs


def _layer(spec: specs.Layer, inputs: list[Value], shapes: list[Shape], stored: Stored) -> Value:
    x, (channels, height, width) = inputs[0], shapes[0]
    match spec:
        case specs.Convolutional():
            return ACTIVATIONS[spec.activation](_convolution(spec, x, stored))
        case specs.Shortcut():
            return ACTIVATIONS[spec.activation](_shortcut(spec, inputs, shapes, stored))
        case specs.Product():
            return ACTIVATIONS[spec.activation](inputs[1] * x)
        case specs.Route():
            return join([_group(spec, *pair) for pair in zip(inputs, shapes, strict=True)], 1)
        case specs.Pool():
            before = spec.padding // 2
            return x.op(
                "MaxPool" if isinstance(spec, specs.Maxpool) else "AveragePool",
                kernel_shape=[spec.size] * 2,
                strides=[spec.stride_y, spec.stride_x],
                pads=[before] * 2 + [spec.padding - before] * 2,
            )
        case specs.Avgpool():
            return x.op("GlobalAveragePool")
        case specs.Upsample():
            x = x.op(
                "Resize",
                None,
                x.nodes.constant([1, 1, spec.stride, spec.stride], np.float32),
                mode="nearest",
                coordinate_transformation_mode="asymmetric",
                nearest_mode="floor",
            )
            return x if spec.scale == 1 else x * spec.scale
        case specs.Reorg():
            # It reads its input's memory as a larger image with fewer channels.
            x = x.reshape(channels // spec.stride**2, height * spec.stride, width * spec.stride)
            return x.op("SpaceToDepth", blocksize=spec.stride).reshape(*spec.shape(shapes))
        case specs.Reorg3d():
            return x.op("SpaceToDepth", blocksize=spec.stride)
        case specs.Dropout() | Head():
            return x
    raise TypeError(f"no operators stand for {spec}")


def _convolution(spec: specs.Convolutional, x: Value, stored: Stored) -> Value:
    biases, *norm, weights = (part.astype(np.float64) for part in stored)
    if norm:
        scales, means, variances = norm
        gains = scales / np.sqrt(variances + NORM_EPSILON)
        weights, biases = weights * gains[:, None, None, None], biases - means * gains
    if max(np.abs(weights).max(), np.abs(biases).max()) > np.finfo(x.dtype).max:
        raise spec.error(f"has weights too large for {x.dtype}. Export without -fp16.")
    return x.op(
        "Conv",
        weights,
        biases,
        kernel_shape=[spec.size] * 2,
        strides=[spec.stride_y, spec.stride_x],
        pads=[spec.padding * spec.dilation] * 4,
        dilations=[spec.dilation] * 2,
        group=spec.groups,
    )


def _group(spec: specs.Route, x: Value, shape: Shape) -> Value:
    size = shape.channels // spec.groups
    return x if spec.groups == 1 else x.part(1, spec.group_id * size, (spec.group_id + 1) * size)


def _shortcut(
    spec: specs.Shortcut, inputs: list[Value], shapes: list[Shape], stored: Stored
) -> Value:
    terms, wanted = [], shapes[0].channels
    for x, (channels, _, _) in zip(inputs, shapes, strict=True):
        if channels > wanted:
            x = x.part(1, 0, wanted)
        elif channels < wanted:
            x = x.op("Pad", x.integers(0, 0, 0, 0, 0, wanted - channels, 0, 0))
        terms.append(x)
    if stored:
        factors = coefficients(torch.from_numpy(stored[0]), spec.weights_normalization).numpy()
        terms = [x * row.reshape(1, -1, 1, 1) for x, row in zip(terms, factors, strict=True)]
    return sum(terms[1:], terms[0])
