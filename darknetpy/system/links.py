"""A second name for a user's file, by the cheapest means that the disk allows."""

import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path

from darknetpy import progress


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
