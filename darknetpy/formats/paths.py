"""Finding the files that a project names, however its tool or its owner wrote their paths."""

import os
import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

WSL_DRIVES = "/mnt"
# CVAT, Roboflow and Yolo_mark write paths for a place inside Darknet's own folder.
TOOL_PREFIXES = (
    "data/",
    "x64/Release/",
    "x64/Release/data/",
    "build/darknet/x64/data/",
    "data/obj/",
)
SAMPLE = 50


def tidy(path: str) -> str:
    """A path from a text file, without its quotes, and with its drive as this system names it."""
    if path[:1] in "\"'" and path[-1:] == path[:1]:
        path = path[1:-1]
    path = path.replace("\\", "/")
    if sys.platform == "win32":
        return re.sub(rf"^{WSL_DRIVES}/([a-z])/", r"\1:/", path)
    if path[1:3] == ":/":
        return f"{WSL_DRIVES}/{path[0].lower()}{path[2:]}"
    return path


def relative(path: str | os.PathLike[str], folder: str | os.PathLike[str] = ".") -> str:
    """As a project's files spell it on any system. A path on another drive stays whole."""
    try:
        return os.path.relpath(path, folder).replace(os.sep, "/")
    except ValueError:
        return os.path.abspath(path).replace(os.sep, "/")


def as_file_name(text: str) -> str:
    """With _ for each character that a file's name cannot have on this system."""
    return re.sub(r'[/\\:*?"<>|]' if sys.platform == "win32" else "/", "_", text)


def existing(path: str) -> str | None:
    """The path of this file, or of the only one whose name differs from it just in letter case."""
    if os.path.isfile(path):
        return path
    folder, name = os.path.split(path)
    try:
        matches = _names_in(os.path.abspath(folder), os.stat(folder or ".").st_mtime_ns).get(
            name.lower(), []
        )
    except (OSError, ValueError):
        return None
    found = os.path.join(folder, matches[0]) if len(matches) == 1 else ""
    return found if os.path.isfile(found) else None


def lost_target(path: str) -> str | None:
    """Where a file should be, if it or a folder above it is a link that leads nowhere."""
    link = path
    while link and not os.path.lexists(link):
        link = os.path.dirname(link)
    return os.path.realpath(path) if link and not os.path.exists(link) else None


def broken_link(path: str) -> str | None:
    """The cause and the cure, if that is why the file cannot be read."""
    if target := lost_target(path):
        return f"this is a link to {target}, which has moved or is gone. Put it back, or link anew."
    return None


@lru_cache(maxsize=64)
def _names_in(folder: str, _changed: int) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    for name in os.listdir(folder):
        names.setdefault(name.lower(), []).append(name)
    return names


@dataclass(frozen=True)
class Base:
    """Where relative paths start. The default, the current folder, is Darknet's."""

    folder: str = ""
    dropped: str = ""  # a prefix that the paths have and the folders do not
    is_stated: bool = False  # by the .data file's root

    @property
    def is_guessed(self) -> bool:
        return not self.is_stated and self != Base()

    def apply(self, path: str) -> str:
        if self.dropped:
            path = re.sub(rf"^(\./)?{re.escape(self.dropped)}", "", path)
        return os.path.join(self.folder, path)

    def __str__(self) -> str:
        return os.path.abspath(self.folder) + f", less their {self.dropped}" * bool(self.dropped)


def surroundings(file: str) -> list[str]:
    """A file's folder and the two above it."""
    folder = os.path.dirname(file)
    return [os.path.normpath(os.path.join(folder, *[".."] * up)) for up in range(3)]


def choose_base(paths: Sequence[str], folders: Iterable[str]) -> Base:
    """The base from which most of these paths exist. The earlier folder wins a tie."""
    sample = paths[:: max(len(paths) // SAMPLE, 1)]
    here = os.getcwd()
    folders = [folder if os.path.abspath(folder) != here else "" for folder in folders]
    bases = [
        Base(folder, prefix) for prefix in ("", *TOOL_PREFIXES) for folder in dict.fromkeys(folders)
    ]
    best, most = Base(), 0
    for base in bases:
        found = sum(existing(base.apply(path)) is not None for path in sample)
        if found > most:
            best, most = base, found
        if found == len(sample):
            break
    return best
