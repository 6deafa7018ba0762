"""A project's `.undo` folder, which keeps what each change replaced.

A change has a numbered subfolder. Its new files are first made there, as `new/N`, and its record is
written. Only then is each old file moved to `old/N`, and the new one moved into its place. So
wherever a change is cut short, what is in the subfolder tells how to take it back.
"""

import hashlib
import itertools
import json
import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

from darknetpy import progress
from darknetpy.errors import FileError
from darknetpy.formats.atomic import write_atomically
from darknetpy.formats.paths import relative

FOLDER = ".undo"
RECORD = "change.json"
VERSION = 1

Maker = Callable[[Path], object]  # writes a file's new content to the path that it is given


@dataclass(frozen=True)
class ChangedFile:
    path: str  # from the project's folder, so that the project can move
    existed: bool
    link: str | None  # its target, if it was a link
    digest: str | None  # of what the change left there


def commit(project: Path, title: str, makers: Mapping[Path, Maker | None]) -> None:
    """Changes every file, or none. A file whose maker is None is removed."""
    earlier = _entries(project)
    if earlier and (earlier[-1] / "new").exists():
        problem = "the last change was cut short. Take it back first, with `darknetpy undo`."
        raise FileError(str(project), problem)
    entry = project / FOLDER / str(int(earlier[-1].name) + 1 if earlier else 1)
    try:
        files = _stage(project, entry, makers)
        record = {"version": VERSION, "title": title, "files": list(map(asdict, files))}
        write_atomically(entry / RECORD, json.dumps(record, indent=1).encode())
        for number, (path, make) in enumerate(makers.items()):
            if path.is_symlink():
                path.unlink()
            elif path.exists():
                shutil.move(path, entry / f"old/{number}")
            if make:
                path.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(entry / f"new/{number}", path)
        (entry / "new").rmdir()
    except BaseException as error:
        if (entry / RECORD).exists():
            _restore(project, entry, files)
        shutil.rmtree(entry, ignore_errors=True)
        if isinstance(error, OSError):
            problem = f"cannot change the project ({error}), so it is as it was."
            raise FileError(str(project), f"{problem} Check its disk and permissions.") from error
        raise


def undo_last(project: Path, dry_run: bool) -> str:
    """Returns the title of the change. A file that was edited since then is kept aside."""
    if not (entries := _entries(project)):
        raise FileError(str(project), "this project has no change to undo.")
    entry = entries[-1]
    title, files = _read_record(entry / RECORD)
    progress.say(f"Undoing {title}, in {len(files):,} of the project's files.")
    try:
        edited = _edited(project, entry, files)
        if edited:
            aside = next(x for x in _asides(project) if not x.exists())
            progress.warn(
                f"files that have been written since: {len(edited):,}, such as {edited[0].path}. "
                f"Their present versions go to {aside}."
            )
        if dry_run:
            progress.say("To do it, leave out -dry_run.")
            return title
        for file in edited:
            kept = aside / os.path.splitdrive(file.path)[1].replace("../", "").lstrip("/")
            kept.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(project / file.path, kept)
        _restore(project, entry, files)
        shutil.rmtree(entry)
    except OSError as error:
        problem = f"cannot undo the change ({error}). Check its disk and permissions, and repeat."
        raise FileError(str(project), problem) from error
    progress.say(f"Done. Earlier changes that can be undone: {len(entries) - 1}.")
    return title


def _stage(project: Path, entry: Path, makers: Mapping[Path, Maker | None]) -> list[ChangedFile]:
    shutil.rmtree(entry, ignore_errors=True)  # of a change that was killed before its record
    (entry / "old").mkdir(parents=True)
    (entry / "new").mkdir()
    files = []
    with progress.bar("writing", len(makers), unit="file") as bar:
        for number, (path, make) in enumerate(makers.items()):
            if path.is_dir():
                raise FileError(str(path), "this is a folder, where a file must go. Rename it.")
            staged = entry / f"new/{number}"
            if make:
                make(staged)
            link = os.readlink(path) if path.is_symlink() else None
            name = relative(path, project)
            files.append(ChangedFile(name, os.path.lexists(path), link, _digest(staged)))
            bar.advance()
    return files


def _restore(project: Path, entry: Path, files: list[ChangedFile]) -> None:
    """It may be repeated, and may follow a change that was only partly made."""
    (entry / "new").mkdir(exist_ok=True)  # which marks the change as cut short until this ends
    for file, old in _displaced(project, entry, files):
        path = project / file.path
        path.unlink(missing_ok=True)
        if file.existed:
            path.parent.mkdir(parents=True, exist_ok=True)
        if file.link:
            path.symlink_to(file.link)
        elif file.existed:
            shutil.move(old, path)


def _displaced(
    project: Path, entry: Path, files: list[ChangedFile]
) -> Iterator[tuple[ChangedFile, Path]]:
    """Those that are not as they were before the change, and where each one's old bytes are."""
    for number, file in enumerate(files):
        path = project / file.path
        old = entry / f"old/{number}"
        if file.link:
            is_displaced = not path.is_symlink() or os.readlink(path) != file.link
        else:
            is_displaced = old.exists() or not file.existed
        if is_displaced:
            yield file, old


def _edited(project: Path, entry: Path, files: list[ChangedFile]) -> list[ChangedFile]:
    displaced = (file for file, _ in _displaced(project, entry, files))
    return [file for file in displaced if _digest(project / file.path) not in (None, file.digest)]


def _asides(project: Path) -> Iterator[Path]:
    return (project / FOLDER / f"kept_{number}" for number in itertools.count(1))


def _digest(path: Path) -> str | None:
    if path.is_symlink():
        return hashlib.sha256(os.fsencode(os.readlink(path))).hexdigest()
    if not path.exists():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _entries(project: Path) -> list[Path]:
    folders = (record.parent for record in project.glob(f"{FOLDER}/*/{RECORD}"))
    return sorted((x for x in folders if x.name.isdecimal()), key=lambda x: int(x.name))


def _read_record(path: Path) -> tuple[str, list[ChangedFile]]:
    try:
        record = json.loads(path.read_bytes())
        if record["version"] != VERSION:
            raise FileError(str(path), "a newer darknetpy wrote this. Upgrade this one.")
        return record["title"], [ChangedFile(**file) for file in record["files"]]
    except (OSError, ValueError, KeyError, TypeError) as error:
        problem = f"this record is damaged. The files that were replaced are in {path.parent}/old."
        raise FileError(str(path), problem) from error
