"""Writing a file so that it is either whole or untouched."""

import errno
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from darknetpy.errors import FileError, OutputError

# Seconds. Windows replaces no file that is open, and virus scanners open each new one for a moment.
PATIENCE = 5 if sys.platform == "win32" else 0


def write_atomically(path: Path, *parts: bytes | memoryview) -> None:
    with atomic_file(path) as file:
        file.writelines(parts)


@contextmanager
def atomic_file(path: Path) -> Iterator[BinaryIO]:
    """A temporary file beside `path`, which is synced and renamed at the end."""
    try:
        # Renaming would replace a device or a pipe, such as /dev/stdout, with a plain file.
        is_special = path.exists() and not path.is_file()
        with path.open("wb") if is_special else _replacing(path.resolve()) as file:
            yield file
    except (OutputError, BrokenPipeError):  # of standard output, which is written meanwhile
        raise
    except OSError as error:
        cure = "Check that its folder exists, is writable and has room."
        if PATIENCE and isinstance(error, PermissionError):
            cure = f"Close any program that has it open. {cure}"
        raise FileError(str(path), f"cannot write the file ({error.strerror}). {cure}") from error


@contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    temporary = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        with temporary.open("wb") as file:
            yield file
            file.flush()
            _sync(file.fileno())
        _replace(path, temporary)
    finally:
        temporary.unlink(missing_ok=True)


def _replace(path: Path, temporary: Path) -> None:
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        with suppress(PermissionError):
            return os.replace(temporary, path)
        time.sleep(0.05)
    temporary.replace(path)


def _sync(descriptor: int) -> None:
    try:
        os.fsync(descriptor)
    except OSError as error:
        # Mounts such as Google Drive have no fsync. Any other failure means the data is not safe.
        if error.errno not in (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP):
            raise
