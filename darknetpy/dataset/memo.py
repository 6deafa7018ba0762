"""The index of a large, faultless list, kept between runs until any of its files changes."""

import hashlib
import os
import zipfile

import numpy as np

from darknetpy import __version__, progress
from darknetpy.dataset.listing import Listed
from darknetpy.errors import FileError
from darknetpy.formats.atomic import atomic_file
from darknetpy.system import machine

LEAST_IMAGES = 2000  # smaller lists are read again in a moment


class Memo:
    def __init__(self, path: str, listed: list[Listed], settings: str) -> None:
        name = hashlib.sha256(os.fsencode(f"{os.path.abspath(path)} {settings}")).hexdigest()
        self.file = machine.cache_folder() / "index" / f"{name}.npz"
        self.stamp = _stamp(listed) if len(listed) >= LEAST_IMAGES else None

    def recall(self) -> dict[str, np.ndarray] | None:
        if self.stamp is None:
            return None
        try:
            with np.load(self.file, allow_pickle=False) as arrays:
                return dict(arrays) if arrays["stamp"] == self.stamp else None
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
            return None  # absent or damaged, so the files themselves are read

    def keep(self, arrays: dict[str, np.ndarray]) -> None:
        if self.stamp is None:
            return
        try:
            self.file.parent.mkdir(parents=True, exist_ok=True)
            with atomic_file(self.file) as file:
                np.savez(file, stamp=self.stamp, **arrays)  # type: ignore[arg-type]
        except (OSError, FileError) as error:
            progress.warn(f"the index cannot be kept for the next run: {error}")


def _stamp(listed: list[Listed]) -> str | None:
    digest = hashlib.sha256(__version__.encode())
    try:
        for entry in listed:
            for path in entry.image, entry.label:
                status = os.stat(path)
                digest.update(
                    os.fsencode(
                        f"{path} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
                    )
                )
    except (OSError, ValueError):
        return None
    return digest.hexdigest()
