"""A project's two locks. A process that has died holds neither.

The write lock is held only while files are replaced, and others wait for it. The fit lock is held
for the whole of a fit, during which nothing but labels may change.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from darknetpy import progress
from darknetpy.errors import FileError, TrainingError
from darknetpy.project.layout import FIT_LOCK, WRITE_LOCK
from darknetpy.training.checkpoint.lock import LockedError, RunLock

POLL_SECONDS = 0.05
SILENT_POLLS = 40


@contextmanager
def write_lock(folder: Path) -> Iterator[None]:
    lock = RunLock(folder / WRITE_LOCK)
    polls = 0
    while not _acquire(lock, folder):
        polls += 1
        if polls == SILENT_POLLS:
            progress.notice(f"waiting for another command, which is changing {folder}.")
        time.sleep(POLL_SECONDS)
    try:
        yield
    finally:
        lock.release()


@contextmanager
def fit_lock(folder: Path) -> Iterator[None]:
    lock = RunLock(folder / FIT_LOCK)
    with write_lock(folder):  # so a change is either over, or will see this lock
        if not _acquire(lock, folder):
            raise _busy("a fit", folder)
    try:
        yield
    finally:
        lock.release()


def refuse_during_fit(folder: Path) -> None:
    """Call it with the write lock, under which no fit can begin."""
    if _is_held(folder / FIT_LOCK):
        raise _busy("a fit", folder)


def refuse_during_training(backups: Path) -> None:
    """A run goes on reading the images, and writing weights for the classes, that it began with."""
    if any(map(_is_held, backups.glob("*.lock"))):
        raise _busy("a training run", backups)


def _is_held(path: Path) -> bool:
    lock = RunLock(path)
    is_held = path.exists() and not _acquire(lock, path.parent)
    lock.release()
    return is_held


def _acquire(lock: RunLock, folder: Path) -> bool:
    try:
        lock.acquire()
    except LockedError:
        return False
    except OSError as error:
        problem = f"cannot write here ({error.strerror}). Check the folder's permissions."
        raise FileError(str(folder), problem) from error
    return True


def _busy(what: str, folder: Path) -> TrainingError:
    return TrainingError(
        f"{what} is at work in {folder}, so nothing was changed. Wait for it, or stop it."
    )
