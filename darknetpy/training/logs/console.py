"""What a run says. The log beside the backups gets all of it; the screen gets what suits it."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from darknetpy import progress
from darknetpy.errors import OutputError
from darknetpy.formats.resume import TrainState
from darknetpy.training import distributed
from darknetpy.training.results import Iteration
from darknetpy.training.validation import ValidationResult

QUIET_SECONDS = 60
RARELY = 100  # iterations


@dataclass
class Times:
    """Where an iteration's seconds went."""

    data: float = 0
    compute: float = 0
    backup: float = 0
    scoring: float = 0
    busy: float | None = None  # the share of them that the GPU worked

    @property
    def waited(self) -> float:
        """For data. That costs nothing while the GPU is still at work on the step before."""
        idle = self.data if self.busy is None else (1 - self.busy) * (self.data + self.compute)
        return min(self.data, idle)


class Console:
    def __init__(self, log: Path, quiet: bool, silent: bool = False) -> None:
        self.log = log if distributed.is_leader() else None
        self.quiet = quiet
        self.silent = silent  # only warnings reach the screen
        self.reader_has_left = False  # as `tee` does on Ctrl-C
        self._last_shown = -math.inf
        self._log_has_failed = False
        self._output_has_failed = False

    def say(self, *lines: str) -> None:
        self._write(lines)
        self._show(progress.say, "\n".join(lines))

    def detail(self, *lines: str) -> None:
        """Lines that -quiet leaves to the log."""
        if self.quiet:
            self._write(lines)
        else:
            self.say(*lines)

    def layers(self, table: list[str], summary: list[str]) -> None:
        """The table would bury the warnings, so without -layers only the log gets it."""
        if progress.shows_layers():
            self.say(*table)
            return
        self._write(tuple(table))
        if not self.quiet:
            self._show(progress.say, "\n".join(summary))

    def score(self, score: ValidationResult, state: TrainState) -> None:
        loss = math.nan if score.loss is None else score.loss
        self.detail(*score.report)
        self.say(
            f" validation loss = {loss:f} at iteration {state.iteration}",
            f" mean_average_precision (mAP@{score.iou_thresh:.2f}) = {score.map:f} ",
            *score.remarks,
        )
        if state.iteration == 0:
            self.say(f"The starting weights score {score.map:.2%}. They are the ones to beat.")
        elif score.map == state.best_map:
            self.say("New best mAP!")

    def warn(self, text: str) -> None:
        self._write((f"warning: {text}",))
        self._show(progress.warn, text)

    def iteration(self, done: Iteration, times: Times, hours_left: float) -> None:
        busy = "" if times.busy is None else f", GPU busy {times.busy:.0%}"
        is_last = done.number == done.total
        is_rare = is_last or done.number % RARELY == 0
        # Scripts parse the first two lines, so they keep Darknet's form.
        lines = (
            f"Loaded: {times.data:f} seconds",
            f" {done.number}: {done.loss:f}, {done.average_loss:f} avg loss, {done.rate:f} rate, "
            f"{times.compute:f} seconds, {done.images} images, {hours_left:f} hours left",
            f" seconds in data {times.data:.3f}, compute {times.compute:.3f}, "
            f"backup {times.backup:.3f}, mAP {times.scoring:.3f}{busy}",
        )
        self._write(lines)
        if self.quiet:
            if is_last or time.monotonic() - self._last_shown >= QUIET_SECONDS:
                self._last_shown = time.monotonic()
                self._show(progress.say, lines[1])
        elif not progress.on_terminal():
            self._show(progress.say, "\n".join(lines if is_rare else lines[:2]))
        elif is_rare:
            self._show(progress.say, lines[1])

    def _show(self, write: Callable[[str], None], text: str) -> None:
        """Output that cannot be written, to a closed pipe or a full disk, must not cost the run."""
        if self.silent and write is not progress.warn:
            return
        try:
            write(text)
        except OutputError as error:
            if not self._output_has_failed:
                self._output_has_failed = True
                self.warn(f"{error} Training goes on, and the log keeps every line.")
        except OSError as error:
            self.reader_has_left |= isinstance(error, BrokenPipeError)

    def _write(self, lines: tuple[str, ...]) -> None:
        if self.log is None:
            return
        try:
            with self.log.open("a", encoding="utf-8", errors="replace") as file:
                file.write("\n".join(lines) + "\n")
        except OSError as error:
            if not self._log_has_failed:
                problem = f"cannot write {self.log} ({error.strerror}), so it will have a gap."
                self._show(progress.warn, problem)
            self._log_has_failed = True
