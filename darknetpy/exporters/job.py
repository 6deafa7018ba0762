"""An export from top to bottom: build, quantise, convert, prove, and only then keep."""

import importlib.util
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import torch
from numpy.typing import NDArray

from darknetpy import progress
from darknetpy.dataset.index import Dataset
from darknetpy.dataset.lists import ValidationSet
from darknetpy.errors import DarknetError
from darknetpy.evaluation.latency import frame_ms
from darknetpy.evaluation.operating_point import spread
from darknetpy.evaluation.precision import Scoring, match_all, summarise
from darknetpy.evaluation.validation import detect_list, validate
from darknetpy.exporters import proof
from darknetpy.exporters.formats import Format
from darknetpy.exporters.int8 import Quantiser
from darknetpy.exporters.model import Options, build_model
from darknetpy.formats.atomic import write_atomically
from darknetpy.formats.image import Image
from darknetpy.graph.graph import Graph
from darknetpy.inference import tiles
from darknetpy.inference.exports.runtime import ExportRuntime
from darknetpy.inference.exports.sessions import OpenCvSession, Session, open_session
from darknetpy.inference.network import make_predictor
from darknetpy.inference.predictor import Candidates, Predictor
from darknetpy.inference.resize import fit_planes, size_of
from darknetpy.inference.views import cut
from darknetpy.model.network import Network
from darknetpy.model.parameters import load_weights
from darknetpy.ops.backend import Backend

PROOF_IMAGES = 3
CALIBRATION_IMAGES = 32
JUDGED_IMAGES = 128  # of the training list, which say how many layers stay in float
# A model finds its training images easy, so a tighter IoU shows harm that 0.5 would hide there.
JUDGES = Scoring(iou_thresh=0.5), Scoring(iou_thresh=0.75)
INT8_LOSS = 0.004, 0.01  # of mAP under each
LATENCY_SECONDS = 1


class Figures(NamedTuple):
    title: str
    map: float
    bytes: int
    milliseconds: float


@dataclass(frozen=True)
class ExportData:
    training: Dataset | None  # only for int8
    valid: ValidationSet


class ExportJob:
    def __init__(
        self,
        graph: Graph,
        weights: str,
        names: list[str],
        data: ExportData | None,
        backend: Backend,
    ) -> None:
        self._graph = graph
        self._weights = weights
        self._names = names
        self._data = data
        self._backend = backend
        self._threads = torch.get_num_threads()
        self._network = Network(graph, seed=None)
        load_weights(self._network, weights, backbone_allowed=False)
        self._ours = make_predictor(self._network, backend)

    def write(self, out: Path, target: Format, options: Options, int8: bool) -> onnx.ModelProto:
        # The other formats store 16-bit weights by their own means.
        own = options if out.suffix.lower() == ".onnx" else replace(options, fp16=False)
        model = build_model(self._graph, self._weights, self._names, own)
        tolerance = proof.INT8 if int8 else proof.FP16 if options.fp16 else proof.FP32
        with tempfile.TemporaryDirectory(prefix="darknetpy-", ignore_cleanup_errors=True) as folder:
            if int8:
                model = self._quantised(model, Path(folder, "trial.onnx"))
            staged = Path(folder, f"model{target.suffixes[0]}")
            target.write(model, staged, options.fp16)
            self._prove(staged, tolerance)
            for suffix in reversed(target.suffixes):
                path = out if suffix == target.suffixes[0] else out.with_suffix(suffix)
                write_atomically(path, staged.with_suffix(suffix).read_bytes())
        return model

    def figures(self, files: list[Path]) -> list[Figures]:
        """The original's, and those of the export whose files these are."""
        assert self._data is not None
        theirs = Predictor(ExportRuntime(files[0], self._threads))
        rows = []
        for own, predictor in ([Path(self._weights)], self._ours), (files, theirs):
            score = validate(predictor, self._data.valid, Scoring()).mean_average_precision
            size = sum(file.stat().st_size for file in own)
            rows.append(
                Figures(str(own[0]), score, size, frame_ms(predictor, seconds=LATENCY_SECONDS))
            )
        return rows

    def crowds(self) -> list[int]:
        """For each validation image, the most boxes that enter one NMS at the model's threshold."""
        assert self._data is not None
        images = self._ours.candidates_of(self._data.valid.truths.images, self._ours.selection)
        readable = (image for image in images if isinstance(image, Candidates))
        return [max(len(part.scores) for part in image.parts) for image in readable]

    def float_milliseconds(self, target: Format, options: Options) -> float:
        """Of the same format without int8."""
        with tempfile.TemporaryDirectory(prefix="darknetpy-", ignore_cleanup_errors=True) as folder:
            path = Path(folder, f"model{target.suffixes[0]}")
            target.write(build_model(self._graph, self._weights, self._names, options), path, False)
            return frame_ms(Predictor(ExportRuntime(path, self._threads)), seconds=LATENCY_SECONDS)

    def _prove(self, path: Path, tolerance: proof.Tolerance) -> None:
        if path.suffix == ".onnx" and importlib.util.find_spec("onnxruntime") is None:
            session: Session = OpenCvSession(path, self._threads)
        else:
            session = open_session(path, self._threads)
        images = self._views(self._data.valid.truths, PROOF_IMAGES) if self._data else []
        error = proof.difference(session, self._network, self._backend, images, tolerance.share)
        if not error <= tolerance.most:
            raise DarknetError(
                f"{session.title}'s results for this model differ from darknetpy's by "
                f"{error:.2g}, where {tolerance.most:g} is allowed, so nothing was written. "
                "Try another -format, or leave out -fp16 and -int8."
            )
        progress.say(f"{session.title} gives darknetpy's boxes and scores, within {error:.1g}.")

    def _views(self, dataset: Dataset, count: int) -> list[Image]:
        """Images, or for a tiled model the middle window of each."""
        framing = self._ours.framing
        images = []
        for row in spread(range(len(dataset)), count):
            image = self._ours.reader.read(dataset.images[row])
            windows = tiles.windows_of(size_of(image), framing) if framing.tile else None
            images.append(cut(image, windows[len(windows) // 2]).copy() if windows else image)
        return images

    def _quantised(self, model: onnx.ModelProto, trial: Path) -> onnx.ModelProto:
        assert self._data is not None and self._data.training is not None
        training = self._data.training
        framing = self._ours.framing
        plain = build_model(self._graph, self._weights, self._names, Options())
        views = self._views(training, CALIBRATION_IMAGES)
        inputs = [fit_planes(view, framing.size, framing.letter_box)[None] for view in views]
        quantiser = Quantiser(plain, inputs, self._threads)
        is_judged = np.isin(range(len(training)), spread(range(len(training)), JUDGED_IMAGES))
        judged = training.only(is_judged)

        def scores(candidate: onnx.ModelProto) -> NDArray[np.float64]:
            trial.write_bytes(candidate.SerializeToString())
            found = list(detect_list(Predictor(ExportRuntime(trial, self._threads)), judged))
            tallies = [(match_all(found, judged, None, len(self._names), x), x) for x in JUDGES]
            return np.array([summarise([tally], x).mean_average_precision for tally, x in tallies])

        least = scores(plain) - INT8_LOSS
        chosen = quantiser.choose(lambda candidate: bool((scores(candidate) >= least).all()))
        progress.say(
            f"{len(chosen)} of the {len(quantiser.convolutions)} convolutions are in int8. The "
            f"others stay in float, to keep the mAP of {len(judged)} training images."
        )
        return quantiser.quantised(model, chosen)
