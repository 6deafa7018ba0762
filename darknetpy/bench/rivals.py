"""Other runtimes for the single-frame benchmark, each in fp32 on the same ONNX file."""

import importlib
import os
from collections.abc import Callable
from functools import partial
from importlib import metadata, util
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from darknetpy.errors import FileError
from darknetpy.formats.image import Image
from darknetpy.formats.weights import write_weights
from darknetpy.graph.layers import Shape
from darknetpy.inference.resize import Floats
from darknetpy.model.network import Network
from darknetpy.model.parameters import snapshot
from darknetpy.system import child

# From a frame to each head's input, as channels x height x width.
Infer = Callable[[Image], list[Any]]


class Rival(NamedTuple):
    title: str
    packages: tuple[str, ...]
    load: Callable[[Path, Shape, int], Infer]  # given the model, its input and a thread count

    @property
    def is_installed(self) -> bool:
        return all(util.find_spec(name) for name in ("onnx", *self.packages))

    @property
    def version(self) -> str:
        return metadata.version(self.packages[0])


def write_model(network: Network, folder: Path) -> Path:
    """Our ONNX export, cut off before the heads decode their boxes."""
    from darknetpy.exporters.layers import layer_outputs
    from darknetpy.exporters.model import assemble, read_stored
    from darknetpy.exporters.nodes import Nodes, Value

    graph = network.graph
    weights = folder / "net.weights"
    write_weights(weights, snapshot(network, 0))
    images = Value(Nodes(), "images", np.dtype(np.float32))
    layers = layer_outputs(graph, read_stored(graph, str(weights)), images, np.float32)
    heads = {f"head{x.index}": (layers[x.index], graph.shapes[x.index]) for x in graph.heads}
    model = folder / "net.onnx"
    model.write_bytes(assemble(graph, images, heads, 1).SerializeToString())
    return model


def planes(image: Image, shape: Shape) -> Floats:
    """The net's input, by OpenCV's resize."""
    resized = cv2.resize(image, (shape.width, shape.height)).reshape(*shape[1:], -1)
    return np.multiply(resized.transpose(2, 0, 1)[None], np.float32(1 / 255), order="C")


def _onnxruntime(model: Path, shape: Shape, threads: int) -> Infer:
    onnxruntime = importlib.import_module("onnxruntime")
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(str(model), options, ["CPUExecutionProvider"])
    return lambda image: [x[0] for x in session.run(None, {"images": planes(image, shape)})]


def _openvino(model: Path, shape: Shape, threads: int, precision: str = "f32") -> Infer:
    os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"  # or else importing it reports to its makers
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": precision,  # by itself it takes bf16 where there is any
        "ENABLE_CPU_PINNING": False,  # which would pin the other runtimes' thread too
    }
    core = importlib.import_module("openvino").Core()
    request = core.compile_model(str(model), "CPU", settings).create_infer_request()

    def infer(image: Image) -> list[Any]:
        outputs = request.infer([planes(image, shape)], share_inputs=True, share_outputs=True)
        return [x[0] for x in outputs.values()]

    return infer


def _ncnn(model: Path, shape: Shape, threads: int) -> Infer:
    ncnn = importlib.import_module("ncnn")
    converter = Path(str(metadata.distribution("pnnx").locate_file("pnnx/pnnx")))
    outcome = child.run([str(converter), str(model), "fp16=0"], 600)
    layers, weights = (model.with_suffix(f".ncnn.{suffix}") for suffix in ("param", "bin"))
    net = ncnn.Net()
    for option in ("fp16_packed", "fp16_storage", "fp16_arithmetic", "bf16_packed", "bf16_storage"):
        if hasattr(net.opt, f"use_{option}"):
            setattr(net.opt, f"use_{option}", False)
    net.opt.num_threads = threads
    if not weights.exists() or net.load_param(str(layers)) or net.load_model(str(weights)):
        raise FileError(model.name, outcome.fault or "ncnn cannot load what pnnx made of it.")
    names = sorted(net.output_names())
    kind = ncnn.Mat.PixelType.PIXEL_RGB if shape.channels == 3 else ncnn.Mat.PixelType.PIXEL_GRAY

    def infer(image: Image) -> list[Any]:
        resized = cv2.resize(image, (shape.width, shape.height))
        pixels = ncnn.Mat.from_pixels(resized, kind, shape.width, shape.height)
        pixels.substract_mean_normalize([], [1 / 255] * shape.channels)
        with net.create_extractor() as extractor:
            extractor.input("in0", pixels)
            return [extractor.extract(name)[1] for name in names]

    return infer


RIVALS = (
    Rival("onnxruntime", ("onnxruntime",), _onnxruntime),
    Rival("OpenVINO", ("openvino",), _openvino),
    Rival("ncnn", ("ncnn", "pnnx"), _ncnn),
)
BF16_RIVALS = (Rival("OpenVINO", ("openvino",), partial(_openvino, precision="bf16")),)
