"""Each format's own runtime, behind one interface. A runtime is imported when it is needed."""

import json
import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from darknetpy.errors import DarknetError, FileError
from darknetpy.formats.outputs import EXPORT_SUFFIXES
from darknetpy.inference.exports.packages import import_package
from darknetpy.inference.resize import Floats

OPENVINO_KEY = "darknetpy"


class Session(ABC):
    title: ClassVar[str]
    metadata: dict[str, Any]

    @abstractmethod
    def __init__(self, path: Path, threads: int) -> None: ...

    @abstractmethod
    def run(self, images: Floats) -> Sequence[Floats]:
        """From 1 x channels x height x width to `boxes` and `scores`, or to `detections`."""


class OnnxSession(Session):
    title = "onnxruntime"

    def __init__(self, path: Path | bytes, threads: int) -> None:
        onnxruntime = import_package("onnxruntime")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        self.stored: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
        self.metadata = {key: _decoded(value) for key, value in self.stored.items()}
        self.inputs = self._session.get_inputs()  # each with a name, a type and a shape

    def run(self, images: Floats) -> Sequence[Floats]:
        return list(self._session.run(None, {self.inputs[0].name: images}))


class OpenVinoSession(Session):
    title = "OpenVINO"

    def __init__(self, path: Path, threads: int) -> None:
        core = import_package("openvino").Core()
        model = core.read_model(path)
        self.metadata = {}
        if model.has_rt_info(OPENVINO_KEY):
            self.metadata = json.loads(model.get_rt_info(OPENVINO_KEY).astype(str))
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_NUM_THREADS": threads,
            "INFERENCE_PRECISION_HINT": "f32",  # it would take bf16 where the processor has it
            "ENABLE_CPU_PINNING": False,  # which would pin the caller's thread too
        }
        self._request = core.compile_model(model, "CPU", settings).create_infer_request()

    def run(self, images: Floats) -> Sequence[Floats]:
        return list(self._request.infer([images], share_inputs=True).values())


class NcnnSession(Session):
    title = "ncnn"

    def __init__(self, path: Path, threads: int) -> None:
        self._ncnn = import_package("ncnn")
        self.metadata = _metadata_beside(path)
        self._net = self._ncnn.Net()
        # 16 bits are too few for a box's place in the image.
        for option in (
            "fp16_packed",
            "fp16_storage",
            "fp16_arithmetic",
            "bf16_packed",
            "bf16_storage",
        ):
            if hasattr(self._net.opt, f"use_{option}"):
                setattr(self._net.opt, f"use_{option}", False)
        self._net.opt.num_threads = threads
        if self._net.load_param(str(path)) or self._net.load_model(str(path.with_suffix(".bin"))):
            raise RuntimeError(f"it needs a whole {path.with_suffix('.bin').name} beside it")
        self._outputs = sorted(self._net.output_names())

    def run(self, images: Floats) -> Sequence[Floats]:
        with self._net.create_extractor() as extractor:
            extractor.input("in0", self._ncnn.Mat(images[0]))
            return [np.array(extractor.extract(name)[1])[None] for name in self._outputs]


class LiteRtSession(Session):
    title = "LiteRT"

    def __init__(self, path: Path, threads: int) -> None:
        litert = import_package("ai_edge_litert.interpreter")
        self.metadata = _metadata_beside(path)
        interpreter = litert.Interpreter(str(path), num_threads=threads)
        self._runner = interpreter.get_signature_runner()

    def run(self, images: Floats) -> Sequence[Floats]:
        outputs = self._runner(images=images.transpose(0, 2, 3, 1))
        return [outputs[name] for name in sorted(outputs)]


SESSIONS: dict[str, type[Session]] = dict(
    zip(EXPORT_SUFFIXES, (OnnxSession, OpenVinoSession, NcnnSession, LiteRtSession), strict=True)
)


def is_export(path: str | os.PathLike[str]) -> bool:
    return Path(path).suffix.lower() in SESSIONS


def open_session(path: Path, threads: int) -> Session:
    if not path.is_file():
        raise FileError(str(path), "there is no such model. Check the name.")
    kind = SESSIONS[path.suffix.lower()]
    try:
        return kind(path, threads)
    except DarknetError:
        raise
    except Exception as error:  # each runtime has errors of its own, with no common base
        problem = f"{kind.title} cannot load this ({last_line(error)}). Copy or export it again."
        raise FileError(str(path), problem) from error


def last_line(error: Exception) -> str:
    return (str(error).strip().splitlines() or ["no reason given"])[-1]


def _decoded(text: str) -> Any:
    """Other tools' entries are not JSON."""
    try:
        return json.loads(text)
    except ValueError:
        return text


def _metadata_beside(path: Path) -> dict[str, Any]:
    file = path.with_suffix(".json")
    if not file.is_file():
        raise FileError(str(path), f"its metadata, {file.name}, must be beside it. Copy that too.")
    return dict(json.loads(file.read_bytes()))
