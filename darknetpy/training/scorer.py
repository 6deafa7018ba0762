"""mAP during training: when it is due, and which weights are the best so far."""

import zlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import torch

from darknetpy.dataset.project import ValidationSet
from darknetpy.errors import FileError
from darknetpy.evaluation.detect import Detector
from darknetpy.evaluation.precision import Scoring
from darknetpy.evaluation.validation import report, validate
from darknetpy.formats.resume import Progress
from darknetpy.formats.weights import Weights, read_weights
from darknetpy.graph.graph import Graph
from darknetpy.model.network import Network
from darknetpy.model.parameters import fill_weights
from darknetpy.ops.backend import Backend


def checksum(weights: Weights) -> int:
    return zlib.crc32(weights.values.data)


class Scorer:
    def __init__(
        self, graph: Graph, backend: Backend, images: ValidationSet, scoring: Scoring, interval: int
    ) -> None:
        self.graph, self.images, self.scoring, self.interval = (
            graph,
            images,
            scoring,
            max(interval, 100),
        )
        self.backend = replace(backend, dtype=torch.float32)  # as `detector map` will score them

    def is_due(self, progress: Progress) -> bool:
        schedule, done = self.graph.net.schedule, progress.iteration
        due = max(progress.scored_at + self.interval, schedule.burn_in)
        return done > progress.scored_at and (done >= due or done == schedule.max_batches)

    def score(
        self, network: Network, progress: Progress, should_stop: Callable[[], bool]
    ) -> tuple[list[str], bool]:
        """The report's lines, and whether these weights are the best. Nothing if it was stopped."""
        scores = validate(Detector(network, self.backend), self.images, self.scoring, should_stop)
        if should_stop():
            return [], False
        mean, progress.scored_at = scores.mean_average_precision, progress.iteration
        is_best = progress.best_map is None or mean >= progress.best_map  # a tie goes to the later
        if is_best:
            progress.best_map = mean
        summary = f" mean_average_precision (mAP@{self.scoring.iou_thresh:.2f}) = {mean:f} "
        return [*report(scores, self.images.names), summary + "\nNew best mAP!" * is_best], is_best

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
                detector = Detector(network.to(self.backend.device), self.backend)
                known = validate(detector, self.images, self.scoring).mean_average_precision
        except FileError as error:
            return f"{error} It will be replaced."
        progress.best_map, progress.best_checksum = known, checksum(weights)
        return f"{path} has a mAP of {known:.2%}, and stays until that is matched."
