"""The training loop, from top to bottom. Every rank runs it, and takes the same turns.

Only the Trainer changes the TrainState. Its parts are given that state to read.
"""

import math
import sys
import time
from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import NamedTuple

from darknetpy import progress
from darknetpy.errors import TrainingError
from darknetpy.loader.batches import Loader
from darknetpy.training import distributed, interrupts
from darknetpy.training.checkpoint.checkpointer import Checkpointer, FolderTakenError
from darknetpy.training.checkpoint.fingerprint import Fingerprint, scores_hold
from darknetpy.training.conclusion import conclude
from darknetpy.training.divergence import CURE, DivergedError, DivergenceWatch, check_weights
from darknetpy.training.interrupts import SIGPIPE, Interrupt, Interrupted
from darknetpy.training.logs import opening
from darknetpy.training.logs.console import Console, Times
from darknetpy.training.logs.history import History
from darknetpy.training.logs.speed import SpeedWatch
from darknetpy.training.optim.schedule import learning_rate, with_length
from darknetpy.training.plan import RunPlan
from darknetpy.training.results import Iteration, Pace, TrainingResult
from darknetpy.training.step.stepper import PendingStep, Stepper
from darknetpy.training.validation import ValidationResult, Validator

ASKED = 1  # by on_iteration, as a reason to stop. Any signal that we catch outranks it


class _Stopwatch:
    def __init__(self) -> None:
        self._start = time.perf_counter()

    def lap(self) -> float:
        start = self._start
        self._start = time.perf_counter()
        return self._start - start


class _Launched(NamedTuple):
    """A step whose loss has not been read. On a GPU the next one is launched first."""

    number: int
    pending: PendingStep
    pixels: int
    times: Times


class Trainer:
    def __init__(
        self,
        plan: RunPlan,
        loader: Loader,
        stepper: Stepper,
        validator: Validator | None,
        checkpointer: Checkpointer,
        history: History,
        console: Console,
        pace: Pace | None = None,
    ) -> None:
        self._pace = pace
        self._plan = plan
        self._loader = loader
        self._stepper = stepper
        self._validator = validator
        self._checkpointer = checkpointer
        self._history = history
        self._console = console
        self._state = replace(plan.start.state)
        self._launched: deque[_Launched] = deque()
        self._divergence = DivergenceWatch(plan.graph, self._state.average_loss)
        self._began = time.perf_counter()
        self._speed_watch = SpeedWatch(loader)
        self._on_iteration = plan.options.on_iteration
        self._interrupt = Interrupt()
        self._is_asked_to_stop = False
        self._bar = progress.Bar(None)

    def run(self, fingerprint: Fingerprint, story: list[str]) -> TrainingResult:
        """`story` says how it starts. If a signal stops it, it saves and raises Interrupted."""
        story = [*story, self._take_over(fingerprint)]
        opening.introduce(self._console, self._plan, story, self._history.files)
        opening.warn(self._console, self._plan, fingerprint, self._stepper.notices())
        with interrupts.catching() as self._interrupt, self._rolling_back_on_divergence():
            self._begin()
            stop = self._iterate()
            speed = self._images_per_second()
            is_over = self._is_over() and stop in (0, ASKED)
            self._save_at_end("final" if is_over else "last")
            self._history.close()
        state = self._state
        if stop > ASKED:
            path = self._plan.folder.weights("last")
            self._console.say(f"Stopped and saved at iteration {state.iteration}: {path}")
            raise Interrupted(stop)
        if is_over and state.iteration < self._plan.iterations:
            self._console.say(
                f"Stopping early, at iteration {state.iteration} of {self._plan.iterations}: "
                f"mAP has not improved on {state.peak_map:.2%}, and -patience is spent."
            )
        self._console.say(f"Done, at {speed:.1f} img/s.")
        return conclude(
            self._plan, state, self._validator, self._checkpointer, self._console, is_over
        )

    def _take_over(self, fingerprint: Fingerprint) -> str:
        """Keeps a checkpoint's scores only if they are true of the present cfg and data."""
        state = self._state
        best = self._checkpointer.restore_best(state, fingerprint, self._validator)
        best = distributed.broadcast(best)
        is_confirmed = best.map is not None and best.map == state.best_map
        if not (is_confirmed or scores_hold(state.fingerprint, fingerprint)):
            state.peak_map = None
            state.stale_scores = 0
        if not scores_hold(state.fingerprint, fingerprint):
            state.starting_map = None
        state.fingerprint = fingerprint
        state.best_map = best.map
        state.best_checksum = best.checksum
        return best.story

    def _begin(self) -> None:
        # A run that was stopped as it scored still owes that score. -finetune scores its start.
        if score := self._validate():
            self._history.add_score(self._state.iteration, score.map, score.loss)
            self._console.score(score, self._state)
        self._checkpointer.begin(self._state, self._stepper)
        self._began = time.perf_counter()

    def _iterate(self) -> int:
        """Returns why it was stopped, or 0."""
        plan = self._plan
        stepper = self._stepper
        number = self._state.iteration
        numbers = range(number + 1, sys.maxsize if self._pace else plan.iterations + 1)
        stop = self._agree_to_stop()
        with (
            closing(self._loader.batches(numbers, stepper.slots, stepper.allocate)) as batches,
            progress.bar(
                "training", plan.iterations * plan.batch, number * plan.batch
            ) as self._bar,
        ):
            while not stop and not self._is_over():
                number += 1
                clock = _Stopwatch()
                with self._saving_on_failure():
                    batch = next(batches)
                times = Times(data=clock.lap())
                pending = stepper.start(number, batch)
                times.compute = clock.lap()
                pixels = math.prod(batch.images.shape[:3])
                self._launched.append(_Launched(number, pending, pixels, times))
                for notice in stepper.notices():
                    self._console.warn(notice)
                self._catch_up(0 if self._needs_weights(number) else stepper.lag)
                stop = self._agree_to_stop()
            self._catch_up(0)
        return stop

    def _needs_weights(self, number: int) -> bool:
        """Whether they are saved or scored after this step, before the next may change them."""
        is_saved = number == self._plan.iterations or bool(self._plan.backups_due(number))
        return is_saved or self._is_score_due(number) or self._checkpointer.has_lost_folder()

    def _catch_up(self, lag: int) -> None:
        while len(self._launched) > lag:
            self._finish(*self._launched.popleft())

    def _finish(self, number: int, pending: PendingStep, pixels: int, times: Times) -> None:
        clock = _Stopwatch()
        result = pending.result()
        times.compute += clock.lap()
        times.busy = result.busy
        if result.note:
            self._console.detail(result.note)
        self._advance(number, result.loss)
        due = self._plan.backups_due(number)
        if self._reclaim_folder():
            due.append("last")
        score = self._validate()
        times.scoring = clock.lap()

        # The row comes first, so that no side file is ever ahead of the metrics.
        figures = self._figures(result.loss, times, score)
        self._history.add(figures)
        if due:
            check_weights(self._plan.network)
        is_sound = not self._divergence.bad_steps
        self._checkpointer.after_step(due, self._state, self._stepper, is_sound)
        times.backup = clock.lap()

        self._log(figures, pixels, times)
        if score:
            self._console.score(score, self._state)
        if self._pace:
            with self._saving_on_failure():
                self._set_length(self._pace(figures))
        if self._on_iteration:
            with self._saving_on_failure():
                answer = self._on_iteration(figures)
                self._is_asked_to_stop |= answer is not None and not answer

    def _set_length(self, iterations: int) -> None:
        plan = self._plan
        if iterations == plan.iterations:
            return
        plan.network.graph = with_length(plan.graph, iterations)
        self._loader.planner.net = plan.graph.net
        self._state.fingerprint = {**self._state.fingerprint, "net.max_batches": str(iterations)}
        self._bar.set_total(iterations * plan.batch)

    def _advance(self, number: int, loss: float) -> None:
        state = self._state
        state.iteration = number
        if math.isfinite(loss):
            average = loss if state.average_loss is None else state.average_loss
            state.average_loss = 0.9 * average + 0.1 * loss
        else:
            self._console.warn(
                f"iteration {number} is skipped: its loss or gradient is not finite."
            )
        self._divergence.observe(loss, state.average_loss)

    def _reclaim_folder(self) -> bool:
        """Whether the backup folder had been emptied, so that a new backup is due."""
        # A GPU may be a step ahead, and a backup then could not say of which iteration it is.
        if self._launched:
            return False
        try:
            was_emptied = self._checkpointer.reclaim(self._state, self._stepper)
        except FolderTakenError:
            self._history.abandon()
            raise
        if was_emptied:
            self._history.reopen(self._state.iteration - 1)
        return was_emptied

    def _is_score_due(self, number: int) -> bool:
        if number == 0:
            return self._plan.options.finetune and self._state.starting_map is None
        return bool(self._validator) and number >= self._plan.next_score(self._state.scored_at)

    def _validate(self) -> ValidationResult | None:
        """Scores the weights if that is due, keeps the best, and counts towards early stopping."""
        state = self._state
        is_due = self._is_score_due(state.iteration) and not self._divergence.bad_steps
        if self._validator is None or not is_due:
            return None
        check_weights(self._plan.network)
        with self._saving_on_failure():
            score = self._validator.score(
                self._plan.network,
                lambda: bool(self._interrupt.signal),
                self._stepper.release_graph,
            )
        if score is None:
            return None
        state.scored_at = state.iteration
        if state.iteration == 0:
            state.starting_map = score.map
        if state.peak_map is None or score.map > state.peak_map:
            state.peak_map = score.map
            state.stale_scores = 0
        else:
            state.stale_scores += 1
        has_best = distributed.broadcast(self._checkpointer.has_best())
        # A tie goes to the later weights.
        if state.best_map is None or score.map >= state.best_map or not has_best:
            state.best_map = score.map
            state.best_checksum = self._checkpointer.keep_best(state, self._stepper)
        return score

    def _figures(self, loss: float, times: Times, score: ValidationResult | None) -> Iteration:
        plan = self._plan
        number = self._state.iteration
        average = self._state.average_loss
        return Iteration(
            number=number,
            total=plan.iterations,
            epoch=number / plan.iterations_per_epoch,
            images=number * plan.batch,
            loss=loss,
            average_loss=math.nan if average is None else average,
            rate=learning_rate(plan.graph.net.schedule, number),
            images_per_second=plan.batch / (times.data + times.compute),
            map=score.map if score else None,
            valid_loss=score.loss if score else None,
        )

    def _log(self, figures: Iteration, pixels: int, times: Times) -> None:
        batch = self._plan.batch
        images_left = (figures.total - figures.number) * batch
        self._console.iteration(figures, times, images_left / self._images_per_second() / 3600)
        advice = self._speed_watch.observe(batch, pixels, times)
        for warning in filter(None, [*self._loader.new_problems(), advice]):
            self._console.warn(warning)
        self._bar.advance(
            batch,
            f"{figures.number}/{figures.total}, epoch {figures.epoch:.1f}, "
            f"avg loss {figures.average_loss:.3f}",
        )

    def _images_per_second(self) -> float:
        iterations = self._state.iteration - self._plan.start.state.iteration
        return iterations * self._plan.batch / (time.perf_counter() - self._began)

    def _agree_to_stop(self) -> int:
        reason = 0
        if self._interrupt.signal:
            reason = self._interrupt.signal
        elif self._console.reader_has_left:
            reason = SIGPIPE
        elif self._is_asked_to_stop:
            reason = ASKED
        return distributed.agree(reason)

    def _is_over(self) -> bool:
        return self._state.is_over(self._plan.iterations, self._plan.options.patience)

    @contextmanager
    def _saving_on_failure(self) -> Iterator[None]:
        """For what leaves the weights sound when it fails: the data, and the user's functions."""
        try:
            yield
        except Exception:
            self._on_iteration = None
            self._pace = None
            self._catch_up(0)
            self._save_at_end("last")
            raise

    @contextmanager
    def _rolling_back_on_divergence(self) -> Iterator[None]:
        try:
            yield
        except DivergedError as error:
            state = self._state
            good_until = state.iteration - self._divergence.bad_steps
            counted_batch = self._plan.graph.net.counted_batch
            left = self._checkpointer.roll_back(state, good_until, counted_batch)
            left = distributed.broadcast(left)
            raise TrainingError(
                f"training has diverged at iteration {state.iteration}: {error} {left} {CURE}"
            ) from None

    def _save_at_end(self, name: str) -> None:
        self._divergence.check_end()
        check_weights(self._plan.network)
        self._reclaim_folder()
        self._checkpointer.finish(name, self._state, self._stepper)
