"""The training loop, from top to bottom. Every rank runs it, and takes the same turns."""

import math
import signal
import time
from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from darknetpy import distributed, progress
from darknetpy.errors import TrainingError
from darknetpy.formats.resume import Progress
from darknetpy.loader.batches import Loader
from darknetpy.training import interrupts
from darknetpy.training.backups import STATE
from darknetpy.training.ending import conclude
from darknetpy.training.folder import BackupFolder
from darknetpy.training.interrupts import Interrupt, Interrupted
from darknetpy.training.keeper import DIVERGED, Keeper
from darknetpy.training.options import Options
from darknetpy.training.plan import Plan
from darknetpy.training.report import Report, Times
from darknetpy.training.results import Iteration, TrainingResult
from darknetpy.training.schedule import learning_rate
from darknetpy.training.scorer import Score, Scorer, is_patience_spent
from darknetpy.training.speed import SpeedWatch
from darknetpy.training.step import Pending, Stepper

MOST_SKIPS = 10  # in a row
ASKED = 1  # by on_iteration, as a reason to stop. Any signal that we catch outranks it


class _Stopwatch:
    def __init__(self) -> None:
        self._start = time.perf_counter()

    def lap(self) -> float:
        start, self._start = self._start, time.perf_counter()
        return self._start - start


class _Launched(NamedTuple):
    """A step whose loss has not been read. On a GPU the next one is launched first."""

    number: int
    pending: Pending
    pixels: int
    times: Times


@dataclass
class Training:
    plan: Plan
    options: Options
    folder: BackupFolder
    done: Progress
    stepper: Stepper
    loader: Loader
    scorer: Scorer | None
    keeper: Keeper | None
    report: Report

    def __post_init__(self) -> None:
        self._launched: deque[_Launched] = deque()
        self._skips = 0  # in a row, up to now
        self._first, self._began = self.done.iteration, time.perf_counter()
        self._watch, self._on_iteration = SpeedWatch(self.loader), self.options.on_iteration
        self._interrupt, self._is_asked_to_stop = Interrupt(), False
        self._bar = progress.Bar(None)

    def run(self) -> TrainingResult:
        """Raises Interrupted, once it has saved, if a signal stops it."""
        with interrupts.catching() as self._interrupt:
            try:
                self._begin()
                stop = self._iterate()
                speed = self._images_per_second()
                is_over = self._is_over() and stop in (0, ASKED)
                self._save_at_end("final" if is_over else "last")
            finally:
                if self.keeper:
                    self.keeper.close()
        if stop > ASKED:
            path = self.folder.weights("last")
            self.report.say(f"Stopped and saved at iteration {self.done.iteration}: {path}")
            raise Interrupted(stop)
        if is_over and self.done.iteration < self.plan.iterations:
            self.report.say(
                f"Stopping early, at iteration {self.done.iteration} of {self.plan.iterations}: "
                f"mAP has not improved on {self.done.peak_map:.2%}, and -patience is spent."
            )
        self.report.say(f"Done, at {speed:.1f} img/s.")
        return conclude(self.folder, self.stepper.net, self.done, is_over, self.report)

    def _begin(self) -> None:
        # A run that was stopped as it scored still owes that score.
        score = self._score()
        self._say(score)
        if self.keeper:
            if score:
                self.keeper.history.add_score(self.done.iteration, score.mean, score.loss)
            self.keeper.save([STATE], self.done, is_sound=True)
            self.keeper.backups.collect(wait=True)
        self._began = time.perf_counter()

    def _iterate(self) -> int:
        """Returns why it was stopped, or 0."""
        stepper, batch, last = self.stepper, self.plan.batch, self.plan.iterations
        number, stop = self.done.iteration, self._agree_to_stop()
        source = self.loader.batches(range(number + 1, last + 1), stepper.slots, stepper.allocate)
        with closing(source), progress.bar("training", last * batch, number * batch) as self._bar:
            while not stop and not self._is_over():
                times, clock, number = Times(), _Stopwatch(), number + 1
                with self._saving_on_failure():
                    made = next(source)
                times.data = clock.lap()
                pending, pixels = stepper.start(number, made), math.prod(made.images.shape[:3])
                times.compute = clock.lap()
                self._launched.append(_Launched(number, pending, pixels, times))
                for notice in stepper.notices():
                    self.report.warn(notice)
                self._catch_up(0 if self._needs_weights(number) else stepper.lag)
                stop = self._agree_to_stop()
            self._catch_up(0)
        return stop

    def _needs_weights(self, number: int) -> bool:
        """Whether they are saved or scored after this step, before the next may change them."""
        is_scored = self.scorer is not None and number >= self.scorer.next_due(self.done)
        return is_scored or number == self.plan.iterations or bool(self.plan.backups_due(number))

    def _catch_up(self, lag: int) -> None:
        while len(self._launched) > lag:
            self._finish(*self._launched.popleft())

    def _finish(self, number: int, pending: Pending, pixels: int, times: Times) -> None:
        clock, outcome = _Stopwatch(), pending.outcome()
        times.compute, times.busy = times.compute + clock.lap(), outcome.busy
        if outcome.note:
            self.report.detail(outcome.note)
        self._count(number, outcome.loss)
        score = self._score()
        times.scoring = clock.lap()
        figures = self._figures(outcome.loss, times, score)
        if self.keeper:
            # The row comes first, so that no side file is ever ahead of the metrics.
            self.keeper.history.add(figures)
            self.keeper.save(self.plan.backups_due(number), self.done, not self._skips)
        times.backup = clock.lap()
        self._tell(figures, pixels, times)
        self._say(score)
        if self._on_iteration:
            with self._saving_on_failure():
                answer = self._on_iteration(figures)
                self._is_asked_to_stop |= answer is not None and not answer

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

    def _score(self) -> Score | None:
        scorer, done = self.scorer, self.done
        if scorer is None or self._skips or done.iteration < scorer.next_due(done):
            return None
        score = scorer.score(self.stepper.network, done, lambda: bool(self._interrupt.signal))
        if score and score.is_best and self.keeper:
            self.keeper.take(["best"], done)
        return score

    def _figures(self, loss: float, times: Times, score: Score | None) -> Iteration:
        plan, number, average = self.plan, self.done.iteration, self.done.average_loss
        return Iteration(
            number=number,
            total=plan.iterations,
            epoch=number / plan.iterations_per_epoch,
            images=number * plan.batch,
            loss=loss,
            average_loss=math.nan if average is None else average,
            rate=learning_rate(self.stepper.net.schedule, number),
            images_per_second=plan.batch / (times.data + times.compute),
            map=score.mean if score else None,
            valid_loss=score.loss if score else None,
        )

    def _tell(self, figures: Iteration, pixels: int, times: Times) -> None:
        batch, left = self.plan.batch, figures.total - figures.number
        self.report.iteration(figures, times, left * batch / self._images_per_second() / 3600)
        advice = self._watch.observe(batch, pixels, times)
        for warning in filter(None, [*self.loader.new_problems(), advice]):
            self.report.warn(warning)
        self._bar.advance(
            batch,
            f"{figures.number}/{figures.total}, epoch {figures.epoch:.1f}, "
            f"avg loss {figures.average_loss:.3f}",
        )

    def _say(self, score: Score | None) -> None:
        if score:
            self.report.detail(*score.details)
            self.report.say(*score.summary)

    def _images_per_second(self) -> float:
        images = (self.done.iteration - self._first) * self.plan.batch
        return images / (time.perf_counter() - self._began)

    def _agree_to_stop(self) -> int:
        hung_up = signal.SIGPIPE * self.report.reader_has_left
        return distributed.agree(
            self._interrupt.signal or hung_up or ASKED * self._is_asked_to_stop
        )

    def _is_over(self) -> bool:
        is_spent = is_patience_spent(self.done, self.options.patience)
        return is_spent or self.done.iteration >= self.plan.iterations

    @contextmanager
    def _saving_on_failure(self) -> Iterator[None]:
        """For what leaves the weights sound when it fails: the data, and the user's functions."""
        try:
            yield
        except Exception:
            self._on_iteration = None
            self._catch_up(0)
            self._save_at_end("last")
            raise

    def _save_at_end(self, name: str) -> None:
        if self._skips > 1:
            raise TrainingError(f"the last {self._skips} iterations were not finite. {DIVERGED}")
        if self.keeper:
            self.keeper.save_at_end(name, self.done)
