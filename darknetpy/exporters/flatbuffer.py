"""A LiteRT file under construction, written with the schema in LiteRT's own package."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from darknetpy.inference.exports.packages import import_package

TO_NHWC = [0, 2, 3, 1]
TO_NCHW = [0, 3, 1, 2]


class Quantisation(NamedTuple):
    """A value is (its integer - zero) x scale. There may be a scale for each place on an axis."""

    scales: Sequence[float]
    zero: int = 0
    axis: int = 0


class LiteTensor(NamedTuple):
    number: int
    shape: Sequence[int]  # as it is stored
    is_nhwc: bool = False
    quantisation: Quantisation | None = None

    def axis(self, onnx_axis: int) -> int:
        return TO_NCHW[onnx_axis] if self.is_nhwc else onnx_axis


class LiteModel:
    def __init__(self) -> None:
        self.schema = import_package("ai_edge_litert.schema_py_generated")
        self._graph = self._new("SubGraph", tensors=[], operators=[])
        self._buffers = [self._new("Buffer")]
        self._codes: list[int] = []

    def tensor(self, shape: Sequence[int], is_nhwc: bool = False, **fields: Any) -> LiteTensor:
        number = len(self._graph.tensors)
        self._graph.tensors.append(self._new("Tensor", shape=shape, name=f"t{number}", **fields))
        return LiteTensor(number, shape, is_nhwc)

    def quantised(self, x: LiteTensor, how: Quantisation | None) -> LiteTensor:
        """Declares that `x` holds integers, or with None floats."""
        stored, kinds = self._graph.tensors[x.number], self.schema.TensorType
        if how is None:
            stored.type, stored.quantization = kinds.FLOAT32, None
        else:
            stored.type = kinds.INT8 if stored.type == kinds.FLOAT32 else stored.type
            stored.quantization = self._new(
                "QuantizationParameters",
                scale=list(how.scales),
                zeroPoint=[how.zero] * len(how.scales),
                quantizedDimension=how.axis,
            )
        return x._replace(quantisation=how)

    def constant(self, values: Any, dtype: DTypeLike = np.float32) -> LiteTensor:
        array: NDArray[Any] = np.array(values, dtype, order="C", ndmin=1)
        self._buffers.append(self._new("Buffer", data=array.reshape(-1).view(np.uint8)))
        kind = getattr(self.schema.TensorType, array.dtype.name.upper())
        return self.tensor(array.shape, type=kind, buffer=len(self._buffers) - 1)

    def op(
        self,
        name: str,
        inputs: Sequence[LiteTensor],
        shape: Sequence[int] | None = None,
        options: str = "",
        **fields: Any,
    ) -> LiteTensor:
        """The result has the first input's layout and quantisation, and by default its shape."""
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
        return self.quantised(output, inputs[0].quantisation)

    def finish(self, inputs: dict[str, LiteTensor], outputs: dict[str, LiteTensor]) -> bytes:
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
