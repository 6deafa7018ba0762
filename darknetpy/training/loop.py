"""A training run, from top to bottom."""

import math
import time
from contextlib import closing
from dataclasses import dataclass, field, replace

import torch

from darknetpy import machine, progress
from darknetpy.dataset.index import Dataset, index_list
from darknetpy.errors import FileError, TrainingError
from darknetpy.evaluation.detect import Detector
from darknetpy.evaluation.precision import Scoring
from darknetpy.evaluation.validation import Validation
from darknetpy.formats.datafile import DataFile
from darknetpy.graph.graph import Graph
from darknetpy.loader.batches import Loader
from darknetpy.model.network import Network
from darknetpy.model.parameters import load_weights, snapshot
from darknetpy.model.table import opening
from darknetpy.ops.backend import Backend
from darknetpy.selfcheck import ensure_kernels_work
from darknetpy.training.backups import Backups
from darknetpy.training.report import Iteration, Report, Times
from darknetpy.training.schedule import learning_rate
from darknetpy.training.speed import SpeedWatch
from darknetpy.training.step import Stepper, counted_batch


@dataclass(frozen=True)
class Options:
    seed: int
    weights: str | None = None
    clear: bool = False
    map_epochs: float | None = None  # None never scores
    scoring: Scoring = field(default_factory=Scoring)
    threads: int | None = None
    cache_bytes: int | None = None
    quiet: bool = False


class Training:
    """Making one reads and checks every file, so that no mistake waits for a later iteration."""

    def __init__(self, data: DataFile, graph: Graph, backend: Backend, options: Options) -> None:
        self.graph, self.net, self.backend, self.options = graph, graph.net, backend, options
        self.dataset = _training_images(data, graph)
        self.validation = None if options.map_epochs is None else Validation(data, graph)
        threads = options.threads or machine.cores()
        self.loader = Loader(graph, self.dataset, options.seed, threads, options.cache_bytes)
        _check_sizes(graph, self.loader)
        self.network = Network(graph, options.seed)
        self.start, origin = self._load_weights()
        self.backups = Backups(data, graph)
        self.report = Report(self.backups.folder / f"{self.backups.stem}.log", options.quiet)
        self._introduce(origin)
        ensure_kernels_work(graph, backend)
        self.stepper = Stepper(self.network.to(backend.device), backend, options.seed)
        self.best_map, self._scored_at = -1.0, self.start

    def run(self) -> None:
        batch_size, last = self.net.batch, self.net.schedule.max_batches
        numbers = range(self.start + 1, last + 1)
        watch, average_loss, began = SpeedWatch(self.loader), math.nan, time.perf_counter()
        with (
            closing(self.loader.batches(numbers)) as batches,
            progress.bar("training", last * batch_size, self.start * batch_size) as bar,
        ):
            for number in numbers:
                times, clock = Times(), _Stopwatch()
                batch = next(batches)
                times.data = clock.lap()
                loss = self._finite(float(self.stepper.step(number, batch)), number)
                times.compute = clock.lap()
                scores, names = self._score(number) if self._is_map_due(number) else ([], [])
                times.scoring = clock.lap()
                self._save(number, names + self.backups.due(number))
                times.backup = clock.lap()

                average_loss = loss if number == numbers[0] else 0.9 * average_loss + 0.1 * loss
                pace = (time.perf_counter() - began) / (number - self.start)
                done = Iteration(
                    *(number, loss, average_loss, learning_rate(self.net.schedule, number)),
                    *(number * batch_size, pace * (last - number) / 3600, number == last),
                )
                self.report.iteration(done, times)
                if scores:
                    self.report.detail(*scores[:-1])
                    self.report.say(scores[-1])
                if advice := watch.observe(batch_size, math.prod(batch.images.shape[:3]), times):
                    self.report.warn(advice)
                bar.advance(batch_size, f"{number}/{last}, avg loss {average_loss:.3f}")
        self._finish(last, len(numbers) * batch_size / (time.perf_counter() - began))

    def _load_weights(self) -> tuple[int, str]:
        """The iterations already done, and a sentence on where the run starts from."""
        path, last = self.options.weights, self.net.schedule.max_batches
        if path is None:
            return 0, "Starting from random weights."
        loaded = load_weights(self.network, path, backbone_allowed=True)
        start = 0 if self.options.clear else loaded.seen // counted_batch(self.net)
        if start >= last:
            raise FileError(
                path,
                f"these weights are at iteration {start}, and max_batches is {last}. Add -clear "
                f"to count from 0 again, or go further with -set max_batches={start + last}.",
            )
        total = len(self.network.convolutions)
        part = (
            ""
            if loaded.whole
            else f", a backbone for {loaded.convolutions} of {total} convolutions"
        )
        return start, f"Starting at iteration {start} from {path}{part}."

    def _introduce(self, origin: str) -> None:
        net, backups = self.net, self.backups
        settings, table = opening(self.graph, self.backend)
        self.report.say(*settings)
        self.report.detail(*table)
        self.report.say(
            f"seed: {self.options.seed}",
            origin,
            f"Training on {len(self.dataset)} images with {len(self.dataset.boxes)} boxes, for "
            f"{net.schedule.max_batches} iterations of {net.batch} images.",
            f"Saving {backups.path('last')} every {backups.last_every} iterations, and numbered "
            f"weights every {backups.numbered_every}. The log is {self.report.log}.",
        )
        if net.batch % net.subdivisions:
            least = net.batch // net.subdivisions
            self.report.warn(
                f"subdivisions={net.subdivisions} does not divide batch={net.batch}. All "
                f"{net.batch} images are trained, {least} or {least + 1} at a time; Darknet would "
                f"train {counted_batch(net)}."
            )

    def _finite(self, loss: float, number: int) -> float:
        if not math.isfinite(loss):
            raise TrainingError(
                f"The loss is {loss} at iteration {number}; earlier backups are untouched. "
                "Lower learning_rate, lengthen burn_in, or set max_delta in the heads."
            )
        return loss

    def _is_map_due(self, number: int) -> bool:
        if self.options.map_epochs is None:
            return False
        schedule = self.net.schedule
        interval = max(int(self.options.map_epochs * len(self.dataset) / self.net.batch), 100)
        due = max(self._scored_at + interval, schedule.burn_in)
        return number >= due or number == schedule.max_batches

    def _score(self, number: int) -> tuple[list[str], list[str]]:
        """The report's lines, and the names to save the weights under."""
        assert self.validation is not None
        scoring, self._scored_at = self.options.scoring, number
        # In fp32, as `detector map` will score the same weights.
        detector = Detector(self.network, replace(self.backend, dtype=torch.float32))
        scores = self.validation.score(detector, scoring)
        mean = scores.mean_average_precision
        is_best = mean >= self.best_map  # a tie goes to the later
        self.best_map = max(mean, self.best_map)
        summary = f" mean_average_precision (mAP@{scoring.iou_thresh:.2f}) = {mean:f} "
        lines = [*self.validation.report(scores), summary + "\nNew best mAP!" * is_best]
        return lines, ["best"] * is_best

    def _save(self, number: int, names: list[str]) -> None:
        # Waiting for earlier writes keeps a slow disk from piling up copies in memory.
        for path, error in self.backups.finished(wait=bool(names)):
            if error is None:
                self.report.detail(f"Saving weights to {path}")
            else:
                self.report.warn(f"{error} Training goes on, and will try again.")
        if names:
            self.backups.save(names, snapshot(self.network, number * counted_batch(self.net)))

    def _finish(self, last: int, speed: float) -> None:
        self._save(last, ["final"])
        ((path, error),) = self.backups.finished(wait=True)
        if error is not None:
            raise error
        self.report.say(f"Saving weights to {path}", f"Done, at {speed:.1f} img/s.")


class _Stopwatch:
    def __init__(self) -> None:
        self._start = time.perf_counter()

    def lap(self) -> float:
        start, self._start = self._start, time.perf_counter()
        return self._start - start


def _training_images(data: DataFile, graph: Graph) -> Dataset:
    dataset = index_list(data.require("train", "train.txt"), graph.last_head.classes)
    if len(dataset.boxes) == 0:
        raise FileError(dataset.path, "none of these images has a box. Check their label files.")
    return dataset


def _check_sizes(graph: Graph, loader: Loader) -> None:
    for width, height in loader.planner.sizes():
        try:
            graph.shapes_at(width, height)
        except FileError as error:
            raise FileError(
                graph.last_head.place,
                f"random= would train at {width} x {height}, which this net cannot take. "
                f"Set random=0, or use -set resize_step=64. ({error})",
            ) from error
