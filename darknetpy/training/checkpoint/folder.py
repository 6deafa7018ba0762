"""The backup folder: the names of a run's files, and making room for them."""

import itertools
import re
import shutil
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from darknetpy.errors import FileError, Place
from darknetpy.formats.datafile import DataFile
from darknetpy.formats.run_record import RunRecord
from darknetpy.graph.graph import Graph


class BackupFolder:
    def __init__(self, path: Path, stem: str, named_at: Place) -> None:
        self.path = path
        self.stem = stem
        self.named_at = named_at
        self.side_file = path / f"{stem}.resume"
        self.fallback = path / f"{stem}_healthy.resume"
        self.log = path / f"{stem}.log"
        self.lock = path / f"{stem}.lock"
        self.tensorboard = path / f"{stem}_tensorboard"
        self.record = RunRecord.of(path, stem)
        self._weights = re.compile(rf"{re.escape(stem)}_(last|best|final|\d+)\.weights")

    def create(self) -> None:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            tempfile.NamedTemporaryFile(dir=self.path).close()
        except OSError as error:
            raise self._unwritable(error) from error

    def weights(self, name: str) -> Path:
        return self.path / f"{self.stem}_{name}.weights"

    def saved(self) -> dict[str, Path]:
        """The weights that are here, by the part of their name after the stem."""
        if not self.path.is_dir():
            return {}
        matches = (
            (self._weights.fullmatch(path.name), path) for path in sorted(self.path.iterdir())
        )
        return {match[1]: path for match, path in matches if match and path.is_file()}

    def remove_leftovers(self) -> None:
        """The temporary files of a run that was killed as it wrote."""
        others = [file.name for file in (self.side_file, self.fallback, *self.record)]
        others += ["chart.png", f"{self.stem}_chart.png"]
        for path in self.path.glob(".*.tmp"):
            name = path.name[1:].rsplit(".", 2)[0]
            if name in others or self._weights.fullmatch(name):
                with suppress(OSError):
                    path.unlink()

    def keep_numbered(self, count: int) -> None:
        numbered = sorted(
            (int(name), path) for name, path in self.saved().items() if name.isdecimal()
        )
        for _, path in numbered[: max(len(numbered) - count, 0)]:
            path.unlink(missing_ok=True)

    def set_aside(self, files: Iterable[Path], copied: Iterable[Path] = ()) -> Path:
        """Moves files into a new subfolder, copies others to it, and returns it."""
        names = (self.path / f"{self.stem}_run{number}" for number in itertools.count(1))
        folder = next(name for name in names if not name.exists())
        try:
            folder.mkdir()
            for file in files:
                file.rename(folder / file.name)
            for file in filter(Path.is_file, copied):
                shutil.copyfile(file, folder / file.name)
        except OSError as error:
            raise self._unwritable(error) from error
        return folder

    def rename(self, files: Iterable[Path], names: Iterable[Path]) -> None:
        """Those of them that exist."""
        try:
            for file, name in zip(files, names, strict=True):
                if file.exists():
                    file.replace(name)
        except OSError as error:
            raise self._unwritable(error) from error

    def free_bytes(self) -> int:
        """The folder need not exist yet."""
        existing = next(path for path in (self.path, *self.path.parents) if path.exists())
        return shutil.disk_usage(existing).free

    def _unwritable(self, error: OSError) -> FileError:
        return FileError(
            self.named_at,
            f"cannot write to the backup folder {self.path} ({error.strerror}). "
            "Give -backup a folder that you can write to.",
        )


def backup_folder(data: DataFile, graph: Graph, flag: str | None) -> BackupFolder:
    """That of -backup, or else the .data file's."""
    stem = Path(graph.path).stem
    if flag:
        return BackupFolder(Path(flag), stem, Place("-backup"))
    if entry := data.file("backup"):
        return BackupFolder(Path(entry.value), stem, entry.place)
    return BackupFolder(Path(data.base.apply("backup")), stem, Place(data.path))
