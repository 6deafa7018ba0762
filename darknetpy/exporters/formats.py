"""From our ONNX model to each format's files, through that format's own package."""

import json
import re
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from darknetpy.errors import DarknetError
from darknetpy.exporters.darknet.files import HEADING
from darknetpy.formats.outputs import ONNX, OutputKind, starting
from darknetpy.inference.exports.packages import import_package
from darknetpy.inference.exports.sessions import OPENVINO_KEY, last_line
from darknetpy.system import child

if TYPE_CHECKING:
    from onnx import ModelProto

Shapes = dict[str, tuple[int | str, ...]]

MOST_CANDIDATES = 4096  # of NMS in a model, whose cost grows with their square
CONVERSION_SECONDS = 1800
# In its .param file. The proof would refuse a model with any of them.
PNNX_SLIPS = (
    (r"^(Pooling .* 5=)0", r"\g<1>1"),  # rounds its size up
    (r"^(Padding .*\nPooling .* 13=)\d+(.* 3=)\d+", r"\g<1>0\g<2>0"),  # pads twice
    (r"^(Reorg .* 0=\d+).*", r"\1 1=1"),  # orders its channels as torch does
)


def metadata_text(model: "ModelProto") -> str:
    return json.dumps(
        {entry.key: json.loads(entry.value) for entry in model.metadata_props}, indent=1
    )


def _write_onnx(model: "ModelProto", path: Path, fp16: bool) -> None:
    path.write_bytes(model.SerializeToString())


def _write_openvino(model: "ModelProto", path: Path, fp16: bool) -> None:
    openvino = import_package("openvino")
    converted = openvino.Core().read_model(model.SerializeToString())
    converted.set_rt_info(metadata_text(model), OPENVINO_KEY)
    try:
        openvino.save_model(converted, path, compress_to_fp16=fp16)
    except RuntimeError as error:  # which is all that it raises on a full disk
        raise OSError(last_line(error)) from error


def _write_ncnn(model: "ModelProto", path: Path, fp16: bool) -> None:
    source = path.with_name("source.onnx")
    source.write_bytes(model.SerializeToString())
    converter = str(metadata.distribution("pnnx").locate_file("pnnx/pnnx"))
    outcome = child.run([converter, str(source), f"fp16={int(fp16)}"], CONVERSION_SECONDS)
    for suffix in ".param", ".bin":
        made = source.with_suffix(f".ncnn{suffix}")
        if not made.is_file():
            raise DarknetError(
                f"pnnx cannot convert this net: {outcome.fault}. Check that the disk has room, "
                "or use another -format."
            )
        made.rename(path.with_suffix(suffix))
    layers = path.read_text(encoding="utf-8")
    for slip, mended in PNNX_SLIPS:
        layers = re.sub(slip, mended, layers, flags=re.MULTILINE)
    path.write_bytes(layers.encode())
    path.with_suffix(".json").write_text(metadata_text(model), encoding="utf-8")


def _write_litert(model: "ModelProto", path: Path, fp16: bool) -> None:
    from darknetpy.exporters.litert import to_litert

    path.write_bytes(to_litert(model))
    path.with_suffix(".json").write_text(metadata_text(model), encoding="utf-8")


WRITERS: dict[str, Callable[["ModelProto", Path, bool], None]] = {
    "onnx": _write_onnx,
    "ncnn": _write_ncnn,
    "openvino": _write_openvino,
    "litert": _write_litert,
}


def tensor_shapes(model: "ModelProto", format: str) -> tuple[Shapes, Shapes]:
    """Of the inputs and of the outputs, as this format names and lays them out."""
    inputs: Shapes = {}
    outputs: Shapes = {}
    graph = model.graph
    for side, tensors, shapes in (
        ("in", graph.input, inputs),
        ("out", graph.output, outputs),
    ):
        for number, tensor in enumerate(tensors):
            sides = [x.dim_param or x.dim_value for x in tensor.type.tensor_type.shape.dim]
            if (format, side) == ("litert", "in"):
                sides.append(sides.pop(1))
            shapes[f"{side}{number}" if format == "ncnn" else tensor.name] = tuple(sides)
    return inputs, outputs


class ExportFormat(NamedTuple):
    suffixes: tuple[str, ...]  # of its files. The first is the one to name
    kind: OutputKind
    packages: tuple[str, ...]  # to write and check it
    takes: tuple[str, ...]  # of the options in REFUSALS


REFUSALS = {
    "nms": "cannot hold NMS, which is done after the net. Leave out -nms",
    "dynamic": "takes one image at a time. Leave out -dynamic",
    "fp16": "is not written in half precision. Leave out -fp16",
    "int8": "is not written in int8. For that, use -format litert, openvino or onnx",
    "wheel": "is run by Darknet, and not by the wheel. Leave out -wheel",
}
FORMATS = {
    "onnx": ExportFormat((".onnx",), ONNX, (), tuple(REFUSALS)),
    "ncnn": ExportFormat(
        (".param", ".bin", ".json"),
        OutputKind("an ncnn model", starting(rb"7767517\s")),
        ("ncnn", "pnnx"),
        ("fp16", "wheel"),
    ),
    "openvino": ExportFormat(
        (".xml", ".bin"),
        OutputKind("an OpenVINO model", starting(rb"<\?xml[^>]*>\s*<net ")),
        ("openvino",),
        tuple(REFUSALS),
    ),
    "litert": ExportFormat(
        (".tflite", ".json"),
        OutputKind("a LiteRT model", starting(rb"....TFL3")),
        ("ai_edge_litert",),
        ("int8", "wheel"),
    ),
    "darknet": ExportFormat(
        (".cfg", ".weights", ".names", ".data"),
        OutputKind("a cfg that darknetpy exported", starting(re.escape(HEADING).encode())),
        (),
        (),
    ),
}
WHEEL = OutputKind("a wheel", starting(rb"PK"))
