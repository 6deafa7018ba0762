"""Quantising a model's convolutions to 8 bits, but for those that measurement shows to need more.

The result has ONNX's QuantizeLinear and DequantizeLinear round each such layer, to be fused.
onnxruntime's own tool calibrates anew for every choice of layers, and here a hundred are tried.
"""

import copy
from collections.abc import Callable, Collection, Sequence

import numpy as np
import onnx
from onnx import helper, numpy_helper

from darknetpy import progress
from darknetpy.exporters.nodes import Nodes
from darknetpy.inference.exports.sessions import OnnxSession
from darknetpy.inference.resize import Floats

TRIAL_IMAGES = 4  # on which each layer's harm is measured
FLOAT_SHARES = (0, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 1)  # of the convolutions, tried in turn
# After a convolution, these have 8-bit kernels too.
FUSED = ("LeakyRelu", "Relu", "Add", "MaxPool")


class Quantiser:
    def __init__(self, model: onnx.ModelProto, inputs: Sequence[Floats], threads: int) -> None:
        """`model` gives boxes and scores, and `inputs` are training images as it takes them."""
        self._model = model
        self._inputs = inputs
        self._threads = threads
        self.convolutions = [node.name for node in model.graph.node if node.op_type == "Conv"]
        self._ranges = self._calibrate()

    def choose(self, is_good: Callable[[onnx.ModelProto], bool]) -> list[str]:
        """The convolutions to quantise: as many of the most harmless as `is_good` allows."""
        trial = self._inputs[:: max(len(self._inputs) // TRIAL_IMAGES, 1)][:TRIAL_IMAGES]
        expected = self._outputs(self._model, trial)
        harm = {}
        with progress.bar("trying layers", len(self.convolutions), unit="layer") as bar:
            for name in self.convolutions:
                outputs = self._outputs(self.quantised(self._model, [name]), trial)
                harm[name] = sum(map(_harm, expected, outputs))
                bar.advance()
        worst_first = sorted(harm, key=lambda name: -harm[name])
        counts = dict.fromkeys(round(share * len(harm)) for share in FLOAT_SHARES)
        choices = (worst_first[count:] for count in counts)
        return next(x for x in choices if not x or is_good(self.quantised(self._model, x)))

    def quantised(self, model: onnx.ModelProto, chosen: Collection[str]) -> onnx.ModelProto:
        """`model` has the calibrated one's layers, but may end otherwise."""
        result = copy.deepcopy(model)
        graph = result.graph
        rounded = self._tensors_of(model, chosen)
        constants = {tensor.name: tensor for tensor in graph.initializer}
        nodes = Nodes()
        nodes.scope = "int8"
        stored: dict[str, list[str]] = {}  # a tensor's bytes, scale and zero point
        for node in graph.node:
            for place, name in enumerate(node.input):
                if name in rounded:
                    if name not in stored:
                        scale, zero = self._grid(name)
                        grid = [
                            nodes.constant(scale, np.float32).name,
                            nodes.constant(zero, np.uint8).name,
                        ]
                        stored[name] = [*nodes.add("QuantizeLinear", [name, *grid], 1), *grid]
                    (node.input[place],) = nodes.add("DequantizeLinear", stored[name], 1)
                    if place == 0 and node.name in chosen:
                        weights, biases = (
                            numpy_helper.to_array(constants.pop(x)) for x in node.input[1:]
                        )
                        node.input[1:] = _parameters(nodes, weights, biases, self._grid(name)[0])
            nodes.nodes.append(node)
        body = helper.make_graph(
            nodes.nodes,
            graph.name,
            graph.input,
            graph.output,
            [*constants.values(), *nodes.constants],
        )
        graph.CopyFrom(body)
        return result

    def _tensors_of(self, model: onnx.ModelProto, chosen: Collection[str]) -> set[str]:
        tensors: set[str] = set()
        for node in model.graph.node:
            # OpenCV 5.1 fails on a pool that is left in float among quantised layers.
            if node.name in chosen or (chosen and node.op_type == "MaxPool"):
                tensors |= {node.input[0], node.output[0]}
            elif node.op_type in FUSED and tensors.issuperset(node.input):
                tensors.add(node.output[0])
        return tensors

    def _calibrate(self) -> dict[str, tuple[float, float]]:
        """Each tensor's least and greatest value, of which a few images may have more."""
        probe = copy.deepcopy(self._model)
        names = sorted(self._tensors_of(probe, self.convolutions) - {"images"})
        del probe.graph.output[:]
        probe.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
        session = OnnxSession(probe.SerializeToString(), self._threads)
        ends = np.array(
            [[(x.min(), x.max()) for x in session.run(image)] for image in self._inputs]
        )
        lows = np.quantile(ends[..., 0], 0.25, axis=0).tolist()
        highs = np.quantile(ends[..., 1], 0.75, axis=0).tolist()
        ranges = {"images": (0.0, 1.0)} | dict(
            zip(names, zip(lows, highs, strict=True), strict=True)
        )
        for node in probe.graph.node:
            if node.op_type == "MaxPool":  # it only picks among bytes
                ranges[node.output[0]] = ranges[node.input[0]]
        return ranges

    def _grid(self, tensor: str) -> tuple[float, int]:
        low, high = self._ranges[tensor]
        scale = max((max(high, 0) - min(low, 0)) / 255, 1e-12)
        return scale, round(-min(low, 0) / scale)

    def _outputs(self, model: onnx.ModelProto, inputs: Sequence[Floats]) -> list[Sequence[Floats]]:
        session = OnnxSession(model.SerializeToString(), self._threads)
        return [session.run(image) for image in inputs]


def _parameters(nodes: Nodes, weights: Floats, biases: Floats, input_scale: float) -> list[str]:
    # Without VNNI, x86 adds two products in 16 bits, which 8-bit weights would overflow.
    limit = 127 if weights.shape[1] == 1 else 64
    scales = np.abs(weights).max(axis=(1, 2, 3)) / limit
    scales = np.maximum(scales, np.abs(biases) / input_scale / 2**30 + 1e-20)
    names = []
    for values, own, dtype in (weights, scales, np.int8), (biases, scales * input_scale, np.int32):
        whole = (values.T / own).T.round()
        parts = (whole, dtype), (own, np.float32), (np.zeros(len(own)), dtype)
        inputs = [nodes.constant(*part).name for part in parts]
        names += nodes.add("DequantizeLinear", inputs, 1, axis=0)
    return names


def _harm(expected: Sequence[Floats], outputs: Sequence[Floats]) -> float:
    """The squared change of the scores, and of the boxes that have a score, over their size."""
    boxes, scores = expected
    sizes = np.tile(boxes[..., 2:], 2).clip(1e-3, 1)
    with np.errstate(all="ignore"):
        moves = np.nan_to_num(np.square((outputs[0] - boxes) / sizes).clip(0, 1)).sum(axis=2)
    return float(np.square(outputs[1] - scores).sum() + (moves * scores.max(axis=2) ** 2).sum())
