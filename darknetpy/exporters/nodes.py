"""An ONNX graph under construction, and its tensors, which take Python's arithmetic."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from numpy.typing import DTypeLike
from onnx import helper, numpy_helper

Operand = Any  # a Value, or a number or array that becomes a constant


class Nodes:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.scope = ""  # opens each name, so that a viewer shows a node's layer

    def constant(self, values: Operand, dtype: DTypeLike) -> "Value":
        array = np.asarray(values, dtype)
        name = f"{self.scope}/constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(array, name))
        return Value(self, name, array.dtype)

    def add(self, op: str, inputs: Sequence[str], outputs: int, **attributes: Any) -> list[str]:
        name = f"{self.scope}/{op}{len(self.nodes)}"
        names = [f"{name}_{output}" for output in range(outputs)]
        self.nodes.append(helper.make_node(op, inputs, names, name, **attributes))
        return names

    def rename(self, value: "Value", name: str) -> None:
        for node in self.nodes:
            for names in node.input, node.output:
                names[:] = [name if old == value.name else old for old in names]


@dataclass(frozen=True)
class Value:
    nodes: Nodes
    name: str
    dtype: np.dtype[Any]

    def op(self, op: str, *others: Operand, **attributes: Any) -> "Value":
        """Constants take this value's type. None leaves an optional input out."""
        names = ["" if other is None else self.like(other).name for other in others]
        (name,) = self.nodes.add(op, [self.name, *names], 1, **attributes)
        return Value(self.nodes, name, np.dtype(bool) if op in ("Greater", "Equal") else self.dtype)

    def like(self, other: Operand) -> "Value":
        return other if isinstance(other, Value) else self.nodes.constant(other, self.dtype)

    def cast(self, dtype: DTypeLike) -> "Value":
        dtype = np.dtype(dtype)
        if dtype == self.dtype:
            return self
        cast = self.op("Cast", to=helper.np_dtype_to_tensor_dtype(dtype))
        return Value(self.nodes, cast.name, dtype)

    def integers(self, *values: int) -> "Value":
        return self.nodes.constant(values, np.int64)

    def reshape(self, *sides: int) -> "Value":
        """`sides` are those of one image, so that the batch may have any size."""
        return self.op("Reshape", self.integers(-1, *sides))

    def part(self, axis: int, start: int, stop: int) -> "Value":
        return self.op("Slice", *map(self.integers, (start, stop, axis)))

    def __add__(self, other: Operand) -> "Value":
        return self.op("Add", other)

    def __sub__(self, other: Operand) -> "Value":
        return self.op("Sub", other)

    def __mul__(self, other: Operand) -> "Value":
        return self.op("Mul", other)

    def __truediv__(self, other: Operand) -> "Value":
        return self.op("Div", other)


def join(values: Sequence[Value], axis: int) -> Value:
    return values[0].op("Concat", *values[1:], axis=axis) if values[1:] else values[0]
