"""Our ONNX model as a LiteRT file.

LiteRT's convolutions take NHWC, so a tensor stays in that layout until an operator needs ONNX's.
Likewise a quantised tensor stays in 8 bits until an operator needs floats.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from darknetpy.errors import UsageError
from darknetpy.exporters.flatbuffer import TO_NCHW, TO_NHWC, LiteModel, LiteTensor, Quantisation
from darknetpy.exporters.int8 import FUSED

UNARY = {"Sigmoid": "LOGISTIC", "Tanh": "TANH", "Relu": "RELU", "Exp": "EXP", "Floor": "FLOOR"}
BINARY = {"Add": "ADD", "Sub": "SUB", "Mul": "MUL", "Div": "DIV"}


def to_litert(model: onnx.ModelProto) -> bytes:
    """Its input, `images`, is 1 x height x width x channels."""
    return _Translation(onnx.shape_inference.infer_shapes(model).graph).run()


class _Translation:
    def __init__(self, graph: onnx.GraphProto) -> None:
        self._graph = graph
        self._file = LiteModel()
        self._constants = {x.name: numpy_helper.to_array(x) for x in graph.initializer}
        self._shapes = {
            x.name: [side.dim_value for side in x.type.tensor_type.shape.dim]
            for x in (*graph.input, *graph.value_info, *graph.output)
        }
        self._quantisations = {  # of the tensors that are rounded to 8 bits
            node.input[0]: self._quantisation(node)
            for node in graph.node
            if node.op_type == "QuantizeLinear"
        }
        self._scales: dict[str, NDArray[Any]] = {}  # of the constants that hold integers
        self._floats: dict[int, LiteTensor] = {}  # of quantised tensors, by number
        self._tensors = {"images": self._file.tensor(_in(TO_NHWC, self._shapes["images"]), True)}

    def run(self) -> bytes:
        for node in self._graph.node:
            source, result = node.input[0], node.output[0]
            if source in self._constants:  # DequantizeLinear, of a convolution's parameters
                self._constants[result] = self._constants[source]
                self._scales[result] = self._constants[node.input[1]]
            else:
                self._tensors[result] = self._in_its_precision(node)
        outputs = {x.name: self._tensors[x.name] for x in self._graph.output}
        return self._file.finish({"images": self._tensors["images"]}, outputs)

    def _quantisation(self, node: onnx.NodeProto) -> Quantisation:
        scale, zero = (self._constants[name].item() for name in node.input[1:])
        return Quantisation([scale], zero - 128)  # LiteRT's bytes are signed

    def _in_its_precision(self, node: onnx.NodeProto) -> LiteTensor:
        file, kind = self._file, node.op_type
        inputs = [self._tensors[name] for name in node.input if name in self._tensors]
        if kind in ("QuantizeLinear", "DequantizeLinear"):
            if inputs[0].quantisation:
                return inputs[0]
            return file.quantised(file.op("QUANTIZE", inputs), self._quantisation(node))
        how = self._quantisations.get(node.output[0])
        has_kernel = node.input[1] in self._scales if kind == "Conv" else kind in FUSED
        if how and has_kernel and all(x.quantisation for x in inputs):
            return file.quantised(self._translate(node, *inputs), how)
        return self._translate(node, *map(self._as_floats, inputs))

    def _as_floats(self, x: LiteTensor) -> LiteTensor:
        if x.quantisation and x.number not in self._floats:
            self._floats[x.number] = self._file.quantised(self._file.op("DEQUANTIZE", [x]), None)
        return self._floats.get(x.number, x)

    def _parameter(self, name: str, order: Sequence[int]) -> LiteTensor:
        """A convolution's weights or biases, with their axes in this order."""
        values = self._constants[name].transpose(order)
        tensor = self._file.constant(values, values.dtype)
        if name not in self._scales:
            return tensor
        how = Quantisation(self._scales[name].tolist(), axis=order.index(0))
        return self._file.quantised(tensor, how)

    def _translate(self, node: onnx.NodeProto, x: LiteTensor, *rest: LiteTensor) -> LiteTensor:
        file = self._file
        kind = node.op_type
        given = {x.name: helper.get_attribute_value(x) for x in node.attribute}
        values = [self._constants[name] for name in node.input[1:] if name in self._constants]
        shape = self._shapes[node.output[0]]
        if kind in ("Transpose", "Reshape"):
            if kind == "Transpose":  # a head's, to NHWC
                return self._laid_out(x, True)._replace(is_nhwc=False)
            return file.op(
                "RESHAPE", [self._laid_out(x, False), file.constant(shape, np.int32)], shape
            )
        if len(shape) == 4:
            x = self._laid_out(x, True)
            shape = _in(TO_NHWC, shape)
        others = [self._laid_out(other, x.is_nhwc) for other in rest]
        match kind:
            case _ if kind in UNARY:
                return file.op(UNARY[kind], [x])
            case _ if kind in BINARY:
                (other,) = others or [file.constant(_nhwc(values[0]))]
                return file.op(BINARY[kind], [x, other], shape, kind)
            case "LeakyRelu":
                return file.op("LEAKY_RELU", [x], None, "LeakyRelu", alpha=given["alpha"])
            case "Softplus":  # which mish takes the tanh of, so that 20 is as good as more
                grown = file.op("EXP", [file.op("MINIMUM", [x, file.constant(20)])])
                return file.op("LOG", [file.op("ADD", [grown, file.constant(1)], None, "Add")])
            case "Softmax":
                return file.op("SOFTMAX", [x], None, "Softmax", beta=1.0)
            case "ReduceMean":
                axes = file.constant([x.axis(axis) for axis in given["axes"]], np.int32)
                return file.op("MEAN", [x, axes], shape, "Reducer", keepDims=True)
            case "Concat":
                axis = x.axis(given["axis"])
                return file.op("CONCATENATION", [x, *others], shape, "Concatenation", axis=axis)
            case "Slice":
                start = np.zeros(len(shape))
                start[x.axis(int(values[2][0]))] = values[0][0]
                return file.op(
                    "SLICE", [x, *(file.constant(y, np.int32) for y in (start, shape))], shape
                )
            case "Resize":
                size = file.constant(shape[1:3], np.int32)
                return file.op("RESIZE_NEAREST_NEIGHBOR", [x, size], shape, "ResizeNearestNeighbor")
            case "SpaceToDepth":
                return file.op(
                    "SPACE_TO_DEPTH", [x], shape, "SpaceToDepth", blockSize=given["blocksize"]
                )
            case "MaxPool":
                x, window = self._padded(x, shape, given, -3e38)
                height, width = given["kernel_shape"]
                return file.op(
                    "MAX_POOL_2D",
                    [x],
                    shape,
                    "Pool2D",
                    filterHeight=height,
                    filterWidth=width,
                    **window,
                )
            case "Conv":
                return self._convolution(x, node.input[1:], shape, given)
        raise UsageError(
            f"{node.name.partition('/')[0]} needs ONNX's {kind}, which -format litert does not "
            "write. Use another -format."
        )

    def _convolution(
        self, x: LiteTensor, parameters: Sequence[str], shape: list[int], given: dict[str, Any]
    ) -> LiteTensor:
        file = self._file
        weights, biases = parameters[0], self._parameter(parameters[1], [0])
        filters, channels = self._constants[weights].shape[:2]
        x, window = self._padded(x, shape, given, 0)
        window["dilationHFactor"], window["dilationWFactor"] = given["dilations"]
        if given["group"] > 1 and channels == 1:
            inputs = [x, self._parameter(weights, [1, 2, 3, 0]), biases]
            window["depthMultiplier"] = filters // given["group"]
            return file.op("DEPTHWISE_CONV_2D", inputs, shape, "DepthwiseConv2D", **window)
        inputs = [x, self._parameter(weights, TO_NHWC), biases]
        return file.op("CONV_2D", inputs, shape, "Conv2D", **window)

    def _padded(
        self, x: LiteTensor, shape: list[int], given: dict[str, Any], fill: float
    ) -> tuple[LiteTensor, dict[str, int]]:
        """LiteRT's own SAME padding is free, but is not always Darknet's."""
        file = self._file
        strides = given["strides"]
        pads = np.reshape(given["pads"], (2, 2)).T
        reach = (given["kernel_shape"][0] - 1) * given.get("dilations", [1])[0] + 1
        is_same = all(
            out == math.ceil(side / stride)
            and before == max((out - 1) * stride + reach - side, 0) // 2
            for side, out, stride, before in zip(
                x.shape[1:3], shape[1:3], strides, pads[:, 0], strict=True
            )
        )
        if not is_same:
            amounts = np.pad(pads, ((1, 1), (0, 0)))
            inputs = [x, file.constant(amounts, np.int32)]
            if fill and x.quantisation:
                inputs.append(file.quantised(file.constant(-128, np.int8), x.quantisation))
            elif fill:
                inputs.append(file.constant(fill))
            x = file.op(
                "PADV2" if fill else "PAD", inputs, (x.shape + amounts.sum(axis=1)).tolist()
            )
        padding = file.schema.Padding.SAME if is_same else file.schema.Padding.VALID
        return x, {"padding": padding, "strideH": strides[0], "strideW": strides[1]}

    def _laid_out(self, x: LiteTensor, as_nhwc: bool) -> LiteTensor:
        if x.is_nhwc == as_nhwc:
            return x
        order = TO_NHWC if as_nhwc else TO_NCHW
        turned = self._file.op(
            "TRANSPOSE", [x, self._file.constant(order, np.int32)], _in(order, x.shape)
        )
        return turned._replace(is_nhwc=as_nhwc)


def _in(order: Sequence[int], shape: Sequence[int]) -> list[int]:
    return [shape[axis] for axis in order]


def _nhwc(values: NDArray[Any]) -> NDArray[Any]:
    return values.transpose(TO_NHWC) if values.ndim == 4 else values
