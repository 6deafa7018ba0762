"""Finding the best model whose weights can be had, for the time and the latency that are given."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from darknetpy import progress
from darknetpy.dataset.index import Dataset
from darknetpy.dataset.lists import ValidationSet
from darknetpy.errors import DarknetError, UsageError
from darknetpy.evaluation.untrained import cfg_latency_ms
from darknetpy.fitting.pretrained import Pretrained, beside, converted, in_folder, published
from darknetpy.fitting.timing import Timing, time_run
from darknetpy.graph.cfg import Cfg
from darknetpy.graph.retarget import with_classes
from darknetpy.ops.backend import Backend
from darknetpy.recipe import ranking
from darknetpy.recipe.input_size import InputSize, choose_input, smaller_input, step_of
from darknetpy.recipe.optimiser import is_converted
from darknetpy.recipe.options import ModelOptions
from darknetpy.recipe.recipe import prepared
from darknetpy.recipe.schedule import has_time_to_spare, layers_to_freeze
from darknetpy.recipe.statistics import with_pixel_range
from darknetpy.zoo.backbones import record_for
from darknetpy.zoo.download import DownloadError
from darknetpy.zoo.models import RECORDS, ModelRecord
from darknetpy.zoo.starting import is_onnx, starting_cfg

FASTEST = "yolo-fastest"
MOST_SHRINKING = 0.55  # of the fastest model's side, for -latency. At 0.7, nano still wins clearly
LATENCY_SHARE = 0.9  # of the budget. The rest is for a trained net's boxes, and for noise
LATENCY_SECONDS = 0.05
CURES = (
    "Put such a file in a folder, and name that with -pretrained. With -random_weights fit needs "
    "none, but learns far less in the time."
)


@dataclass(frozen=True)
class Candidate:
    name: str  # a model's, or a file's
    cfg: Cfg  # prepared by the recipe
    size: InputSize
    pretrained: Pretrained | None
    frozen: int  # layers
    latency_ms: float | None = None


@dataclass(frozen=True)
class ModelSearch:
    options: ModelOptions
    dataset: Dataset
    valid: ValidationSet
    backend: Backend
    seconds_left: Callable[[], float]

    def best(self) -> tuple[Candidate, Timing]:
        chosen, timing = self._best_model()
        graph = chosen.cfg.graph()
        may_thaw = chosen.frozen and is_converted(graph) and "max_batches" not in self.options.keys
        budget = timing.budget(self.seconds_left())
        if may_thaw and has_time_to_spare(self.dataset, graph.net, budget):
            return self._timed(replace(chosen, frozen=0), timing)
        return chosen, timing

    def _best_model(self) -> tuple[Candidate, Timing]:
        options = self.options
        if options.model or options.random_weights:
            name = options.model or FASTEST
            chosen = self._candidate(name, self._weights_of(name))
            if chosen is None:
                raise self._too_slow()
            return self._timed(chosen)
        least_small = self._least_small()
        record, chosen = self._first_choice(least_small)
        chosen, timing = self._timed(chosen)
        is_offline = in_folder(record, options.pretrained)  # the folder's user may have no network
        while larger := ranking.upgrade(record, self._samples(timing), options.recipe):
            if is_offline and not in_folder(larger, options.pretrained):
                break
            pretrained = self._obtain(larger)
            candidate = self._candidate(larger.name, pretrained) if pretrained else None
            if candidate is None or candidate.size.small < least_small:
                break
            record = larger
            chosen, timing = self._timed(candidate, timing)
        return chosen, timing

    def _first_choice(self, least_small: float) -> tuple[ModelRecord, Candidate]:
        records = ranking.first_choices(self.options.recipe)
        records.sort(key=lambda record: not in_folder(record, self.options.pretrained))
        shrunken = []
        has_weights = False
        for record in records:
            pretrained = self._obtain(record)
            has_weights |= pretrained is not None
            if pretrained and (candidate := self._candidate(record.name, pretrained)):
                if candidate.size.small >= least_small:
                    return record, candidate
                shrunken.append((record, candidate))
        if shrunken:
            return max(shrunken, key=lambda pair: pair[1].size.small)
        if has_weights:
            raise self._too_slow()
        best = records[0]
        raise DownloadError(f"no pretrained weights can be had, such as {best.address}. {CURES}")

    def _least_small(self) -> float:
        """The pixels across a small box, under which the fastest model's larger input wins."""
        fastest = self._candidate(FASTEST, None) if self.options.latency_ms else None
        return MOST_SHRINKING * fastest.size.small if fastest else 0

    def _obtain(self, record: ModelRecord) -> Pretrained | None:
        """A fault in the user's own file stops the run. Any other leads to the next model."""
        try:
            return published(record, self.options.pretrained)
        except DarknetError as error:
            if in_folder(record, self.options.pretrained):
                raise
            progress.warn(f"{record.name} is passed over: {str(error).splitlines()[0]}")
            return None

    def _weights_of(self, name: str) -> Pretrained | None:
        """For the model that the user asks for."""
        if self.options.random_weights and not is_onnx(name):
            return None
        if name in RECORDS:
            record: ModelRecord | None = RECORDS[name]
        elif is_onnx(name):
            return converted(Path(name))
        elif own := beside(Cfg.read(name)):
            return own
        elif is_converted(graph := starting_cfg(name, 1).graph()):
            raise UsageError(
                f"{name} is of a converted model, but has no .weights and .names of its own name "
                "beside it. Give -model its ONNX file or its model's name, or add -random_weights."
            )
        else:
            record = record_for(graph)
        if record is None:
            progress.warn(f"no pretrained detector fits {name}, so it starts from random weights.")
            return None
        try:
            return published(record, self.options.pretrained)
        except DownloadError as error:
            raise DownloadError(f"{str(error).splitlines()[0]} {CURES}") from error

    def _candidate(self, name: str, pretrained: Pretrained | None) -> Candidate | None:
        """At the largest input that keeps to the latency. None if there is none."""
        options = self.options
        graph = self._cfg(name, pretrained).graph()
        size: InputSize | None = choose_input(self.dataset, options, graph)
        while size:
            candidate = self._at(size, name, pretrained)
            if options.latency_ms is None:
                return candidate
            latency = self._latency_ms(candidate)
            excess = latency / (LATENCY_SHARE * options.latency_ms)
            if excess <= 1:
                return replace(candidate, latency_ms=latency)
            if options.sides or options.tile:
                break
            size = smaller_input(self.dataset, size, 1 / math.sqrt(excess), step_of(graph))
        return None

    def _at(self, size: InputSize, name: str, pretrained: Pretrained | None) -> Candidate:
        options = self.options
        if options.model is None:
            name = ranking.for_boxes(RECORDS[name], size).name
        if options.recipe == "darknet" and is_onnx(name):
            raise UsageError(f"Darknet has no recipe for {name}. Leave out -recipe darknet.")
        cfg = self._cfg(name, pretrained)
        if options.random_weights:
            pretrained = None
        cfg = prepared(cfg, size, options, bool(pretrained))
        frozen = layers_to_freeze(cfg.graph(), self.backend.on_gpu) if pretrained else 0
        return Candidate(name, cfg, size, pretrained, frozen)

    def _cfg(self, name: str, pretrained: Pretrained | None) -> Cfg:
        classes = len(self.valid.names)
        if pretrained and is_onnx(name):
            return with_classes(pretrained.cfg, classes)
        return starting_cfg(name, classes)

    def _latency_ms(self, candidate: Candidate) -> float:
        """On a frame of the images' usual size."""
        assert self.dataset.sizes is not None
        width, height = np.median(self.dataset.sizes, axis=0).astype(int).tolist()
        backend = replace(self.backend, dtype=torch.float32)
        return cfg_latency_ms(candidate.cfg.graph(), backend, (width, height), LATENCY_SECONDS)

    def _too_slow(self) -> UsageError:
        return UsageError(
            f"no model takes a frame in {self.options.latency_ms:g} ms on this machine. Raise "
            "-latency, or leave out -model, -width, -height and -tile."
        )

    def _timed(
        self, candidate: Candidate, earlier: Timing | None = None
    ) -> tuple[Candidate, Timing]:
        candidate = replace(candidate, cfg=with_pixel_range(candidate.cfg, self.dataset))
        graph = candidate.cfg.graph()
        lists = self.dataset, self.valid.truths
        frozen = candidate.frozen
        timing = time_run(graph, *lists, self.backend, self.seconds_left(), frozen, earlier)
        return candidate, timing

    def _samples(self, timing: Timing) -> float:
        return timing.budget(self.seconds_left()).samples
