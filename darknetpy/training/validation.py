"""mAP and loss on the validation list. Scoring changes neither the weights nor the run's state."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from darknetpy import distributed
from darknetpy.dataset.project import ValidationSet
from darknetpy.evaluation.precision import Scoring, summarise
from darknetpy.evaluation.validation import report, tally, validate
from darknetpy.graph.graph import Graph
from darknetpy.inference.network import make_predictor
from darknetpy.model.network import Network
from darknetpy.model.parameters import load_weights
from darknetpy.ops.backend import Backend
from darknetpy.ops.devices import release_cached_memory


@dataclass(frozen=True)
class ValidationResult:
    map: float
    loss: float | None
    iou_thresh: float
    report: list[str]  # as `detector map` prints it


class Validator:
    def __init__(
        self, graph: Graph, backend: Backend, images: ValidationSet, scoring: Scoring
    ) -> None:
        self._graph = graph
        self._images = images
        self._scoring = scoring
        self._backend = replace(backend, dtype=torch.float32)  # as `detector map` will score them

    def score(self, network: Network, should_stop: Callable[[], bool]) -> ValidationResult | None:
        """Each rank takes a shard of the images, and all get the score. None if it was stopped."""
        release_cached_memory(self._backend.device)
        predictor = make_predictor(network, self._backend)
        shard = distributed.rank(), distributed.size()
        own = tally(predictor, self._images, self._scoring, should_stop, shard, with_loss=True)
        if distributed.agree(should_stop()):
            return None
        scores = summarise(distributed.gather(own), self._scoring)
        lines = report(scores, self._images.names)
        mean = scores.mean_average_precision
        return ValidationResult(mean, scores.loss, self._scoring.iou_thresh, lines)

    def score_file(self, path: Path) -> float:
        """The mAP of a .weights file, on this rank alone."""
        network = Network(self._graph, seed=None)
        load_weights(network, str(path), backbone_allowed=False)
        predictor = make_predictor(network.to(self._backend.device), self._backend)
        return validate(predictor, self._images, self._scoring).mean_average_precision
