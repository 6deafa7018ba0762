"""The functions that change a project."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from darknetpy import progress
from darknetpy.api.inputs import PathLike, names_of, read_data
from darknetpy.curate.adding import Addition
from darknetpy.curate.classes import plan_classes
from darknetpy.curate.files import ProjectFiles
from darknetpy.curate.journal import undo_last
from darknetpy.curate.standalone import plan_standalone
from darknetpy.importers.importing import Import
from darknetpy.importers.source import Store
from darknetpy.project.trained import data_file_of


def add(
    project: PathLike,
    source: PathLike,
    *,
    valid: float | PathLike | None = None,
    names: PathLike | Sequence[str] | None = None,
    format: str | None = None,
    shapes: str | None = None,
    copy: bool = False,
    seed: int | None = None,
    skip_bad: bool = False,
    dry_run: bool = False,
    verbose: bool = False,
) -> list[str]:
    """Takes a labelled dataset into a project, as `darknetpy add` does, and says what changed."""
    share_or_path = os.fspath(valid) if isinstance(valid, os.PathLike) else valid
    with progress.quiet(not verbose), tempfile.TemporaryDirectory(prefix="darknetpy-") as folder:
        reading = Import(
            os.fspath(source), share_or_path, names_of(names), format, shapes, seed or 0, skip_bad
        )
        addition = Addition(_files_of(project), reading, Store(Path(folder)), copy)
        return addition.plan().carry_out(dry_run)


def classes(
    project: PathLike,
    *,
    rename: Mapping[str, str] | None = None,
    drop: Sequence[str] = (),
    add: Sequence[str] = (),
    dry_run: bool = False,
    verbose: bool = False,
) -> list[str]:
    """Changes a project's classes, as `darknetpy classes` does, and says what changed.

    Classes that `rename` leaves with one name are merged.
    """
    drop, add = ([names] if isinstance(names, str) else names for names in (drop, add))
    with progress.quiet(not verbose):
        return plan_classes(_files_of(project), rename or {}, drop, add).carry_out(dry_run)


def standalone(project: PathLike, *, dry_run: bool = False, verbose: bool = False) -> list[str]:
    """Replaces a project's links with copies, as `darknetpy standalone` does."""
    with progress.quiet(not verbose):
        return plan_standalone(_files_of(project)).carry_out(dry_run)


def undo(project: PathLike, *, dry_run: bool = False, verbose: bool = False) -> str:
    """Takes back a project's last change, as `darknetpy undo` does, and says which that was.

    `project` is its folder or its .data file.
    """
    with progress.quiet(not verbose):
        # A change that was cut short may have left no .data file.
        is_folder = Path(project).is_dir()
        folder = Path(project) if is_folder else Path(project).parent
        return undo_last(folder.resolve(), dry_run)


def _files_of(project: PathLike) -> ProjectFiles:
    return ProjectFiles(read_data(data_file_of(project)))
