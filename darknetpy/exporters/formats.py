"""From our ONNX model to each format's files, through that format's own package."""

import json
import re
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from darknetpy.errors import DarknetError
from darknetpy.formats.outputs import ONNX, OutputKind, starting
from darknetpy.inference.exports.packages import import_package
from darknetpy.inference.exports.sessions import OPENVINO_KEY
from darknetpy.system import child

if TYPE_CHECKING:
    from onnx import ModelProto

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
    openvino.save_model(converted, path, compress_to_fp16=fp16)


def _write_ncnn(model: "ModelProto", path: Path, fp16: bool) -> None:
    source = path.with_name("source.onnx")
    source.write_bytes(model.SerializeToString())
    converter = str(metadata.distribution("pnnx").locate_file("pnnx/pnnx"))
    outcome = child.run([converter, str(source), f"fp16={int(fp16)}"], CONVERSION_SECONDS)
    for suffix in ".param", ".bin":
        made = source.with_suffix(f".ncnn{suffix}")
        if not made.is_file():
            raise DarknetError(
                f"pnnx cannot convert this net: {outcome.fault}. Use another -format."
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


class Format(NamedTuple):
    suffixes: tuple[str, ...]  # of its files. The first is the one to name
    kind: OutputKind
    packages: tuple[str, ...]  # to write and check it
    write: Callable[["ModelProto", Path, bool], None]
    takes: tuple[str, ...]  # of -nms, -dynamic, -fp16 and -int8


FORMATS = {
    "onnx": Format((".onnx",), ONNX, ("onnx",), _write_onnx, ("nms", "dynamic", "fp16", "int8")),
    "ncnn": Format(
        (".param", ".bin", ".json"),
        OutputKind("an ncnn model", starting(rb"7767517\s")),
        ("onnx", "ncnn", "pnnx"),
        _write_ncnn,
        ("fp16",),
    ),
    "openvino": Format(
        (".xml", ".bin"),
        OutputKind("an OpenVINO model", starting(rb"<\?xml[^>]*>\s*<net ")),
        ("onnx", "openvino"),
        _write_openvino,
        ("nms", "dynamic", "fp16", "int8"),
    ),
    "litert": Format(
        (".tflite", ".json"),
        OutputKind("a LiteRT model", starting(rb"....TFL3")),
        ("onnx", "ai_edge_litert"),
        _write_litert,
        (),
    ),
}
