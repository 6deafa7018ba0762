"""mAP during training: when it is due, and which weights are the best so far."""

import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from darknetpy import distributed
from darknetpy.dataset.project import ValidationSet
from darknetpy.errors import FileError
from darknetpy.evaluation.precision import Scoring, summarise
from darknetpy.evaluation.validation import report, tally, validate
from darknetpy.formats.resume import Progress
from darknetpy.formats.weights import Weights, read_weights
from darknetpy.graph.graph import Graph
from darknetpy.inference.network import make_predictor
from darknetpy.model.network import Network
from darknetpy.model.parameters import fill_weights
from darknetpy.ops.backend import Backend
from darknetpy.ops.devices import release_cached_memory

LEAST_INTERVAL = 100  # iterations


@dataclass(frozen=True)
class Score:
    mean: float
    loss: float | None
    is_best: bool
    details: list[str]
    summary: list[str]


def checksum(weights: Weights) -> int:
    return zlib.crc32(weights.values.data)


def is_patience_spent(progress: Progress, patience: int | None) -> bool:
    return patience is not None and progress.stale_scores >= patience


class Scorer:
    def __init__(
        self, graph: Graph, backend: Backend, images: ValidationSet, scoring: Scoring, interval: int
    ) -> None:
        self.graph, self.images, self.scoring = graph, images, scoring
        self.interval = max(interval, LEAST_INTERVAL)
        self.backend = replace(backend, dtype=torch.float32)  # as `detector map` will score them

    def next_due(self, progress: Progress) -> int:
        schedule = self.graph.net.schedule
        due = min(max(progress.scored_at + self.interval, schedule.burn_in), schedule.max_batches)
        return max(due, progress.scored_at + 1)

    def score(
        self, network: Network, progress: Progress, should_stop: Callable[[], bool]
    ) -> Score | None:
        """Each rank takes a share of the images, and all get the score. None if it was stopped."""
        release_cached_memory(self.backend.device)
        detector, shard = (
            make_predictor(network, self.backend),
            (distributed.rank(), distributed.size()),
        )
        share = tally(detector, self.images, self.scoring, should_stop, shard, with_loss=True)
        if distributed.agree(should_stop()):
            return None
        scores = summarise(distributed.gather(share), self.scoring)
        mean, progress.scored_at = scores.mean_average_precision, progress.iteration
        is_best = progress.best_map is None or mean >= progress.best_map  # a tie goes to the later
        if is_best:
            progress.best_map = mean
        if progress.peak_map is None or mean > progress.peak_map:
            progress.peak_map, progress.stale_scores = mean, 0
        else:
            progress.stale_scores += 1
        loss = math.nan if scores.loss is None else scores.loss
        summary = [
            f" validation loss = {loss:f} at iteration {progress.iteration}",
            f" mean_average_precision (mAP@{self.scoring.iou_thresh:.2f}) = {mean:f} ",
            *["New best mAP!"] * is_best,
        ]
        return Score(mean, scores.loss, is_best, report(scores, self.images.names), summary)

    def recall_best(self, path: Path, progress: Progress, is_comparable: bool) -> str | None:
        """Makes `progress` hold the score of the _best file that is really there."""
        known = progress.best_map if is_comparable else None
        progress.best_map = None
        if not path.exists():
            return None
        try:
            weights = read_weights(str(path))
            if known is None or checksum(weights) != progress.best_checksum:
                network = Network(self.graph, seed=None)
                fill_weights(network, weights.values, str(path), backbone_allowed=False)
                detector = make_predictor(network.to(self.backend.device), self.backend)
                known = validate(detector, self.images, self.scoring).mean_average_precision
        except FileError as error:
            return f"{error} It will be replaced."
        progress.best_map, progress.best_checksum = known, checksum(weights)
        return f"{path} has a mAP of {known:.2%}, and stays until that is matched."
