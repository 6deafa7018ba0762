"""Keeps two live runs from sharing backup names. A dead run never holds it."""

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from darknetpy import machine
from darknetpy.errors import TrainingError


@contextmanager
def exclusive(path: Path) -> Iterator[None]:
    """Mounts such as Google Drive have no locks, so the file also names its holder."""
    while True:
        with open(os.open(path, os.O_RDWR | os.O_CREAT, 0o666), "r+b", buffering=0) as file:
            is_free = _try_lock(file.fileno())
            owner = _live_owner(file.read())
            if not is_free or owner:
                raise TrainingError(
                    f"another run{f' (process {owner})' if owner else ''} is writing {path.stem}'s "
                    f"backups in {path.parent}. Stop it, or give this run its own: -backup DIR."
                )
            if os.fstat(file.fileno()).st_nlink == 0:
                continue  # its owner removed it as we opened it
            with suppress(OSError):  # a full disk must not keep a run from starting
                file.truncate(0)
                os.pwrite(
                    file.fileno(),
                    json.dumps([os.getpid(), machine.process_identity(os.getpid())]).encode(),
                    0,
                )
                os.fsync(file.fileno())
            try:
                yield
            finally:
                with suppress(OSError):
                    path.unlink()
            return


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
