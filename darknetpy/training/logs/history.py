"""A run's figures over time: metrics.csv, its chart and TensorBoard. None can cost the run.

Of several ranks, only the first keeps them.
"""

import importlib.util
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from darknetpy.system import child
from darknetpy.training import distributed
from darknetpy.training.checkpoint.folder import BackupFolder
from darknetpy.training.checkpoint.lock import LockedError, RunLock
from darknetpy.training.logs import chart
from darknetpy.training.logs.metrics import Metrics, is_foreign, read_rows
from darknetpy.training.logs.tensorboard import Board
from darknetpy.training.results import Iteration

NAMES = ("metrics.csv", "chart.png")
# A drawing takes about a second of one core, so they grow rarer as the run grows longer.
FIRST_CHART_SECONDS = 20
MOST_CHART_SECONDS = 180


class History:
    def __init__(self, folder: BackupFolder, warn: Callable[[str], None], chart_here: bool) -> None:
        """Claims the files' names. Nothing is read or written until `begin`. With `chart_here`,
        the chart also goes in the current folder, where Darknet's users look."""
        self._folder = folder
        self._copies = [Path(NAMES[1]).absolute()] if chart_here else []
        self._warn = warn
        self._warned: set[str] = set()
        self._lock = RunLock(folder.path / "metrics.lock")
        self._metrics: Metrics | None = None
        self._board: Board | None = None
        self._pictures: list[Path] = []
        self._drawing: subprocess.Popen[bytes] | None = None
        self._total = 0
        self._began = time.monotonic()
        self._next_chart = self._began + FIRST_CHART_SECONDS
        self.files = self._claim_names() if distributed.is_leader() else []

    def begin(self, start: int, total: int, tensorboard: bool) -> None:
        """The run goes from iteration `start` to `total`."""
        if not self.files:
            return
        metrics, picture = self.files
        self._total = total
        self._metrics = Metrics(metrics, self._folder.stem, start)
        if importlib.util.find_spec("matplotlib"):
            self._pictures = [picture, *self._copies]
        else:
            self._warn(
                "matplotlib is not installed, so there is no chart.png. pip install matplotlib"
            )
            self.files.remove(picture)
        if tensorboard:
            with self._surviving("TensorBoard's events"):
                self._board = Board(self._folder.tensorboard, start)
                self.files.append(self._folder.tensorboard)

    def add(self, done: Iteration) -> None:
        if self._metrics is None:
            return
        self._metrics.add(done)
        self._total = done.total
        with self._surviving(str(self._metrics.path)):
            self._metrics.write()
        self._to_board(done.number, vars(done))
        now = time.monotonic()
        is_free = self._drawing is None or self._drawing.poll() is not None
        if self._pictures and is_free and now >= self._next_chart:
            self._next_chart = now + min(now - self._began, MOST_CHART_SECONDS)
            with self._surviving("the chart"):
                self._start_drawing(self._metrics.path)

    def add_score(self, iteration: int, mean: float, loss: float | None) -> None:
        if self._metrics:
            self._metrics.add_score(iteration, mean, loss)
        self._to_board(iteration, {"map": mean, "valid_loss": loss})

    def reopen(self, iteration: int) -> None:
        """After the folder was emptied. Another cfg's run may have taken the plain names since."""
        if self._metrics is None:
            return
        with self._surviving(str(self._metrics.path)):
            had_board = self._board is not None
            if self._board:
                with suppress(OSError):
                    self._board.close()
            self.files = self._claim_names()
            self.begin(iteration, self._total, had_board)

    def abandon(self) -> None:
        """Writes no more: the files are another run's now."""
        self._metrics = None

    def close(self) -> None:
        """It may be called again."""
        metrics = self._metrics
        self._metrics = None
        try:
            if metrics is None:
                return
            with self._surviving(str(metrics.path)):
                metrics.write()
            if self._board:
                with self._surviving("TensorBoard's events"):
                    self._board.close()
            if self._drawing:
                self._drawing.wait()
            if self._pictures:
                with self._surviving("the chart"):
                    chart.draw(metrics.path, self._total, self._pictures)
        finally:
            self._lock.release()

    def _claim_names(self) -> list[Path]:
        """This run's metrics and chart. Cfgs may share a folder, where the newest run has the plain
        names, and the others' files start with their cfg's stem."""
        folder = self._folder
        own = self._prefixed(folder.stem)
        try:
            self._lock.acquire()
            paths = [folder.path / name for name in NAMES]
        except LockedError:
            paths = own
        for path in filter(is_foreign, dict.fromkeys([paths[0], own[0]])):
            self._warn(
                f"{path} has other columns or numbers than a run writes, so it was moved to "
                f"{folder.set_aside([path])}, and a new one begins."
            )
        if paths != own and (owner := _owner(paths[0])) != folder.stem:
            if owner is not None:
                folder.rename(paths, self._prefixed(owner))
            folder.rename(own, paths)
        return paths

    def _prefixed(self, stem: str) -> list[Path]:
        return [self._folder.path / f"{stem}_{name}" for name in NAMES]

    def _to_board(self, iteration: int, figures: dict[str, float | None]) -> None:
        if self._board:
            with self._surviving("TensorBoard's events"):
                self._board.add(iteration, figures)

    def _start_drawing(self, metrics: Path) -> None:
        """If it fails, so will the last drawing, which then says why."""
        arguments = map(str, (metrics, self._total, *self._pictures))
        self._drawing = subprocess.Popen(
            child.module(chart.__name__, *arguments),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OMP_NUM_THREADS": "1"},
            # Out of Ctrl-C's reach, on POSIX and on Windows.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )

    @contextmanager
    def _surviving(self, what: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if what not in self._warned:
                self._warned.add(what)
                self._warn(f"cannot write {what}, which does not harm the run: {error}")


def _owner(metrics: Path) -> str | None:
    for row, _ in read_rows(metrics) if metrics.is_file() else ():
        return Path(row["cfg"]).name
    return None
