"""The functions that change a project."""

from pathlib import Path

from darknetpy import progress
from darknetpy.api.inputs import PathLike
from darknetpy.curate.journal import undo_last


def undo(project: PathLike, *, dry_run: bool = False, verbose: bool = False) -> str:
    """Takes back a project's last change, as `darknetpy undo` does, and says which that was.

    `project` is its folder or its .data file.
    """
    with progress.quiet(not verbose):
        # A change that was cut short may have left no .data file.
        is_folder = Path(project).is_dir()
        folder = Path(project) if is_folder else Path(project).parent
        return undo_last(folder.resolve(), dry_run)
