"""An export from top to bottom: build, quantise, convert, prove, and only then keep."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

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
from darknetpy.evaluation.thresholds import best_thresh
from darknetpy.evaluation.validation import detect_list, tally, validate
from darknetpy.exporters import proof
from darknetpy.exporters.darknet import files as darknet
from darknetpy.exporters.formats import FORMATS, MOST_CANDIDATES, WRITERS, tensor_shapes
from darknetpy.exporters.int8 import Quantiser
from darknetpy.exporters.model import OnnxOptions, build_model, metadata_of
from darknetpy.exporters.results import ExportFigures, ExportResult
from darknetpy.exporters.staging import keep, staging_beside
from darknetpy.formats.image import Image
from darknetpy.formats.licence import licence_of
from darknetpy.formats.text import read_text
from darknetpy.graph.graph import Graph, load_graph
from darknetpy.inference import tiles
from darknetpy.inference.classes import ClassMap
from darknetpy.inference.exports.opening import open_export
from darknetpy.inference.exports.sessions import open_session
from darknetpy.inference.network import make_predictor
from darknetpy.inference.predictor import Candidates, Predictor
from darknetpy.inference.resize import fit_planes, size_of
from darknetpy.inference.runtime import Runtime
from darknetpy.inference.selection import Selection
from darknetpy.inference.views import cut
from darknetpy.model.parameters import load_network
from darknetpy.ops.backend import Backend

PROOF_IMAGES = 3
CALIBRATION_IMAGES = 32
JUDGED_IMAGES = 128  # of the training list, which say how many layers stay in float
# A model finds its training images easy, so a tighter IoU shows harm that 0.5 would hide there.
JUDGES = Scoring(iou_thresh=0.5), Scoring(iou_thresh=0.75)
INT8_LOSS = 0.004, 0.01  # of mAP under each
LATENCY_SECONDS = 1
CANDIDATES = 512  # of NMS, unless the data needs more
CANDIDATES_MARGIN = 1.25  # over the most crowded validation image


@dataclass(frozen=True)
class ExportData:
    training: Dataset | None  # only for int8
    valid: ValidationSet
    classes: ClassMap  # from the model's to these lists'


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
        self._licence = licence_of(read_text(graph.path, "cfg file"))
        self._metadata = metadata_of(graph, names, self._licence)
        self._network = load_network(graph, weights)
        self._ours = make_predictor(self._network, backend)

    def candidates(self, given: int | None) -> int:
        """How many boxes enter NMS: enough for every validation image, at the model's threshold."""
        if self._data is None:
            return given or CANDIDATES
        images = self._ours.candidates_of(self._data.valid.truths.images, self._ours.selection)
        readable = (image for image in images if isinstance(image, Candidates))
        needed = max((len(part.scores) for image in readable for part in image.parts), default=0)
        if needed > (most := given or MOST_CANDIDATES):
            cure = f"Give -candidates {needed}" if needed <= MOST_CANDIDATES else "Raise -thresh"
            raise DarknetError(
                f"NMS would take {most:,} boxes, but a validation image has {needed:,}, so the "
                f"export would miss objects. {cure}, or leave out -nms."
            )
        return given or min(max(math.ceil(CANDIDATES_MARGIN * needed), CANDIDATES), most)

    def write(self, name: str, files: list[Path], options: OnnxOptions, int8: bool) -> ExportResult:
        """For the formats that are made from our ONNX model."""
        # The other formats store 16-bit weights by their own means.
        model = self._model(options if name == "onnx" else replace(options, fp16=False))
        tolerance = proof.INT8 if int8 else proof.FP16 if options.fp16 else proof.FP32
        float_milliseconds = None
        with staging_beside(files[0]) as folder:
            staged = folder / f"model{FORMATS[name].suffixes[0]}"
            if int8:
                WRITERS[name](model, in_float := staged.with_stem("float"), False)
                float_milliseconds = _milliseconds(open_export(in_float, self._threads))
                model = self._quantised(model, folder / "trial.onnx")
            WRITERS[name](model, staged, options.fp16)
            session = open_session(staged, self._threads)
            difference = self._prove(session.title, session.run, tolerance)
            _keep_all(staged, files)
        thresh, tensors = self._graph.net.detect_thresh, tensor_shapes(model, name)
        result = ExportResult(
            name, files, session.title, difference, thresh, session.metadata, *tensors
        )
        result = replace(result, float_milliseconds=float_milliseconds)
        return self._measured(result, open_export(files[0], self._threads))

    def write_darknet(self, files: list[Path], thresh: float | None) -> ExportResult:
        """Without `thresh`, it is the model's, or a new one if Darknet selects otherwise."""
        with staging_beside(files[0]) as folder:
            staged = folder / files[0].name
            darknet.write_net(staged, self._graph, self._weights)
            stock = load_network(load_graph(str(staged)), str(staged.with_suffix(".weights")))
            title = "darknetpy's copy of Darknet's layers"
            difference = self._prove(title, proof.runner(stock, self._backend), proof.FP32)
            runtime = make_predictor(stock, self._backend).runtime
            own = self._ours.selection
            if thresh is None and self._data and own != Selection(own.thresh):
                thresh = _best_thresh(runtime, self._data)
            thresh = own.thresh if thresh is None else thresh
            darknet.describe_net(staged, self._names, thresh, self._licence)
            _keep_all(staged, files)
        result = ExportResult("darknet", files, title, difference, thresh, self._metadata, {}, {})
        return self._measured(result, runtime)

    def _model(self, options: OnnxOptions) -> onnx.ModelProto:
        return build_model(self._graph, self._weights, self._metadata, options)

    def _measured(self, result: ExportResult, exported: Runtime) -> ExportResult:
        if (data := self._data) is None:
            return result

        def figures(runtime: Runtime, files: list[Path]) -> ExportFigures:
            scores = validate(Predictor(runtime, data.classes), data.valid, Scoring())
            size = sum(file.stat().st_size for file in files)
            return ExportFigures(scores.mean_average_precision, size, _milliseconds(runtime))

        original = figures(self._ours.runtime, [Path(self._weights)])
        return replace(result, original=original, exported=figures(exported, result.files))

    def _prove(self, title: str, run: proof.Runner, tolerance: proof.Tolerance) -> float:
        images = self._views(self._data.valid.truths, PROOF_IMAGES) if self._data else []
        error = proof.difference(run, self._network, self._backend, images, tolerance.share)
        if not error <= tolerance.most:
            raise DarknetError(
                f"in {title}, this export's results differ from the model's by {error:.2g}, where "
                f"{tolerance.most:g} is allowed, so nothing was written. "
                "Try another -format, or leave out -fp16 and -int8."
            )
        return error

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
        training, classes = self._data.training, self._data.classes
        framing = self._ours.framing
        plain = self._model(OnnxOptions())
        views = self._views(training, CALIBRATION_IMAGES)
        inputs = [fit_planes(view, framing.size, framing.letter_box)[None] for view in views]
        quantiser = Quantiser(plain, inputs, self._threads)
        is_judged = np.isin(range(len(training)), spread(range(len(training)), JUDGED_IMAGES))
        judged = training.only(is_judged)

        def scores(candidate: onnx.ModelProto) -> NDArray[np.float64]:
            trial.write_bytes(candidate.SerializeToString())
            found = list(detect_list(Predictor(open_export(trial, self._threads), classes), judged))
            tallies = [(match_all(found, judged, None, classes.classes, x), x) for x in JUDGES]
            return np.array([summarise([one], x).mean_average_precision for one, x in tallies])

        least = scores(plain) - INT8_LOSS
        chosen = quantiser.choose(lambda candidate: bool((scores(candidate) >= least).all()))
        progress.say(
            f"{len(chosen)} of the {len(quantiser.convolutions)} convolutions are in int8. The "
            f"others stay in float, to keep the mAP of {len(judged)} training images."
        )
        return quantiser.quantised(model, chosen)


def _best_thresh(runtime: Runtime, data: ExportData) -> float:
    found = tally(Predictor(runtime, data.classes), data.valid, Scoring())
    return best_thresh(found.matches, data.valid.truths, found.images)


def _milliseconds(runtime: Runtime) -> float:
    return frame_ms(Predictor(runtime), seconds=LATENCY_SECONDS)


def _keep_all(staged: Path, files: list[Path]) -> None:
    """The first file comes last, so that it shows that the others are whole."""
    for file in reversed(files):
        keep(staged.with_suffix(file.suffix) if file != files[0] else staged, file)
