"""Reading an ONNX file into one self-contained model, in fp32 and with a fixed input size."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from onnx import TensorProto, external_data_helper, numpy_helper

from darknetpy import limits
from darknetpy.errors import FileError
from darknetpy.formats.foreign import refuse_checkpoint, stored_size
from darknetpy.system.shell import quote

USUAL_SIZE = 640, 640  # for a file that leaves its size open


class OnnxFile(NamedTuple):
    path: str
    model: onnx.ModelProto
    metadata: dict[str, str]
    input: str
    batch: int
    channels: int
    height: int
    width: int


def read_onnx(path: str) -> OnnxFile:
    refuse_checkpoint(Path(path), quote(path))
    model = _parse(path)
    try:
        _load_external_data(model, path)
        _widen_to_fp32(model)
    except FileError:
        raise
    except Exception as error:  # onnx's errors have no common base
        raise damaged(path, error) from error
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    image = _image_input(model, path)
    width, height = stored_size(metadata) or USUAL_SIZE
    sides = image.type.tensor_type.shape.dim
    for side, default in zip(sides, (1, 3, height, width), strict=True):
        side.dim_value = side.dim_value if side.dim_value > 0 else min(default, limits.SIDE)
    file = OnnxFile(path, model, metadata, image.name, *(side.dim_value for side in sides))
    _check_sizes(file)
    return file


def damaged(path: str, error: Exception, fault: str = "the model is damaged") -> FileError:
    reason = " ".join(str(error).split())[:300]
    return FileError(path, f"{fault} ({reason}). Copy or export it again.")


def _parse(path: str) -> onnx.ModelProto:
    try:
        _check_bytes(path, size := Path(path).stat().st_size)
        with open(path, "rb") as file:
            content = file.read(size)
    except OSError as error:
        problem = f"cannot read the model ({error.strerror}). Check the name."
        raise FileError(path, problem) from error
    problem = (
        f"this is not a whole ONNX model: it starts with {content[:24]!r}, and has "
        f"{len(content):,} bytes. Check the name, or download or export it again."
    )
    try:
        model = onnx.load_model_from_string(content)
    except Exception as error:  # protobuf's, which is not ours to import
        raise FileError(path, problem) from error
    if not model.graph.node or not model.graph.output:
        raise FileError(path, problem)
    if len(model.graph.node) > limits.ONNX_NODES:
        problem = f"the model has more than the limit of {limits.ONNX_NODES:,} nodes."
        raise FileError(path, f"{problem} Check that it is a detector's ONNX file.")
    return model


def _check_bytes(path: str, size: int) -> None:
    if size > limits.ONNX_BYTES:
        raise FileError(
            path,
            f"the model has {size >> 20:,} MB, and the limit is {limits.ONNX_BYTES >> 20:,}. "
            "Check that it is a detector's ONNX file.",
        )


def _tensors(model: onnx.ModelProto) -> Iterator[TensorProto]:
    yield from model.graph.initializer
    for node in model.graph.node:
        yield from (attribute.t for attribute in node.attribute if attribute.HasField("t"))


def _load_external_data(model: onnx.ModelProto, path: str) -> None:
    folder = Path(path).parent.resolve()
    size = 0
    for tensor in filter(external_data_helper.uses_external_data, _tensors(model)):
        where = external_data_helper.ExternalDataInfo(tensor)
        data = (folder / where.location).resolve()
        if not data.is_relative_to(folder) or not data.is_file():
            raise FileError(
                path,
                f"its weights are in {where.location!r}, which is not a file in the model's own "
                "folder. Copy that file beside it, or export the model as one file.",
            )
        size += where.length or data.stat().st_size
        _check_bytes(path, size)
        external_data_helper.load_external_data_for_tensor(tensor, str(folder))
        tensor.data_location = TensorProto.DEFAULT
        del tensor.external_data[:]


def _widen_to_fp32(model: onnx.ModelProto) -> None:
    """So that rounding to 16 bits does not blur the proof."""
    graph = model.graph
    for tensor in _tensors(model):
        if tensor.data_type == TensorProto.FLOAT16:
            values = numpy_helper.to_array(tensor).astype(np.float32)
            tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))
    for node in graph.node:
        for attribute in node.attribute:
            if (node.op_type, attribute.name, attribute.i) == ("Cast", "to", TensorProto.FLOAT16):
                attribute.i = TensorProto.FLOAT
    for end in *graph.input, *graph.output:
        if end.type.tensor_type.elem_type == TensorProto.FLOAT16:
            end.type.tensor_type.elem_type = TensorProto.FLOAT
    del graph.value_info[:]


def _image_input(model: onnx.ModelProto, path: str) -> onnx.ValueInfoProto:
    weights = {tensor.name for tensor in model.graph.initializer}
    inputs: list[onnx.ValueInfoProto] = [x for x in model.graph.input if x.name not in weights]
    if len(inputs) == 1:
        kind = inputs[0].type.tensor_type
        is_planar = len(kind.shape.dim) == 4 and kind.shape.dim[1].dim_value in (0, 1, 3)
        if is_planar and kind.elem_type == TensorProto.FLOAT:
            return inputs[0]
    found = " and ".join(map(onnx.helper.printable_value_info, inputs[:4])) or "nothing"
    raise FileError(
        path,
        f"the model takes {found}. It must take only an image, as floats in the order "
        "batch x channels x height x width. Export it without preprocessing.",
    )


def _check_sizes(file: OnnxFile) -> None:
    if file.batch * file.height * file.width > limits.ONNX_PIXELS:
        raise FileError(
            file.path,
            f"its input is {file.batch} x {file.width} x {file.height} pixels, and the limit is "
            f"{limits.ONNX_PIXELS:,} in all. Export it for one image, at a smaller size.",
        )
    try:
        inferred = onnx.shape_inference.infer_shapes(file.model, data_prop=True).graph
    except Exception as error:
        raise damaged(file.path, error) from error
    for tensor in *inferred.value_info, *inferred.output:
        count = math.prod(side.dim_value for side in tensor.type.tensor_type.shape.dim)
        if count > limits.ONNX_VALUES:
            raise FileError(
                file.path,
                f"its tensor {tensor.name!r} has {count:,} values, and the limit is "
                f"{limits.ONNX_VALUES:,}. Export it for one image, at a smaller size.",
            )
