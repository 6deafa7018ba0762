"""mAP and loss on the validation list. Scoring changes neither the weights nor the run's state."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import torch

from darknetpy import progress
from darknetpy.dataset.index import Dataset
from darknetpy.dataset.lists import ValidationSet
from darknetpy.errors import TrainingError
from darknetpy.evaluation.lines import darknet_lines, unscored_remark
from darknetpy.evaluation.operating_point import (
    MOST_IMAGES,
    OperatingPoint,
    choose_operating_point,
    spread,
)
from darknetpy.evaluation.precision import Scoring, Tally, summarise
from darknetpy.evaluation.shortlist import Shortlist
from darknetpy.evaluation.validation import tally, validate
from darknetpy.graph.graph import Graph
from darknetpy.inference.network import make_predictor
from darknetpy.inference.predictor import Predictor
from darknetpy.model.network import Network
from darknetpy.model.parameters import load_network
from darknetpy.ops.backend import Backend
from darknetpy.ops.devices import release_cached_memory
from darknetpy.training import distributed
from darknetpy.training.memory.oom import unless_out_of_memory

Result = TypeVar("Result")


@dataclass(frozen=True)
class ValidationResult:
    map: float
    loss: float | None
    iou_thresh: float
    report: list[str]  # as `detector map` prints it
    remarks: list[str]


class Validator:
    def __init__(
        self, graph: Graph, backend: Backend, images: ValidationSet, scoring: Scoring
    ) -> None:
        self._graph = graph
        self._images = images
        self._scoring = scoring
        # As `detector map` will score them.
        self._backend = replace(backend, dtype=torch.float32, cudnn_benchmark=False)
        self._most_images: int | None = None  # in a batch, once memory has run out
        self._reported = set[str]()

    def score(
        self,
        network: Network,
        should_stop: Callable[[], bool],
        make_room: Callable[[], None] | None = None,
    ) -> ValidationResult | None:
        """Each rank takes a shard of the images, and all get the score. None if it was stopped.

        `make_room` frees what training holds between steps. It is called if memory runs out.
        """
        shard = distributed.rank(), distributed.size()

        def score_shard(predictor: Predictor) -> Tally:
            return tally(predictor, self._images, self._scoring, should_stop, shard, with_loss=True)

        own = self._within_memory(network, score_shard, make_room)
        if distributed.agree(should_stop()):
            return None
        scores = summarise(distributed.gather(own), self._scoring)
        lines = darknet_lines(scores, self._images.names)
        remarks = unscored_remark(scores)
        mean = scores.mean_average_precision
        return ValidationResult(mean, scores.loss, self._scoring.iou_thresh, lines, remarks)

    def score_file(self, path: Path) -> float:
        """The mAP of a .weights file, on this rank alone."""
        scores = self._within_memory(
            self._load(path), lambda predictor: validate(predictor, self._images, self._scoring)
        )
        return scores.mean_average_precision

    def operating_point(self, path: Path, training: Dataset) -> OperatingPoint:
        """Of a .weights file, on this rank alone."""
        places = spread(range(len(self._images.truths)), MOST_IMAGES)

        def choose(predictor: Predictor) -> OperatingPoint:
            shortlist = Shortlist.of(predictor, self._images, places)
            return choose_operating_point(shortlist, places, training, self._scoring.iou_thresh)

        return self._within_memory(self._load(path), choose)

    def _load(self, path: Path) -> Network:
        return load_network(self._graph, str(path)).to(self._backend.device)

    def _within_memory(
        self,
        network: Network,
        work: Callable[[Predictor], Result],
        make_room: Callable[[], None] | None = None,
    ) -> Result:
        """If memory runs out it starts again: first with more room, then with smaller batches."""
        predictor = make_predictor(network, self._backend)
        predictor.reported = self._reported
        runtime = predictor.runtime
        if not runtime.framing.tile:
            runtime.batch = min(runtime.batch, len(self._images.truths))
        while True:
            runtime.batch = min(runtime.batch, self._most_images or runtime.batch)
            release_cached_memory(self._backend.device)
            if (result := unless_out_of_memory(lambda: work(predictor))) is not None:
                return result
            if make_room:
                make_room()
                make_room = None
            elif runtime.batch > 1:
                self._most_images = runtime.batch // 2
                progress.warn(
                    f"validation ran out of memory, and is repeated with {self._most_images} of "
                    "its images at once."
                )
            else:
                raise TrainingError(
                    "out of memory: validation does not fit, even one image at a time. Free some "
                    "memory, or leave out -map, and add -resume."
                )
