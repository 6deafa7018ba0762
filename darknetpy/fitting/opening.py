"""Finding or making the project that `fit` works in. No torch, so that mistakes show at once."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from darknetpy import progress
from darknetpy.curate.refreshing import refresh
from darknetpy.errors import FileError, UsageError
from darknetpy.fitting.record import FitRecord
from darknetpy.formats.datafile import PROJECT_MARK
from darknetpy.importers.importing import Import, dataset_lines
from darknetpy.project.creation import new_project
from darknetpy.project.journal import recover
from darknetpy.project.layout import DATA
from darknetpy.project.locks import fit_lock
from darknetpy.project.origin import import_settings
from darknetpy.project.project import Project
from darknetpy.system import shell

DEFAULT_FOLDER = "project"


@contextmanager
def opened(source: Import, out: Path | None, link: bool) -> Iterator[tuple[Project, bool]]:
    """The project, and whether it is itself the source. Meanwhile only its labels can change."""
    path = Path(source.source)
    own = path.parent if path.name == DATA else path
    folder = out or (own if _is_project(own) else Path(DEFAULT_FOLDER))
    existed = _is_project(folder)
    is_in_place = existed and folder.resolve() == own.resolve()
    if is_in_place:
        _refuse_import_flags(source)
    elif not existed:
        with new_project(folder, source, link) as draft:
            progress.say("\n".join([*dataset_lines(draft.found), draft.summary]))
    with fit_lock(folder):
        if existed and not is_in_place:
            _take_in(Project(folder), source, link)
        yield Project(folder), is_in_place


def _is_project(folder: Path) -> bool:
    """One that `init` or `fit` made."""
    if not os.path.isfile(folder / PROJECT_MARK):
        return False
    recover(folder)
    return (folder / DATA).is_file()


def _refuse_import_flags(source: Import) -> None:
    for flag in "valid", "names", "format", "shapes":
        if getattr(source, flag) is not None:
            raise UsageError(
                f"{source.source} is a project already, so -{flag} cannot change how it is read. "
                "Leave that out, or give -out a new folder."
            )


def _take_in(project: Project, source: Import, link: bool) -> None:
    """A source is known by its images too, so it may have moved."""
    record = FitRecord.read(project.folder) or FitRecord()
    before = project.origin.settings if project.origin else record.imported
    now = import_settings(source)
    if before == now and not os.path.exists(source.source):
        progress.notice(f"{source.source} is gone, so the project is used as it is.")
        return
    has_same_flags = before | {"source": now["source"]} == now
    if not (has_same_flags and refresh(project, source, link, has_moved=before != now)):
        folder = str(project.folder)
        raise FileError(
            folder,
            "this project was made from another source, or with other flags for reading it. Give "
            f"-out a new folder, or run `{shell.join(['darknetpy', 'add', folder, source.source])}`"
            f" and then `{shell.join(['darknetpy', 'fit', folder])}`.",
        )
