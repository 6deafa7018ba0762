"""Keeps two live runs from sharing backup names. A dead run never holds it."""

import json
import os
import sys
from contextlib import suppress
from io import FileIO
from pathlib import Path
from typing import BinaryIO

from filelock import lock_descriptor

from darknetpy.errors import TrainingError
from darknetpy.system import usage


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
            holder = [os.getpid(), usage.process_identity(os.getpid())]
            self._file.seek(0)
            self._file.write(f" {json.dumps(holder)}".encode())
            os.fsync(self._file.fileno())
        self._content = _holder_in(self._file)

    def is_held(self) -> bool:
        """It is lost when its file is deleted, alone or with the folder."""
        try:
            is_linked = self._file is not None and os.fstat(self._file.fileno()).st_nlink > 0
            with self._path.open("rb") as file:
                return is_linked and _holder_in(file) == self._content
        except OSError:
            return False

    def release(self) -> None:
        if self._file is None:
            return
        with self._file, suppress(OSError):
            if self.is_held():
                if sys.platform == "win32":  # which deletes no file that anyone has open
                    self._file.close()
                self._path.unlink()
        self._file = None

    def _open(self) -> FileIO | None:
        """None if its owner removed it as we opened it."""
        file = FileIO(os.open(self._path, os.O_RDWR | os.O_CREAT, 0o666), "r+")
        is_free = _try_lock(file.fileno())
        owner = _live_owner(_holder_in(file))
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
        return lock_descriptor(descriptor, blocking=False)
    except OSError:
        return True  # this mount has no locks


def _holder_in(file: BinaryIO) -> bytes:
    file.seek(1)  # on Windows, the lock keeps others from reading the first byte
    return file.read()


def _live_owner(content: bytes) -> int | None:
    with suppress(ValueError, TypeError):
        process, identity = json.loads(content)
        if identity and usage.process_identity(int(process)) == identity:
            return int(process)
    return None
