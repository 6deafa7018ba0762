"""The thread that writes checkpoints while training goes on."""

import tempfile
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from darknetpy.errors import FileError, TrainingError
from darknetpy.formats.resume import Checkpoint, write_checkpoint
from darknetpy.formats.weights import Weights, write_weights
from darknetpy.training.checkpoint.fallback import Fallback
from darknetpy.training.checkpoint.folder import BackupFolder
from darknetpy.training.logs.console import Console

SIDE_FILE = "side file"  # its name in a Files
Files = dict[str, Weights | Checkpoint]
LAST_TRIES = 3
RETRY_SECONDS = 1.0


class BackgroundWriter:
    def __init__(
        self, folder: BackupFolder, fallback: Fallback, keep: int | None, console: Console
    ) -> None:
        self.folder = folder
        self.fallback = fallback
        self.keep = keep
        self.console = console
        self._thread = ThreadPoolExecutor(1, "backup")
        self._writing: tuple[Files, Future[dict[str, FileError | None]]] | None = None
        self._failed: Files = {}  # to try again with the next

    def save(self, files: Files) -> None:
        """Starts writing. It first waits for earlier writes, so that copies cannot pile up."""
        self.collect(wait=True)
        # Of numbered weights that failed, only the newest are worth their memory.
        stale = any(map(str.isdecimal, files))
        files = {k: v for k, v in self._failed.items() if not (stale and k.isdecimal())} | files
        self._failed = {}
        self._writing = files, self._thread.submit(self._write, files)

    def collect(
        self, wait: bool = False, advice: str = "Training goes on, and will try again."
    ) -> None:
        """Reports on the writes under way, if they have ended."""
        if self._writing is None or not (wait or self._writing[1].done()):
            return
        files, write = self._writing
        self._writing = None
        outcomes = write.result()
        self._failed = files  # what _write has left there
        for name, error in outcomes.items():
            if error:
                self.console.warn(f"{error} {advice}".rstrip())
            elif name != SIDE_FILE:
                self.console.detail(f"Saving weights to {self.folder.weights(name)}")

    def save_at_end(self, files: Files, vital: str) -> None:
        """Writes now, with a few tries. Raises if the weights named `vital` are not saved."""
        for attempt in range(LAST_TRIES):
            time.sleep(RETRY_SECONDS * attempt)
            self.save({} if attempt else files)
            self.collect(wait=True, advice="")
            if not self._failed:
                return
        if isinstance(weights := self._failed.get(vital), Weights):
            path = self.folder.weights(vital)
            raise TrainingError(f"{path} was not saved.{_rescue(path.name, weights)}")

    def is_pending(self, name: str) -> bool:
        """Waits for the writes under way, and says whether this one is still to be tried again."""
        self.collect(wait=True)
        return name in self._failed

    def close(self) -> None:
        self.collect(wait=True, advice="")
        self._thread.shutdown()

    def _write(self, files: Files) -> dict[str, FileError | None]:
        """Takes each out of `files` once it is written, to free its memory early."""
        outcomes: dict[str, FileError | None] = {}
        # The side file comes last: a run killed before it replays, and writes the rest again.
        for name in sorted(files, key=lambda name: (name == SIDE_FILE, name != "final")):
            content = files[name]
            outcomes[name] = None
            try:
                if isinstance(content, Checkpoint):
                    self.fallback.before_replacing(content.state.iteration)
                    write_checkpoint(self.folder.side_file, content)
                    self.fallback.newest = content.state
                else:
                    write_weights(self.folder.weights(name), content)
                del files[name]
            except FileError as error:
                outcomes[name] = error
            if name.isdecimal() and name not in files and self.keep is not None:
                with suppress(OSError):  # the next numbered backup prunes again
                    self.folder.keep_numbered(self.keep)
        return outcomes


def _rescue(name: str, weights: Weights) -> str:
    """Tries the system's temporary folder, which is often another disk."""
    try:
        path = Path(tempfile.mkdtemp(prefix="darknetpy-"), name)
        write_weights(path, weights)
    except (OSError, FileError):
        return " Make room, and add -resume to go on from the last whole backup."
    return f" A copy is in {path}: move it somewhere safe."
