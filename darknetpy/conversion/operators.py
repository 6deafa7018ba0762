"""A function for each ONNX operator of a net's body. Each takes its node and then its inputs."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from darknetpy.conversion import image
from darknetpy.conversion.layers import DraftLayer, FeatureMap, UnsupportedError

Constant = NDArray[Any]
LEAKY_SLOPES = {0: "relu", 0.01: "relie", 0.1: "leaky"}
# x times a function of x. Darknet has no softplus, so that one cannot stay in a net.
GATED = {"logistic": "swish", "tanh of softplus": "mish"}


class Node(NamedTuple):
    attributes: dict[str, Any]
    source: tuple[int, ...]  # the shape of its first input
    shapes: list[tuple[int, ...]]  # of its outputs

    def square(self, name: str, default: int) -> int:
        """An attribute that must be the same for each direction and side."""
        values = set(self.attributes.get(name, [default]))
        if len(values) > 1:
            raise UnsupportedError(f"its {name} differ: {self.attributes[name]}")
        return int(values.pop())

    def padding(self) -> int:
        if self.attributes.get("auto_pad", b"NOTSET") not in (b"NOTSET", b"VALID"):
            raise UnsupportedError("it has auto_pad")
        return self.square("pads", 0)

    def require_channel_axis(self) -> None:
        if self.attributes.get("axis", 0) not in (1, -3) or len(self.source) != 4:
            raise UnsupportedError("it works along another axis than the channels")


class Stack(NamedTuple):
    """Feature maps along a new first axis, on their way to being summed."""

    maps: Sequence[FeatureMap]


def conv(
    node: Node, x: FeatureMap, weights: Constant, biases: Constant | None = None
) -> FeatureMap:
    if weights.ndim != 4 or weights.shape[2] != weights.shape[3]:
        raise UnsupportedError("its filters are not square")
    filters, size, dilation = len(weights), weights.shape[2], node.square("dilations", 1)
    if dilation > 1 and 2 * node.padding() != dilation * (size - 1):
        raise UnsupportedError("it has dilation without the padding that keeps the size")
    keys = {
        "filters": filters,
        "groups": node.attributes.get("group", 1),
        "size": size,
        "stride": node.square("strides", 1),
        "dilation": dilation,
        "padding": node.padding() // dilation,
        "activation": "linear",
    }
    biases = np.zeros(filters, np.float32) if biases is None else biases
    layer = DraftLayer("convolutional", filters, (x,), keys, weights, biases)
    return (image.first_convolution(layer) if image.is_image(x) else layer).output


def batch_normalization(
    node: Node, x: FeatureMap, scale: Constant, bias: Constant, mean: Constant, variance: Constant
) -> FeatureMap:
    layer = _linear(x, "convolutional")
    gain = scale / np.sqrt(variance + node.attributes.get("epsilon", 1e-5))
    weights = layer.weights * gain[:, None, None, None]
    return layer.with_filters(weights, (layer.biases - mean) * gain + bias).output


def _linear(x: FeatureMap, *kinds: str) -> DraftLayer:
    if x.layer is None or x.layer.kind not in kinds or x.layer.keys["activation"] != "linear":
        raise UnsupportedError("it does not come straight after a convolution")
    return x.layer


def _activated(x: FeatureMap, activation: str) -> FeatureMap:
    layer = _linear(x, "convolutional", "shortcut")
    return replace(layer.with_keys(activation=activation), before_activation=layer).output


def _activation(name: str) -> Callable[[Node, FeatureMap], FeatureMap]:
    def operator(node: Node, x: FeatureMap) -> FeatureMap:
        return _activated(x, name)

    return operator


def leaky_relu(node: Node, x: FeatureMap) -> FeatureMap:
    slope = round(node.attributes.get("alpha", 0.01), 6)
    if slope not in LEAKY_SLOPES:
        raise UnsupportedError(f"its slope is {slope}, and Darknet's are 0.1 and 0.01")
    return _activated(x, LEAKY_SLOPES[slope])


def tanh(node: Node, x: FeatureMap) -> FeatureMap:
    if x.layer and x.layer.keys.get("activation") == "softplus":
        return x.layer.with_keys(activation="tanh of softplus").output
    return _activated(x, "tanh")


def mul(node: Node, a: FeatureMap, b: FeatureMap) -> FeatureMap:
    for x, gate in (a, b.layer), (b, a.layer):
        is_gate = gate and x.layer and gate.before_activation is x.layer
        if gate and is_gate and gate.keys["activation"] in GATED:
            return _activated(x, GATED[gate.keys["activation"]])
    raise UnsupportedError("it is not part of a SiLU or a Mish")


def _sum(maps: Sequence[FeatureMap]) -> FeatureMap:
    if len({x.width for x in maps}) > 1:
        raise UnsupportedError("it broadcasts")
    return DraftLayer("shortcut", maps[0].width, tuple(maps), {"activation": "linear"}).output


def add(node: Node, a: FeatureMap, b: FeatureMap) -> FeatureMap:
    return _sum([a, b])


def unsqueeze(node: Node, x: FeatureMap, axes: Constant | None = None) -> Stack:
    return Stack([x])


def reduce_sum(node: Node, x: Stack, axes: Constant | None = None) -> FeatureMap:
    if node.shapes[0] != node.source[1:]:
        raise UnsupportedError("it does not sum whole feature maps")
    return _sum(x.maps)


def concat(node: Node, *parts: FeatureMap | Stack) -> FeatureMap | Stack:
    maps = [x for x in parts if isinstance(x, FeatureMap)]
    if not maps and node.attributes["axis"] == 0:
        return Stack([x for stack in parts if isinstance(stack, Stack) for x in stack.maps])
    node.require_channel_axis()
    return FeatureMap.joined(maps)


def split(node: Node, x: FeatureMap, sizes: Constant | None = None) -> list[FeatureMap]:
    node.require_channel_axis()
    ends = accumulate((shape[1] for shape in node.shapes), initial=0)
    return [x.part(start, stop) for start, stop in pairwise(ends)]


def slice_(node: Node, x: FeatureMap, *inputs: Constant | None) -> FeatureMap:
    given = dict(node.attributes)  # which is where they are before opset 10
    given.update(zip(("starts", "ends", "axes", "steps"), inputs, strict=False))
    starts, ends = given["starts"], given["ends"]
    axes, steps = given.get("axes"), given.get("steps")
    for number, axis in enumerate(range(len(starts)) if axes is None else axes):
        length = node.source[axis]
        step = 1 if steps is None else int(steps[number])
        kept = range(length)[int(starts[number]) : int(ends[number]) : step]
        if kept == range(length):
            continue
        if axis % 4 == 1 and step == 1:
            x = x.part(kept.start, kept.stop)
        elif axis % 4 > 1 and len(kept) * step == length:
            x = image.subsampled(x, "rows" if axis % 4 == 2 else "columns", kept.start, step)
        else:
            raise UnsupportedError("it crops or reorders a feature map")
    return x


def _pool(kind: str, node: Node, x: FeatureMap) -> FeatureMap:
    size, stride, padding = (
        node.square("kernel_shape", 1),
        node.square("strides", 1),
        node.padding(),
    )
    sides = tuple((side + 2 * padding - size) // stride + 1 for side in node.source[2:])
    if sides != node.shapes[0][2:] or len(node.shapes) > 1:
        raise UnsupportedError("it has ceil_mode, dilation or indices")
    keys = {"size": size, "stride": stride, "padding": 2 * padding}
    return DraftLayer(kind, x.width, (x,), keys).output


def max_pool(node: Node, x: FeatureMap) -> FeatureMap:
    return _pool("maxpool", node, x)


def average_pool(node: Node, x: FeatureMap) -> FeatureMap:
    if node.padding() and node.attributes.get("count_include_pad"):
        raise UnsupportedError("its mean counts the padding")
    return _pool("local_avgpool", node, x)


def resize(node: Node, x: FeatureMap, *sizes: Constant | None) -> FeatureMap:
    stride = node.shapes[0][2] // node.source[2]
    scaled = (*node.source[:2], *(side * stride for side in node.source[2:]))
    if node.attributes.get("mode", b"nearest") != b"nearest" or scaled != node.shapes[0]:
        raise UnsupportedError("it does not simply repeat each pixel")
    return x if stride == 1 else DraftLayer("upsample", x.width, (x,), {"stride": stride}).output


def identity(node: Node, x: FeatureMap, *settings: Constant | None) -> FeatureMap:
    """Exporters also leave casts to float, and pads of no width."""
    if node.shapes[0] != node.source:
        raise UnsupportedError("it changes the size of a feature map")
    return x


OPERATORS: dict[str, Callable[..., FeatureMap | Stack | list[FeatureMap]]] = {
    "Conv": conv,
    "BatchNormalization": batch_normalization,
    "Relu": _activation("relu"),
    "Sigmoid": _activation("logistic"),
    "Softplus": _activation("softplus"),
    "Swish": _activation("swish"),
    "Mish": _activation("mish"),
    "LeakyRelu": leaky_relu,
    "Tanh": tanh,
    "Mul": mul,
    "Add": add,
    "Unsqueeze": unsqueeze,
    "ReduceSum": reduce_sum,
    "Concat": concat,
    "Split": split,
    "Slice": slice_,
    "MaxPool": max_pool,
    "AveragePool": average_pool,
    "Resize": resize,
    "Upsample": resize,
    "Identity": identity,
    "Cast": identity,
    "Pad": identity,
}
