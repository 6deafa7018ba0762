"""A change to a project's files: planned in full, shown, and then made so that it can be undone."""

import os
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path

from darknetpy import progress
from darknetpy.curate.journal import Maker, commit
from darknetpy.errors import FileError
from darknetpy.importers.source import PROJECT_MARK
from darknetpy.project.folder import STORE
from darknetpy.system import shell
from darknetpy.system.links import Linker

Name = str | os.PathLike[str]


class Change:
    """Nothing is written before `carry_out`. A link is replaced, and never written through."""

    def __init__(self, data: Name, title: str) -> None:
        """`title` names the change for `undo`, as in "the new classes"."""
        self.lines: list[str] = []  # what it will do, in sentences for the user
        self._data = os.fspath(data)
        self._folder = Path(data).parent.resolve()
        self._title = title
        self._linker = Linker()
        self._makers: dict[Path, Maker | None] = {}

    def write_lines(self, path: Name, lines: Iterable[str]) -> None:
        text = "".join(f"{line}\n" for line in lines)
        self.write(path, text.encode(errors="replace"))

    def write(self, path: Name, content: bytes) -> None:
        if not (os.path.isfile(path) and Path(path).read_bytes() == content):
            self._makers[self._within(path)] = lambda staged: staged.write_bytes(content)

    def link(self, path: Name, target: str) -> None:
        self._makers[self._within(path)] = lambda staged: self._linker.link(staged, target)

    def copy(self, path: Name, original: Name) -> None:
        self._makers[self._within(path)] = lambda staged: shutil.copyfile(original, staged)

    def remove(self, path: Name) -> None:
        if os.path.lexists(path):
            self._makers[self._within(path)] = None

    def replace_model_file(self, path: Name, make: Callable[[Path], object] | None) -> None:
        """A cfg or a run's file, which may be outside the folder. None removes it."""
        self._makers[_place_of(path)] = make

    def carry_out(self, dry_run: bool = False) -> list[str]:
        """Shows the change and, unless it is a dry run, makes it. Returns `lines`."""
        for line in self.lines:
            progress.say(line)
        files = "1 file" if len(self._makers) == 1 else f"{len(self._makers):,} files"
        if not self._makers:
            progress.say("There is nothing to change.")
        elif dry_run:
            progress.say(f"That would change {files}. To do it, leave out -dry_run.")
        else:
            commit(self._folder, self._title, self._makers)
            command = shell.join(["darknetpy", "undo", self._data])
            progress.say(f"Changed {files}. To take that back, run: {command}")
        return self.lines

    def _within(self, path: Name) -> Path:
        place = _place_of(path)
        is_source = (self._folder / STORE / PROJECT_MARK).exists() and place.is_relative_to(
            self._folder / STORE
        )
        if is_source or not place.is_relative_to(self._folder):
            command = shell.join(["darknetpy", "init", self._data, "-out", "project"])
            raise FileError(
                os.fspath(path),
                f"this is not among the project's own files in {self._folder}, so it may be a "
                f"source dataset's, and is left alone. Make a project that has its own: {command}",
            )
        return place


def _place_of(path: Name) -> Path:
    """Through any linked folders, but not through the file itself."""
    return Path(path).parent.resolve() / Path(path).name
