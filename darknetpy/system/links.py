"""A copy of a user's file, or a second name for it, by the cheapest means that the disk allows."""

import ctypes
import math
import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path

from darknetpy import progress

FICLONE = 0x40049409  # Linux's request for a clone


def clone_or_copy(original: str | os.PathLike[str], path: Path) -> bool:
    """Whether it is a clone: a copy that shares the original's room until either is rewritten."""
    if sys.platform == "darwin":
        if ctypes.CDLL(None).clonefile(os.fsencode(original), os.fsencode(path), 0) == 0:
            return True
    elif sys.platform == "linux":
        import fcntl

        with open(original, "rb") as source, path.open("wb") as clone, suppress(OSError):
            fcntl.ioctl(clone, FICLONE, source.fileno())
            return True
    shutil.copyfile(original, path)
    return False


def disk_space(count: int) -> str:
    """Of so many bytes, rounded up."""
    return f"{math.ceil(count / 1e6):,} MB"


class Linker:
    """It says so once, if it has to copy."""

    def __init__(self) -> None:
        self._has_copied = False

    def link(self, path: Path, target: str) -> None:
        """`target` is absolute, or starts from the folder of `path`."""
        if sys.platform != "win32":  # where symbolic links need a privilege
            with suppress(OSError):
                return path.symlink_to(target)
        original = os.path.realpath(path.parent / target)
        with suppress(OSError):
            return os.link(original, path)
        shutil.copyfile(original, path)
        if not self._has_copied:
            progress.notice(
                f"this disk cannot link to files such as {original}, so they are copied."
            )
        self._has_copied = True
