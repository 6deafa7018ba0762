"""A change to a project's files: planned in full, shown, and then made so that it can be undone."""

import os
import re
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path

from darknetpy import progress
from darknetpy.errors import FileError
from darknetpy.formats import model_labelled
from darknetpy.formats.datafile import PROJECT_MARK
from darknetpy.formats.text import read_text
from darknetpy.formats.unlabelled import unlabelled_text
from darknetpy.project import journal, layout, locks
from darknetpy.project.project import Project
from darknetpy.system import shell
from darknetpy.system.links import Linker, clone_or_copy

FilePath = str | os.PathLike[str]


class Change:
    """Nothing is written before `commit`. A link is replaced, and never written through."""

    def __init__(self, project: Project, title: str, during_fit: bool = False) -> None:
        """`title` names the change for `undo`, as in "the new classes".

        `during_fit` is for a fit's own changes and for corrected labels. Any other is refused then.
        """
        self.project = project
        self.lines: list[str] = []  # what it will do, in sentences for the user
        self.former_classes: list[int | None] | None = None  # as the journal has them
        self._title = title
        self._during_fit = during_fit
        self._folder = project.folder.resolve()
        self._linker = Linker()
        self._makers: dict[Path, journal.Maker | None] = {}
        self._keys: dict[str, str] = {}  # of the .data file
        if not during_fit and (self._folder / layout.FIT_LOCK).exists():
            with locks.write_lock(project.folder):  # to say so before the planning
                locks.refuse_during_fit(project.folder)

    def __len__(self) -> int:
        """The number of files that it changes."""
        return len(self._makers)

    def read(self, path: FilePath, kind: str = "label file") -> str:
        """The change is made only if this file is still the same by then."""
        return read_text(self.project.watch(path), kind)

    def write_lines(self, path: FilePath, lines: Iterable[str]) -> None:
        text = "".join(f"{line}\n" for line in lines)
        self.write(path, text.encode(errors="replace"))

    def write(self, path: FilePath, content: bytes, even_if_same: bool = False) -> None:
        if even_if_same or not (os.path.isfile(path) and Path(path).read_bytes() == content):
            self.replace(self._own(path), partial(Path.write_bytes, data=content))

    def link(self, path: FilePath, target: str) -> None:
        self.replace(self._own(path), lambda staged: self._linker.link(staged, target))

    def copy(self, path: FilePath, original: FilePath) -> None:
        self.replace(self._own(path), partial(clone_or_copy, original))

    def replace(self, path: FilePath, make: journal.Maker | None) -> None:
        """None removes the file. It may be outside the project's folder, as a run's backups may."""
        self._makers[_place_of(self.project.watch(path))] = make

    def append(self, key: str, images: list[Path]) -> None:
        """To one of the lists, which is made if need be."""
        if not images:
            return
        project = self.project
        if entry := project.data.file(key):
            path = Path(entry.value)
            before = self.read(path, "image list").splitlines()
        else:
            path = self._new_file(key, f"{key}.txt")
            before = []
        self.write_lines(path, [*before, *map(project.line_for, images)])

    def save_settings(self) -> None:
        """Writes the project's names, its side files and the .data file, as they are in memory."""
        project = self.project
        data = project.data
        if project.names != project.stored_names():
            self.write_lines(data.require("names", layout.NAMES).value, project.names)
            self._keys["classes"] = str(len(project.names))
        entry = data.file("unlabelled")
        if entry or any(project.unlabelled.values()):
            path = entry.value if entry else str(self._new_file("unlabelled", layout.UNLABELLED))
            self.write(path, unlabelled_text(project.unlabelled, path).encode())
        if project.model_labelled != model_labelled.read_model_labelled(project.folder):
            text = model_labelled.model_labelled_text(project.model_labelled)
            self.write(project.folder / model_labelled.NAME, text.encode())
        if project.origin:
            self.write(project.folder / layout.ORIGIN, project.origin.text().encode())
        if self._keys:
            self.write_lines(data.path, _with_keys(self.read(data.path, ".data file"), self._keys))

    def commit(self, dry_run: bool = False) -> list[str]:
        """Shows the change and, unless it is a dry run, makes it. Returns `lines`."""
        for line in self.lines:
            progress.say(line)
        files = "1 file" if len(self) == 1 else f"{len(self):,} files"
        if not self._makers:
            progress.say("There is nothing to change.")
        elif dry_run:
            progress.say(f"That would change {files}. To do it, leave out -dry_run.")
        else:
            self.commit_silently()
            command = shell.join(["darknetpy", "undo", self.project.data.path])
            progress.say(f"Changed {files}. To take that back, run: {command}")
        return self.lines

    def commit_silently(self) -> None:
        project = self.project
        with locks.write_lock(project.folder):
            journal.roll_back(project.folder)
            if not self._during_fit:
                locks.refuse_during_fit(project.folder)
            if self.former_classes:
                locks.refuse_during_training(project.backups)
            project.require_unchanged()
            journal.commit(self._folder, self._title, self._makers, self.former_classes)

    def commit_in_place(self) -> None:
        """Without the journal, for the editor, which saves at every drag and has its own undo.

        Each file is replaced whole, in the order given, so put last the one that names the others.
        """
        project = self.project
        with locks.write_lock(project.folder):
            journal.roll_back(project.folder)
            project.require_unchanged()
            for path, make in self._makers.items():
                assert make is not None
                staged = path.with_name(f".{path.name}.tmp")
                try:
                    path.parent.mkdir(parents=True, exist_ok=True)
                    make(staged)
                    staged.replace(path)
                except OSError as error:
                    problem = f"cannot write this ({error.strerror}). Check its disk and folder."
                    raise FileError(str(path), problem) from error

    def _new_file(self, key: str, name: str) -> Path:
        """For a key that the .data file lacks, and will gain."""
        path = self.project.folder / name
        if os.path.lexists(path):
            raise FileError(
                str(path),
                f"{self.project.data.path} does not name this file, so it is left alone. "
                f"Add the line `{key} = {name}` there, or rename the file.",
            )
        self._keys[key] = self.project.line_for(path)
        return path

    def _own(self, path: FilePath) -> Path:
        place = _place_of(path)
        store = self._folder / layout.STORE
        is_source = place.is_relative_to(store) and (store / PROJECT_MARK).exists()
        if is_source or not place.is_relative_to(self._folder):
            command = shell.join(["darknetpy", "init", self.project.data.path, "-out", "project"])
            raise FileError(
                os.fspath(path),
                f"this is not among the project's own files in {self._folder}, so it may be a "
                f"source dataset's, and is left alone. Make a project that has its own: {command}",
            )
        return place


def _place_of(path: FilePath) -> Path:
    """Through any linked folders, but not through the file itself."""
    return Path(path).parent.resolve() / Path(path).name


def _with_keys(text: str, keys: Mapping[str, str]) -> list[str]:
    lines = text.splitlines()
    for key, value in keys.items():
        places = [i for i, line in enumerate(lines) if re.match(rf"\s*{key}\s*=", line, re.I)]
        if places:
            lines[places[0]] = f"{key} = {value}"
        else:
            lines.append(f"{key} = {value}")
    return lines
