"""The training loop, from top to bottom."""

import math
import signal
import time
from contextlib import closing
from dataclasses import dataclass, field, replace

import numpy as np

from darknetpy import progress
from darknetpy.errors import FileError, TrainingError
from darknetpy.formats.resume import Progress, State
from darknetpy.loader.batches import Loader
from darknetpy.model.parameters import snapshot
from darknetpy.training import interrupts
from darknetpy.training.backups import STATE, Backups, Files
from darknetpy.training.interrupts import Interrupt
from darknetpy.training.report import Iteration, Report, Times
from darknetpy.training.schedule import learning_rate
from darknetpy.training.scorer import Scorer, checksum
from darknetpy.training.speed import SpeedWatch
from darknetpy.training.step import Stepper, counted_batch

MOST_SKIPS = 10  # in a row
DIVERGED = (
    "These weights were not saved, and earlier backups are untouched. The likely causes are too "
    "high a learning_rate, too short a burn_in, anchors far from the boxes' sizes, or no max_delta "
    "in the heads. Change one, and add -resume to go on from the last backup."
)


class _Stopwatch:
    def __init__(self) -> None:
        self._start = time.perf_counter()

    def lap(self) -> float:
        start, self._start = self._start, time.perf_counter()
        return self._start - start


@dataclass
class Training:
    stepper: Stepper
    loader: Loader
    scorer: Scorer | None
    backups: Backups
    report: Report
    done: Progress
    _skips: int = 0  # in a row, up to now
    _unsaved: Files = field(default_factory=dict)

    def run(self) -> int | None:
        """Returns the signal that stopped the run, or None if it reached its end."""
        first = self.done.iteration
        with interrupts.catching() as interrupt:
            # A run that was stopped as it scored still owes that score.
            self._say_scores(self._score(interrupt))
            self._save([STATE])
            self.backups.collect(wait=True)
            began = time.perf_counter()
            try:
                self._iterate(interrupt)
            except FileError:
                self._save_at_end("last")
                raise
            if interrupt.signal:
                self._save_at_end("last")
                self.report.say(f"Stopped and saved at iteration {self.done.iteration}.")
                return interrupt.signal
            self._save_at_end("final")
        speed = (
            (self.done.iteration - first) * self.stepper.net.batch / (time.perf_counter() - began)
        )
        self.report.say(f"Done, at {speed:.1f} img/s.")
        return None

    def _iterate(self, interrupt: Interrupt) -> None:
        net, done, watch = self.stepper.net, self.done, SpeedWatch(self.loader)
        first, last, began = done.iteration, net.schedule.max_batches, time.perf_counter()
        with (
            closing(self.loader.batches(range(first + 1, last + 1))) as batches,
            progress.bar("training", last * net.batch, first * net.batch) as bar,
        ):
            while done.iteration < last and not interrupt.signal:
                times, clock, number = Times(), _Stopwatch(), done.iteration + 1
                batch = next(batches)
                times.data = clock.lap()
                loss = self.stepper.step(number, batch)
                self._count(number, loss)
                times.compute = clock.lap()
                scores = self._score(interrupt)
                times.scoring = clock.lap()
                self._save(self.backups.due(number))
                times.backup = clock.lap()

                average = math.nan if done.average_loss is None else done.average_loss
                hours_left = (
                    (time.perf_counter() - began) / (number - first) * (last - number) / 3600
                )
                rate, images = learning_rate(net.schedule, number), number * net.batch
                self.report.iteration(
                    Iteration(number, loss, average, rate, images, hours_left, number == last),
                    times,
                )
                self._say_scores(scores)
                advice = watch.observe(net.batch, math.prod(batch.images.shape[:3]), times)
                for warning in filter(None, [*self.loader.new_problems(), advice]):
                    self.report.warn(warning)
                if self.report.reader_has_left:
                    interrupt.signal = interrupt.signal or signal.SIGPIPE
                bar.advance(net.batch, f"{number}/{last}, avg loss {average:.3f}")

    def _count(self, number: int, loss: float) -> None:
        done = self.done
        done.iteration = number
        if math.isfinite(loss):
            average = loss if done.average_loss is None else done.average_loss
            done.average_loss, self._skips = 0.9 * average + 0.1 * loss, 0
            return
        self._skips += 1
        self.report.warn(f"iteration {number} is skipped: its loss or gradient is not finite.")
        if self._skips >= MOST_SKIPS:
            raise TrainingError(f"the last {self._skips} iterations were not finite. {DIVERGED}")

    def _score(self, interrupt: Interrupt) -> list[str]:
        if self.scorer is None or self._skips or not self.scorer.is_due(self.done):
            return []
        lines, is_best = self.scorer.score(
            self.stepper.network, self.done, lambda: bool(interrupt.signal)
        )
        if is_best:
            self._take(["best"])
        return lines

    def _say_scores(self, lines: list[str]) -> None:
        if lines:
            self.report.detail(*lines[:-1])
            self.report.say(lines[-1])

    def _take(self, names: list[str]) -> None:
        """Copies the weights, to be saved under these names."""
        stepper = self.stepper
        weights = snapshot(stepper.network, self.done.iteration * counted_batch(stepper.net))
        if not np.isfinite(weights.values).all():
            raise TrainingError(
                f"the weights are not finite at iteration {self.done.iteration}. {DIVERGED}"
            )
        if "best" in names:
            self.done.best_checksum = checksum(weights)
        self._unsaved |= dict.fromkeys(names, weights)
        if {STATE, "last", "final"} & set(names):
            self._unsaved[STATE] = State(
                replace(self.done), weights.values, {"velocities": stepper.optimiser.velocities()}
            )

    def _save(self, names: list[str]) -> None:
        self.backups.collect()
        if names:
            self._take(names)
        # Weights that gave a bad step may be its cause, so they wait for a good one to clear them.
        if self._unsaved and not self._skips:
            self.backups.save(self._unsaved)
            self._unsaved = {}

    def _save_at_end(self, name: str) -> None:
        if self._skips > 1:
            raise TrainingError(f"the last {self._skips} iterations were not finite. {DIVERGED}")
        self._take([name])
        self.backups.save_at_end(self._unsaved, vital=name)
