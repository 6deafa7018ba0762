"""A run's figures over time: metrics.csv, its chart and TensorBoard. None can cost the run."""

import importlib.util
import math
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from darknetpy.errors import DarknetError, TrainingError
from darknetpy.training import chart
from darknetpy.training.folder import BackupFolder
from darknetpy.training.lock import exclusive
from darknetpy.training.metrics import Metrics, is_foreign, read_rows
from darknetpy.training.results import Iteration

NAMES = ("metrics.csv", "chart.png")
# A drawing takes about a second of one core, so they grow rarer as the run grows longer.
FIRST_CHART_SECONDS, MOST_CHART_SECONDS = 20, 180
TAGS = {
    "loss": "loss/train",
    "average_loss": "loss/average",
    "valid_loss": "loss/valid",
    "map": "mAP",
    "rate": "learning_rate",
    "images_per_second": "images_per_second",
}


def require_tensorboard() -> None:
    if not importlib.util.find_spec("tensorboard"):
        raise DarknetError("-tensorboard needs TensorBoard. Install it: pip install tensorboard")


@contextmanager
def claim_names(folder: BackupFolder, warn: Callable[[str], None]) -> Iterator[list[Path]]:
    """This run's metrics and chart. Cfgs may share a folder, where the newest run has the plain
    names, and the others' files start with their cfg's stem."""

    def of(stem: str) -> list[Path]:
        return [folder.path / f"{stem}_{name}" for name in NAMES]

    with ExitStack() as held:
        try:
            held.enter_context(exclusive(folder.path / "metrics.lock"))
            paths = [folder.path / name for name in NAMES]
        except TrainingError:
            paths = of(folder.stem)
        for path in filter(is_foreign, dict.fromkeys([paths[0], of(folder.stem)[0]])):
            warn(
                f"{path} has other columns or numbers than a run writes, so it was moved to "
                f"{folder.set_aside([path])}, and a new one begins."
            )
        if paths != of(folder.stem):
            if (owner := _owner(paths[0])) not in (None, folder.stem):
                folder.rename(paths, of(str(owner)))
            if owner != folder.stem:
                folder.rename(of(folder.stem), paths)
        yield paths


def _owner(metrics: Path) -> str | None:
    for row, _ in read_rows(metrics) if metrics.is_file() else ():
        return Path(row["cfg"]).name
    return None


class History:
    def __init__(
        self, files: list[Path], cfg: str, start: int, total: int, warn: Callable[[str], None]
    ) -> None:
        self.files, self.total, self._warn = list(files), total, warn
        self.metrics = Metrics(files[0], cfg, start)
        self._pictures = [files[1], Path(NAMES[1]).absolute()]  # where Darknet's users look
        self._began = time.monotonic()
        self._next_chart = self._began + FIRST_CHART_SECONDS
        self._drawing: subprocess.Popen[bytes] | None = None
        self._board: Any = None
        self._warned: set[str] = set()
        if not importlib.util.find_spec("matplotlib"):
            warn("matplotlib is not installed, so there is no chart.png. pip install matplotlib")
            self.files, self._pictures = files[:1], []

    def open_tensorboard(self, folder: Path, start: int) -> None:
        with self._surviving("TensorBoard's events"):
            from torch.utils.tensorboard import SummaryWriter

            self._board = SummaryWriter(str(folder), purge_step=start + 1, flush_secs=10)
            self.files.append(folder)

    def add(self, done: Iteration) -> None:
        self.metrics.add(done)
        with self._surviving(str(self.metrics.path)):
            self.metrics.write()
        self._to_tensorboard(done.number, {name: getattr(done, name) for name in TAGS})
        now = time.monotonic()
        is_free = self._drawing is None or self._drawing.poll() is not None
        if self._pictures and is_free and now >= self._next_chart:
            self._next_chart = now + min(now - self._began, MOST_CHART_SECONDS)
            with self._surviving("the chart"):
                self._start_drawing()

    def add_score(self, iteration: int, mean: float, loss: float | None) -> None:
        self.metrics.add_score(iteration, mean, loss)
        self._to_tensorboard(iteration, {"map": mean, "valid_loss": loss})

    def close(self) -> None:
        with self._surviving(str(self.metrics.path)):
            self.metrics.write()
        if self._board:
            with self._surviving("TensorBoard's events"):
                self._board.close()
        if self._drawing:
            self._drawing.wait()
        if self._pictures:
            with self._surviving("the chart"):
                chart.draw(self.metrics.path, self.total, self._pictures)

    def _to_tensorboard(self, iteration: int, figures: dict[str, float | None]) -> None:
        if self._board is None:
            return
        with self._surviving("TensorBoard's events"):
            for name, value in figures.items():
                if value is not None and math.isfinite(value):
                    self._board.add_scalar(TAGS[name], value, iteration)

    def _start_drawing(self) -> None:
        """If it fails, so will the last drawing, which then says why."""
        arguments = map(str, (self.metrics.path, self.total, *self._pictures))
        self._drawing = subprocess.Popen(
            [sys.executable, "-m", chart.__name__, *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OMP_NUM_THREADS": "1"},
            start_new_session=True,  # out of Ctrl-C's reach
        )

    @contextmanager
    def _surviving(self, what: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if what not in self._warned:
                self._warned.add(what)
                self._warn(f"cannot write {what}, which does not harm the run: {error}")
