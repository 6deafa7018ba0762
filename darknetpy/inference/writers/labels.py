"""Label files for the images that have none."""

import os
from collections.abc import Iterable
from pathlib import Path

from darknetpy import progress
from darknetpy.dataset.listing import label_of, label_places
from darknetpy.errors import FileError
from darknetpy.formats.atomic import write_atomically
from darknetpy.inference.results import Detections, label_text


class LabelFiles:
    def __init__(self, overwrite: bool, inputs: Iterable[str]) -> None:
        self._overwrite = overwrite
        self._inputs = set(map(os.path.realpath, inputs))
        self._written: set[str] = set()
        self._kept: list[str] = []

    def __call__(self, found: Detections) -> None:
        """Where training looks for them: under labels/ if there is such a folder, else beside."""
        if found.source is None or found.video:
            return
        path = label_of(found.source)
        if not os.path.lexists(path):
            twin = label_places(found.source)[-1]
            path = twin if os.path.isdir(os.path.dirname(twin) or ".") else path
        elif not self._overwrite:
            self._kept += [path] * (path not in self._written)
            return
        elif os.path.realpath(path) in self._inputs:
            problem = f"this is one of the command's inputs. Rename it or {found.source}."
            raise FileError(path, problem)
        write_atomically(Path(path), label_text(found).encode())
        self._written.add(path)

    def close(self) -> None:
        count = len(self._written)
        progress.notice(f"wrote {count} label file{'s' * (count != 1)}.")
        if self._kept:
            progress.warn(
                f"{len(self._kept)} of the images had a label file, such as {self._kept[0]}, which "
                "stays as it was. Add -overwrite to replace such files."
            )
