"""Translating a graph's body, node by node."""

from typing import Any

from onnx import NodeProto, helper

from darknetpy.conversion.anatomy import SUPPORTED, Anatomy, described
from darknetpy.conversion.image import Pixels, image_layer
from darknetpy.conversion.layers import DraftLayer, FeatureMap, UnsupportedError
from darknetpy.conversion.operators import OPERATORS, Node, Stack
from darknetpy.conversion.reference import ReferenceRun
from darknetpy.errors import FileError

ALL_MAPS = ("Add", "Mul", "Concat")  # of the other operators, only the first input is a map


def translate_body(
    anatomy: Anatomy, reference: ReferenceRun, pixels: Pixels
) -> dict[str, DraftLayer]:
    """The last convolutions, by their tensors' names. They lead back to all the other layers."""
    file = anatomy.file
    values: dict[str, Any] = {"": None, **reference.constants}
    values[file.input] = image_layer(file.channels, pixels).output
    for node in anatomy.body:
        try:
            results = _translate(node, [values[name] for name in node.input], reference)
        except UnsupportedError as reason:
            problem = f"cannot convert {described(node)}, because {reason}. {SUPPORTED}"
            raise FileError(file.path, problem) from None
        values.update(zip(node.output, results, strict=False))
    return {name: values[name].layer for name in anatomy.last_convolutions}


def _translate(node: NodeProto, inputs: list[Any], reference: ReferenceRun) -> list[Any]:
    _check_inputs(node, inputs)
    attributes = {x.name: helper.get_attribute_value(x) for x in node.attribute}
    shapes = [reference.shapes[name] for name in node.output if name]
    facts = Node(attributes, reference.shapes[node.input[0]], shapes)
    result = OPERATORS[node.op_type](facts, *inputs)
    return result if isinstance(result, list) else [result]


def _check_inputs(node: NodeProto, inputs: list[Any]) -> None:
    maps = len(inputs) if node.op_type in ALL_MAPS else 1
    kinds = {"Concat": FeatureMap | Stack, "ReduceSum": Stack}.get(node.op_type, FeatureMap)
    if not all(isinstance(x, kinds) for x in inputs[:maps]):
        raise UnsupportedError("it works on a constant, or on another shape than a feature map's")
    if any(isinstance(x, FeatureMap | Stack) for x in inputs[maps:]):
        raise UnsupportedError("its settings depend on the image")
