"""A project's images, finished or not. The lists are read again only when another changes them."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from darknetpy.curate.rejections import image_key
from darknetpy.errors import UsageError
from darknetpy.formats.datafile import SPLITS
from darknetpy.project import layout
from darknetpy.project.project import Project


@dataclass
class CatalogueEntry:
    key: str
    image: str
    side: str  # the list that has it, or that will
    is_done: bool
    is_queued: bool  # it came without labels


class Catalogue:
    def __init__(self, path: str) -> None:
        self.path = path
        self.folder = Project(path).folder
        self.stamp = ""  # it changes when the lists are read again
        self._lock = threading.RLock()
        self._entries: dict[str, CatalogueEntry] = {}
        self._lists_stamp: str | None = None

    def entries(self) -> dict[str, CatalogueEntry]:
        """By key, in the order to label."""
        with self._lock:
            project = Project(self.path)
            stamp = _lists_stamp(project)
            if stamp != self._lists_stamp:
                self._entries = self._read(project)
                self.stamp = self._lists_stamp = stamp
            return self._entries

    def entry(self, key: str) -> CatalogueEntry:
        if entry := self.entries().get(key):
            return entry
        raise UsageError("this image is no longer in the project. Choose another.")

    def count_done(self) -> int:
        return sum(entry.is_done for entry in self.entries().values())

    @contextmanager
    def editing(self, key: str) -> Iterator[tuple[Project, CatalogueEntry]]:
        """One edit at a time. If it changes a list, it must set the entry to match."""
        with self._lock:
            entry = self.entry(key)
            was_done = entry.is_done
            project = Project(self.path)
            yield project, entry
            if entry.is_done != was_done:
                self._lists_stamp = _lists_stamp(project)

    def _read(self, project: Project) -> dict[str, CatalogueEntry]:
        entries = {}
        for line, side in project.queue.sides.items():
            image = str(self.folder / line)
            if Path(line).parent == Path(layout.IMAGES) and os.path.exists(image):
                key = image_key(self.folder, image)
                entries[key] = CatalogueEntry(key, image, side, is_done=False, is_queued=True)
        queued = set(entries)
        for side in SPLITS:
            for listed in project.lists.get(side, ()):
                key = image_key(self.folder, listed.image)
                entries[key] = CatalogueEntry(key, listed.image, side, True, key in queued)
        return entries


def _lists_stamp(project: Project) -> str:
    lists = (project.data.file(key) for key in SPLITS)
    return stamp_of(project.folder / layout.QUEUE, *(entry.value for entry in lists if entry))


def stamp_of(*paths: str | Path) -> str:
    """It changes when one of the files does."""
    stats = (os.stat(path) for path in paths if os.path.isfile(path))
    return " ".join(f"{x.st_mtime_ns:x}-{x.st_size:x}-{x.st_ino:x}" for x in stats)
