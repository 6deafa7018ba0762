"""Writing a file so that it is either whole or untouched."""

import errno
import os
from pathlib import Path

from darknetpy.errors import FileError


def write_atomically(path: Path, *parts: bytes | memoryview) -> None:
    """Writes a temporary file beside `path`, syncs it and renames it."""
    try:
        # Renaming would replace a device or a link, such as /dev/stdout, with a plain file.
        if path.exists() and not path.is_file():
            path.write_bytes(b"".join(parts))
        else:
            _replace(path.resolve(), parts)
    except OSError as error:
        raise FileError(
            str(path),
            f"cannot write the file ({error.strerror}). "
            "Check that its folder exists, is writable and has room.",
        ) from error


def _replace(path: Path, parts: tuple[bytes | memoryview, ...]) -> None:
    temporary = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        with temporary.open("wb") as file:
            file.writelines(parts)
            file.flush()
            _sync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def _sync(descriptor: int) -> None:
    try:
        os.fsync(descriptor)
    except OSError as error:
        # Mounts such as Google Drive have no fsync. Any other failure means the data is not safe.
        if error.errno not in (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP):
            raise
