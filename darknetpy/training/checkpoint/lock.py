"""Keeps two live runs from sharing backup names. A dead run never holds it."""

import fcntl
import json
import os
from contextlib import suppress
from io import FileIO
from pathlib import Path

from darknetpy import machine
from darknetpy.errors import TrainingError


class LockedError(TrainingError):
    pass


class RunLock:
    """Mounts such as Google Drive have no locks, so the file also names its holder."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file: FileIO | None = None
        self._content = b""

    def acquire(self) -> None:
        self.release()
        while self._file is None:
            self._file = self._open()
        with suppress(OSError):  # a full disk must not keep a run from starting
            self._file.truncate(0)
            holder = [os.getpid(), machine.process_identity(os.getpid())]
            os.pwrite(self._file.fileno(), json.dumps(holder).encode(), 0)
            os.fsync(self._file.fileno())
        self._file.seek(0)
        self._content = self._file.read()

    def is_held(self) -> bool:
        """It is lost when its file is deleted, alone or with the folder."""
        try:
            is_linked = self._file is not None and os.fstat(self._file.fileno()).st_nlink > 0
            return is_linked and self._path.read_bytes() == self._content
        except OSError:
            return False

    def release(self) -> None:
        if self._file is None:
            return
        with self._file, suppress(OSError):
            if self.is_held():
                self._path.unlink()
        self._file = None

    def _open(self) -> FileIO | None:
        """None if its owner removed it as we opened it."""
        file = FileIO(os.open(self._path, os.O_RDWR | os.O_CREAT, 0o666), "r+")
        is_free = _try_lock(file.fileno())
        owner = _live_owner(file.read())
        if is_free and not owner and os.fstat(file.fileno()).st_nlink:
            return file
        file.close()
        if is_free and not owner:
            return None
        process = f" (process {owner})" if owner else ""
        raise LockedError(
            f"another run{process} is writing {self._path.stem}'s backups in {self._path.parent}. "
            "Stop it, or give this run its own: -backup DIR."
        )


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:
        pass  # this mount has no locks
    return True


def _live_owner(content: bytes) -> int | None:
    with suppress(ValueError, TypeError):
        process, identity = json.loads(content)
        if identity and machine.process_identity(int(process)) == identity:
            return int(process)
    return None
