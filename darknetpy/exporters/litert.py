"""Our ONNX model as a LiteRT flatbuffer, written with the schema in LiteRT's own package.

LiteRT's convolutions take NHWC, so a tensor stays in that layout until an operator needs ONNX's.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from darknetpy.errors import UsageError
from darknetpy.inference.exports.packages import import_package

TO_NHWC = [0, 2, 3, 1]
TO_NCHW = [0, 3, 1, 2]
UNARY = {"Sigmoid": "LOGISTIC", "Tanh": "TANH", "Relu": "RELU", "Exp": "EXP", "Floor": "FLOOR"}
BINARY = {"Add": "ADD", "Sub": "SUB", "Mul": "MUL", "Div": "DIV"}


class _Tensor(NamedTuple):
    number: int
    shape: Sequence[int]  # as it is stored
    is_nhwc: bool = False

    def axis(self, onnx_axis: int) -> int:
        return TO_NCHW[onnx_axis] if self.is_nhwc else onnx_axis


class _Flatbuffer:
    def __init__(self) -> None:
        self.schema = import_package("ai_edge_litert.schema_py_generated")
        self._graph = self._new("SubGraph", tensors=[], operators=[])
        self._buffers = [self._new("Buffer")]
        self._codes: list[int] = []

    def tensor(self, shape: Sequence[int], is_nhwc: bool = False, **fields: Any) -> _Tensor:
        number = len(self._graph.tensors)
        self._graph.tensors.append(self._new("Tensor", shape=shape, name=f"t{number}", **fields))
        return _Tensor(number, shape, is_nhwc)

    def constant(self, values: Any, dtype: type = np.float32) -> _Tensor:
        array: NDArray[Any] = np.array(values, dtype, order="C", ndmin=1)
        self._buffers.append(self._new("Buffer", data=array.reshape(-1).view(np.uint8)))
        kind = getattr(self.schema.TensorType, array.dtype.name.upper())
        return self.tensor(array.shape, type=kind, buffer=len(self._buffers) - 1)

    def op(
        self,
        name: str,
        inputs: Sequence[_Tensor],
        shape: Sequence[int] | None = None,
        options: str = "",
        **fields: Any,
    ) -> _Tensor:
        """The result has the first input's layout, and by default its shape."""
        output = self.tensor(shape or inputs[0].shape, inputs[0].is_nhwc)
        code = getattr(self.schema.BuiltinOperator, name)
        if code not in self._codes:
            self._codes.append(code)
        numbers = [x.number for x in inputs]
        operator = self._new(
            "Operator", opcodeIndex=self._codes.index(code), inputs=numbers, outputs=[output.number]
        )
        if options:
            operator.builtinOptionsType = getattr(self.schema.BuiltinOptions, f"{options}Options")
            operator.builtinOptions = self._new(f"{options}Options", **fields)
        self._graph.operators.append(operator)
        return output

    def finish(self, inputs: dict[str, _Tensor], outputs: dict[str, _Tensor]) -> bytes:
        ends = {}
        for side, tensors in ("inputs", inputs), ("outputs", outputs):
            setattr(self._graph, side, [x.number for x in tensors.values()])
            ends[side] = [
                self._new("TensorMap", name=name, tensorIndex=x.number)
                for name, x in tensors.items()
            ]
        codes = [
            self._new("OperatorCode", builtinCode=x, deprecatedBuiltinCode=min(x, 127))
            for x in self._codes
        ]
        model = self._new(
            "Model",
            version=3,
            operatorCodes=codes,
            subgraphs=[self._graph],
            buffers=self._buffers,
            signatureDefs=[self._new("SignatureDef", signatureKey="serving_default", **ends)],
        )
        builder = import_package("flatbuffers").Builder()
        builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
        return bytes(builder.Output())

    def _new(self, table: str, **fields: Any) -> Any:
        made = getattr(self.schema, f"{table}T")()
        vars(made).update(fields)
        return made


def to_litert(model: onnx.ModelProto) -> bytes:
    """Its input, `images`, is 1 x height x width x channels."""
    return _Translation(onnx.shape_inference.infer_shapes(model).graph).run()


class _Translation:
    def __init__(self, graph: onnx.GraphProto) -> None:
        self._graph = graph
        self._file = _Flatbuffer()
        self._constants = {x.name: numpy_helper.to_array(x) for x in graph.initializer}
        self._shapes = {
            x.name: [side.dim_value for side in x.type.tensor_type.shape.dim]
            for x in (*graph.input, *graph.value_info, *graph.output)
        }
        self._tensors = {"images": self._file.tensor(_in(TO_NHWC, self._shapes["images"]), True)}

    def run(self) -> bytes:
        for node in self._graph.node:
            self._tensors[node.output[0]] = self._translate(node)
        outputs = {x.name: self._tensors[x.name] for x in self._graph.output}
        return self._file.finish({"images": self._tensors["images"]}, outputs)

    def _translate(self, node: onnx.NodeProto) -> _Tensor:
        file = self._file
        kind = node.op_type
        given = {x.name: helper.get_attribute_value(x) for x in node.attribute}
        x = self._tensors[node.input[0]]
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
        others = [
            self._laid_out(self._tensors[name], x.is_nhwc)
            for name in node.input[1:]
            if name in self._tensors
        ]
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
                return self._convolution(x, values, shape, given)
        raise UsageError(
            f"{node.name.partition('/')[0]} needs ONNX's {kind}, which -format litert does not "
            "write. Use another -format."
        )

    def _convolution(
        self, x: _Tensor, values: list[NDArray[Any]], shape: list[int], given: dict[str, Any]
    ) -> _Tensor:
        file = self._file
        weights, biases = values
        x, window = self._padded(x, shape, given, 0)
        window["dilationHFactor"], window["dilationWFactor"] = given["dilations"]
        if given["group"] > 1 and weights.shape[1] == 1:
            inputs = [x, file.constant(weights.transpose(1, 2, 3, 0)), file.constant(biases)]
            window["depthMultiplier"] = len(weights) // given["group"]
            return file.op("DEPTHWISE_CONV_2D", inputs, shape, "DepthwiseConv2D", **window)
        inputs = [x, file.constant(_nhwc(weights)), file.constant(biases)]
        return file.op("CONV_2D", inputs, shape, "Conv2D", **window)

    def _padded(
        self, x: _Tensor, shape: list[int], given: dict[str, Any], fill: float
    ) -> tuple[_Tensor, dict[str, int]]:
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
            inputs = [x, file.constant(amounts, np.int32), *([file.constant(fill)] if fill else [])]
            x = file.op(
                "PADV2" if fill else "PAD", inputs, (x.shape + amounts.sum(axis=1)).tolist()
            )
        padding = file.schema.Padding.SAME if is_same else file.schema.Padding.VALID
        return x, {"padding": padding, "strideH": strides[0], "strideW": strides[1]}

    def _laid_out(self, x: _Tensor, as_nhwc: bool) -> _Tensor:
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
