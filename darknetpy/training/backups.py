"""Which weights are saved when. A thread writes them, so that training goes on meanwhile."""

import tempfile
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np

from darknetpy.errors import FileError, TrainingError
from darknetpy.formats.datafile import DataFile
from darknetpy.formats.weights import Weights, write_weights
from darknetpy.graph.graph import Graph


class Backups:
    def __init__(self, data: DataFile, graph: Graph) -> None:
        entry = data.get("backup")
        self.folder = Path(entry.value if entry else "backup")
        self.stem = Path(graph.path).stem
        usual = 1000 if graph.net.schedule.max_batches < 10000 else 10000
        self.numbered_every = data.count("saveweights", usual)
        self.last_every = data.count("savelast", 100)
        self._writer = ThreadPoolExecutor(1, "backup")
        self._writes: list[tuple[Path, Future[None]]] = []
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self.folder).close()
        except OSError as error:
            raise FileError(
                entry.place if entry else data.path,
                f"cannot write to the backup folder {self.folder} ({error.strerror}). "
                "Set backup to a folder that you can write to.",
            ) from error

    def path(self, name: str) -> Path:
        return self.folder / f"{self.stem}_{name}.weights"

    def due(self, iteration: int) -> list[str]:
        intervals = {str(iteration): self.numbered_every, "last": self.last_every}
        return [name for name, interval in intervals.items() if iteration % interval == 0]

    def save(self, names: list[str], weights: Weights) -> None:
        """Starts the writes. `finished` tells how they went."""
        if not np.isfinite(weights.values).all():
            raise TrainingError(
                "The weights are no longer finite, so they were not saved; earlier backups are "
                "untouched. Go on from one with a lower learning_rate or a longer burn_in."
            )
        for path in map(self.path, names):
            self._writes.append((path, self._writer.submit(write_weights, path, weights)))

    def finished(self, wait: bool) -> list[tuple[Path, BaseException | None]]:
        """The writes that have ended since the last call, with the error of any that failed."""
        ended = []
        while self._writes and (wait or self._writes[0][1].done()):
            path, write = self._writes.pop(0)
            ended.append((path, write.exception()))
        return ended
