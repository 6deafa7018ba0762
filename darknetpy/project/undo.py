"""Taking back a project's last change."""

import os
from contextlib import suppress
from pathlib import Path

from darknetpy import progress
from darknetpy.errors import FileError, Place
from darknetpy.formats.labels import EMPTY, parse_labels, renumbered
from darknetpy.formats.text import read_text
from darknetpy.project import journal, layout, locks
from darknetpy.project.project import Project


def undo_last(path: str | os.PathLike[str], dry_run: bool) -> str:
    """Returns the change's title. `path` is the project's folder or its .data file."""
    folder = layout.folder_of(path)
    nothing = FileError(os.fspath(path), "this project has no change to undo.")
    if not any((folder / name).exists() for name in (layout.JOURNAL, layout.FIT_LOCK)):
        raise nothing
    with locks.write_lock(folder):
        locks.refuse_during_fit(folder)
        if title := journal.roll_back(folder):
            return title
        if (entry := journal.last_entry(folder.resolve())) is None:
            raise nothing
        with suppress(FileError):  # the undo may be what mends the .data file
            locks.refuse_during_training(Project(path).backups)
        labels = _labels_drawn_since(Project(path), entry) if entry.former_classes else {}
        progress.say(f"Undoing {entry.title}, in {len(entry.files):,} of the project's files.")
        entry.warn_of_edits()
        if dry_run:
            progress.say("To do it, leave out -dry_run.")
            return entry.title
        try:
            entry.include(labels)
            undone = entry.take_back()
        except OSError as error:
            problem = f"cannot undo it ({error}). Check its disk and permissions, and repeat."
            raise FileError(str(folder), problem) from error
        done = f"Done. What it had written is now in {undone}." if undone else "Done."
        if earlier := journal.last_entry(folder):
            done += f" Another undo would take back {earlier.title}."
        progress.say(done)
    return entry.title


def _labels_drawn_since(project: Project, entry: journal.JournalEntry) -> dict[Path, bytes]:
    """A file that the change did not touch may since have got boxes, with the new numbers."""
    assert entry.former_classes is not None
    former = entry.former_classes
    touched = {os.path.normpath(entry.project / file.path) for file in entry.files}
    keeps_numbers = all(old in (new, None) for new, old in enumerate(former))
    contents = {}
    for path in project.label_files():
        if path in touched:
            continue
        text = read_text(path, "label file")
        boxes, faults = parse_labels(text, len(former))
        if faults := [fault for fault in faults if fault.kind != EMPTY]:
            if keeps_numbers:
                continue
            kind, line, words = faults[0]
            raise FileError(Place(path, line), f"{words!r} is one of the {kind}. Mend it first.")
        if any(former[int(label)] is None for label in boxes[:, 0]):
            progress.warn(f"{path} loses its boxes of the new classes. A copy is kept.")
        if (new := renumbered(text, former)) != text:
            contents[Path(path)] = new.encode()
    return contents
