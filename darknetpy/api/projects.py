"""The functions that change a project."""

import os
from collections.abc import Mapping, Sequence

from darknetpy import progress
from darknetpy.api.inputs import PathLike, import_of
from darknetpy.curate.adding import plan_addition, reading
from darknetpy.curate.classes import plan_classes
from darknetpy.curate.standalone import plan_standalone
from darknetpy.project.change import Change
from darknetpy.project.project import Project
from darknetpy.project.undo import undo_last


def add(
    project: PathLike,
    source: PathLike,
    *,
    valid: float | PathLike | None = None,
    names: PathLike | Sequence[str] | None = None,
    format: str | None = None,
    shapes: str | None = None,
    link: bool = False,
    copy: bool = False,
    seed: int | None = None,
    skip_bad: bool = False,
    dry_run: bool = False,
    verbose: bool = False,
) -> list[str]:
    """Takes a labelled dataset into a project, as `darknetpy add` does, and says what changed."""
    given = import_of(source, valid, names, format, shapes, seed, skip_bad)
    with progress.quiet(not verbose):
        change = Change(Project(project), f"the addition of {os.fspath(source)}")
        with reading(given, link and not copy) as batch:
            plan_addition(change, batch)
            return change.commit(dry_run)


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
        return plan_classes(Project(project), rename or {}, drop, add).commit(dry_run)


def standalone(project: PathLike, *, dry_run: bool = False, verbose: bool = False) -> list[str]:
    """Replaces a project's links with copies, as `darknetpy standalone` does."""
    with progress.quiet(not verbose):
        return plan_standalone(Project(project)).commit(dry_run)


def undo(project: PathLike, *, dry_run: bool = False, verbose: bool = False) -> str:
    """Takes back a project's last change, as `darknetpy undo` does, and says which that was.

    `project` is its folder or its .data file.
    """
    with progress.quiet(not verbose):
        return undo_last(project, dry_run)
