"""Finding or making the project that `fit` works in. No torch, so that mistakes show at once."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from darknetpy import progress
from darknetpy.errors import FileError, TrainingError, UsageError
from darknetpy.fitting.record import FitRecord
from darknetpy.importers.importing import Import, dataset_lines
from darknetpy.importers.source import PROJECT_MARK
from darknetpy.project.folder import DATA, new_project, write_project
from darknetpy.system import shell
from darknetpy.training.checkpoint.lock import LockedError, RunLock

DEFAULT_FOLDER = "project"
LOCK = "fit.lock"
UNFINISHED = ".importing"  # a killed import leaves this, and all beside it is that import's


def own_folder(source: str) -> Path | None:
    """If the source is a project that darknetpy made, or its .data file."""
    path = Path(source)
    folder = path.parent if path.name == DATA else path
    return folder if (folder / PROJECT_MARK).is_file() and (folder / DATA).is_file() else None


@contextmanager
def opened(source: Import, out: Path | None) -> Iterator[tuple[Path, FitRecord, bool]]:
    """The folder, its record, and whether the source is the project itself. It holds the lock."""
    own = own_folder(source.source)
    folder = out or own or Path(DEFAULT_FOLDER)
    is_in_place = own is not None and folder.resolve() == own.resolve()
    if is_in_place:
        _refuse_import_flags(source)
    elif FitRecord.read(folder) is None:
        _import(source, folder)
    with _locked(folder):
        record = FitRecord.read(folder) or FitRecord("imported", {})
        if not is_in_place and record.imported != _settings(source):
            command = shell.join(["darknetpy", "fit", str(folder)])
            raise FileError(
                str(folder),
                "this project was made from another source, or with other flags for reading it. "
                f"Give -out a new folder, or go on here with: {command}",
            )
        yield folder, record, is_in_place


def _refuse_import_flags(source: Import) -> None:
    for flag in "valid", "names", "format", "shapes":
        if getattr(source, flag) is not None:
            raise UsageError(
                f"{source.source} is a project already, so -{flag} cannot change how it is read. "
                "Leave that out, or give -out a new folder."
            )


def _settings(source: Import) -> dict[str, Any]:
    """As the record holds them. The other flags may differ when a run goes on."""
    settings = asdict(source) | {"source": os.path.realpath(source.source)}
    del settings["skip_bad"], settings["seed"], settings["copy"]
    return dict(json.loads(json.dumps(settings)))


def _import(source: Import, folder: Path) -> None:
    if (folder / UNFINISHED).is_file():
        with _locked(folder):
            _clear(folder)
    with new_project(folder) as store, _locked(folder):
        (folder / UNFINISHED).touch()
        found = source.gather(store)
        write_project(folder, found.examples, found.names.names, source.copy)
        FitRecord("imported", _settings(source)).write(folder)
        (folder / UNFINISHED).unlink()
    progress.say("\n".join(dataset_lines(found)))


def _clear(folder: Path) -> None:
    """Only what an import writes goes. Anything else then keeps the folder from being taken."""
    for name in "images", "difficult", "source", "backup":
        shutil.rmtree(folder / name, ignore_errors=True)
    lists = (f"{part}.txt" for part in ("train", "valid", "test", "difficult"))
    for name in *lists, "obj.names", "coco_ids.json", DATA, PROJECT_MARK, UNFINISHED:
        (folder / name).unlink(missing_ok=True)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    lock = RunLock(folder / LOCK)
    try:
        lock.acquire()
    except LockedError:
        raise TrainingError(
            f"another fit is at work in {folder}. Wait for it, or stop it."
        ) from None
    except OSError as error:
        raise FileError(
            str(folder), f"cannot write here ({error.strerror}). Give -out another folder."
        ) from error
    try:
        yield
    finally:
        lock.release()
