"""A project's `.undo` folder, which keeps what each change replaced.

A change has a numbered subfolder. Its new files are first made there, as `new/N`, and its record is
written. Only then is each old file moved to `old/N`, and the new one moved into its place. `new`
goes last, so a change that has both a record and that folder is half made.

Only `recover` takes the write lock. The callers of the rest hold it.
"""

import errno
import hashlib
import itertools
import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

from darknetpy import progress
from darknetpy.errors import FileError
from darknetpy.formats.atomic import write_atomically
from darknetpy.formats.image import SUFFIXES
from darknetpy.formats.paths import relative
from darknetpy.formats.versioned import read_versioned, versioned_text
from darknetpy.project.layout import JOURNAL, folder_of
from darknetpy.project.locks import write_lock

RECORD = "change.json"
VERSION = 1

Maker = Callable[[Path], object]  # writes a file's new content to the path that it is given


@dataclass(frozen=True)
class ChangedFile:
    path: str  # from the project's folder, so that the project can move
    existed: bool
    link: str | None  # its target, if it was a link
    digest: str | None  # of what the change left there


@dataclass
class JournalEntry:
    folder: Path
    title: str
    files: list[ChangedFile]
    # If the classes changed: the number that each had before, or None for a new one.
    former_classes: list[int | None] | None = None

    @property
    def project(self) -> Path:
        return self.folder.parent.parent

    @staticmethod
    def read(folder: Path) -> "JournalEntry":
        cure = f"The files that were replaced are in {folder / 'old'}."
        with read_versioned(folder / RECORD, "record of a change", VERSION, cure) as record:
            files = [ChangedFile(**file) for file in record["files"]]
            return JournalEntry(folder, record["title"], files, record.get("former_classes"))

    def write(self) -> None:
        files = list(map(asdict, self.files))
        record = {"title": self.title, "files": files, "former_classes": self.former_classes}
        write_atomically(self.folder / RECORD, versioned_text(VERSION, record).encode())

    def include(self, contents: Mapping[Path, bytes]) -> None:
        """More files for `take_back` to write."""
        if not contents:
            return
        for path, content in contents.items():
            (self.folder / f"old/{len(self.files)}").write_bytes(content)
            self.files.append(ChangedFile(relative(path, self.project), True, None, digest(path)))
        self.write()

    def edited(self) -> list[ChangedFile]:
        """The files that are neither as the change found them, nor as it left them."""
        files = (file for file, _ in self._displaced())
        return [x for x in files if digest(self.project / x.path) not in (None, x.digest)]

    def warn_of_edits(self) -> None:
        if edited := self.edited():
            progress.warn(
                f"files that have been written since: {len(edited):,}, such as {edited[0].path}. "
                f"Their present versions go to {self._free_folder('kept')}."
            )

    def take_back(self, keep: bool = True) -> Path | None:
        """Returns the folder that holds what the change had written, for it may be an only copy.

        This may follow a change that was only partly made, and may itself be cut short.
        """
        kept, undone = map(self._free_folder, ("kept", "undone"))
        edited = set(self.edited())
        displaced = list(self._displaced())
        (self.folder / "new").mkdir(exist_ok=True)
        for file, old in displaced:
            path = self.project / file.path
            if os.path.lexists(path) and (keep or file in edited):
                inside = os.path.splitdrive(file.path)[1].replace("../", "").lstrip("/")
                _move(path, (kept if file in edited else undone) / inside)
            path.unlink(missing_ok=True)
            if file.link:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.symlink_to(file.link)
            elif file.existed:
                _move(old, path)
        (self.folder / RECORD).unlink()
        shutil.rmtree(self.folder, ignore_errors=True)
        return undone if undone.exists() else None

    def _displaced(self) -> Iterator[tuple[ChangedFile, Path]]:
        """The files to put back, and where each one's old bytes are."""
        for number, file in enumerate(self.files):
            path = self.project / file.path
            old = self.folder / f"old/{number}"
            if file.link:
                is_displaced = _link_returns(path, file.link)
            elif file.existed:
                is_displaced = old.exists()
            else:
                is_displaced = not os.path.lexists(self.folder / f"new/{number}")
            if is_displaced:
                yield file, old

    def _free_folder(self, stem: str) -> Path:
        folders = (self.folder.with_name(f"{stem}_{number}") for number in itertools.count(1))
        return next(folder for folder in folders if not folder.exists())


def _link_returns(path: Path, target: str) -> bool:
    """An image's copy stays, if what it was copied from is now gone or is another picture."""
    if path.is_symlink():
        return os.readlink(path) != target
    if path.exists() and path.suffix.lower() in SUFFIXES:
        return digest((path.parent / target).resolve()) == digest(path)
    return True


def commit(
    project: Path,
    title: str,
    makers: Mapping[Path, Maker | None],
    former_classes: list[int | None] | None = None,
) -> None:
    """Changes every file, or none. A file whose maker is None is removed."""
    last = _last_folder(project)
    folder = project / JOURNAL / str(int(last.name) + 1 if last else 1)
    entry = JournalEntry(folder, title, [], former_classes)
    try:
        _stage(entry, makers)
        for number, (path, make) in enumerate(makers.items()):
            if path.is_symlink():
                path.unlink()
            elif path.exists():
                _move(path, folder / f"old/{number}")
            if make:
                _move(folder / f"new/{number}", path)
        (folder / "new").rmdir()
    except (Exception, KeyboardInterrupt) as error:
        if (folder / RECORD).exists():
            entry.take_back(keep=False)
        shutil.rmtree(folder, ignore_errors=True)
        if isinstance(error, OSError):
            problem = f"cannot change the project ({error}), so it is as it was."
            raise FileError(str(project), f"{problem} Check its disk and permissions.") from error
        raise


def last_entry(project: Path) -> JournalEntry | None:
    folder = _last_folder(project)
    return JournalEntry.read(folder) if folder else None


def recover(path: str | os.PathLike[str]) -> None:
    """Call it before reading a project, given its folder or a file there. Others cost nothing."""
    project = folder_of(path)
    if _half_made(project):
        with write_lock(project):  # which waits, if the change is still being made
            roll_back(project)


def roll_back(project: Path) -> str | None:
    """Takes back a half-made change, if there is one, and returns its title."""
    if not (folder := _half_made(project)):
        return None
    entry = JournalEntry.read(folder)
    progress.warn(f"{entry.title} in {project} was cut short, so it is taken back.")
    try:
        entry.warn_of_edits()
        entry.take_back()
    except OSError as error:
        problem = f"cannot take it back ({error}). Check its disk and permissions, and repeat."
        raise FileError(str(project), problem) from error
    return entry.title


def digest(path: str | os.PathLike[str]) -> str | None:
    """Of a file's bytes, or of where a link leads. None if there is neither."""
    if os.path.islink(path):
        return hashlib.sha256(os.fsencode(os.readlink(path))).hexdigest()
    if not os.path.isfile(path):
        return None
    try:
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        problem = f"cannot read this ({error.strerror}). Check its permissions."
        raise FileError(os.fspath(path), problem) from error


def _stage(entry: JournalEntry, makers: Mapping[Path, Maker | None]) -> None:
    shutil.rmtree(entry.folder, ignore_errors=True)  # of a change that was killed before its record
    (entry.folder / "old").mkdir(parents=True)
    (entry.folder / "new").mkdir()
    with progress.bar("writing", len(makers), unit="file") as bar:
        for number, (path, make) in enumerate(makers.items()):
            if path.is_dir():
                raise FileError(str(path), "this is a folder, where a file must go. Rename it.")
            staged = entry.folder / f"new/{number}"
            if make:
                make(staged)
            link = os.readlink(path) if path.is_symlink() else None
            name = relative(path, entry.project)
            entry.files.append(ChangedFile(name, os.path.lexists(path), link, digest(staged)))
            bar.advance()
    entry.write()


def _move(path: Path, place: Path) -> None:
    """Even between disks, `place` is either whole or absent."""
    place.parent.mkdir(parents=True, exist_ok=True)
    try:
        path.replace(place)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        partial = place.with_name(f".{place.name}.tmp")
        shutil.copyfile(path, partial, follow_symlinks=False)
        partial.replace(place)
        path.unlink()


def _half_made(project: Path) -> Path | None:
    last = _last_folder(project)
    return last if last and os.path.isdir(last / "new") else None


def _last_folder(project: Path) -> Path | None:
    journal = project / JOURNAL
    names = os.listdir(journal) if os.access(journal, os.R_OK) else []
    folders = (journal / x for x in sorted(filter(str.isdecimal, names), key=int, reverse=True))
    return next((folder for folder in folders if os.path.exists(folder / RECORD)), None)
