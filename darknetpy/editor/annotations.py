"""All that a person decides about one image, read from the project and saved to it."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from darknetpy.curate.rejections import (
    Rejection,
    read_rejections,
    rejections_file,
    rejections_text,
)
from darknetpy.dataset.listing import label_of, path_on
from darknetpy.editor.catalogue import CatalogueEntry
from darknetpy.errors import DarknetError, Place, UsageError
from darknetpy.formats.coco_ids import place_of
from darknetpy.formats.labels import box_lines, label_lines, parse_labels
from darknetpy.formats.text import read_text
from darknetpy.project.change import Change
from darknetpy.project.project import Project


class ConflictError(DarknetError):
    """Another tab or program has changed the image since the page read it."""


class NamedBox(NamedTuple):
    """It goes by name, since a command may renumber the classes while the page is open."""

    name: str
    box: tuple[float, ...]  # x, y, w, h


@dataclass(frozen=True)
class Annotation:
    boxes: list[NamedBox]
    rejected: list[Rejection]
    is_done: bool

    def version(self) -> str:
        """The same for the same content, in any order."""
        rows = sorted(f"{word!a} {_numbers(box)}" for word, box in self.boxes + self.rejected)
        return hashlib.sha256(f"{self.is_done} {rows}".encode()).hexdigest()[:16]


def read_annotation(project: Project, entry: CatalogueEntry) -> Annotation:
    names = project.names
    rows = parse_labels(_label_text(project, entry), None)[0].tolist()
    boxes = [NamedBox(names[int(x[0])], _rounded(x[1:])) for x in rows if x[0] < len(names)]
    rejected = read_rejections(Path(project.watch(rejections_file(project.folder, entry.image))))
    return Annotation(boxes, rejected, entry.is_done)


def label_warnings(project: Project, entry: CatalogueEntry) -> list[str]:
    _, faults = parse_labels(_label_text(project, entry), len(project.names))
    return [
        f"{Place(label_of(entry.image), line)}: {words!r} is one of the {kind}, so it is not "
        "shown. Mend it in that file."
        for kind, line, words in faults[:1]
    ]


def save_annotation(
    project: Project, entry: CatalogueEntry, new: Annotation, version: str, is_checked: bool
) -> None:
    """`version` is what the page began from. `is_checked` says that a person has seen to all."""
    old = read_annotation(project, entry)
    # A save is sent again if its answer was lost.
    if old.version() not in (version, new.version()):
        raise ConflictError("another tab or program has changed this image.")
    change = Change(project, "an edit", during_fit=True)
    label = label_of(entry.image)
    if new.boxes != old.boxes or not os.path.exists(label):
        change.write_lines(label, _merged_lines(_label_text(project, entry), new, project.names))
    if new.rejected != old.rejected:
        text = rejections_text(new.rejected)
        change.write(rejections_file(project.folder, entry.image), text.encode())
    if new.is_done and not entry.is_done:
        change.append(entry.side, [Path(entry.image)])
    elif entry.is_done and not new.is_done:
        _unlist(change, entry)
    if is_checked or new.is_done != entry.is_done:
        project.model_labelled.pop(os.path.basename(entry.image), None)
        for images in project.unlabelled.values():
            images.discard(place_of(entry.image))
        change.save_settings()
    change.commit_in_place()
    entry.is_done = new.is_done


def _label_text(project: Project, entry: CatalogueEntry) -> str:
    path = project.watch(label_of(entry.image))
    return read_text(path, "label file") if os.path.lexists(path) else ""


def _merged_lines(text: str, new: Annotation, names: list[str]) -> Iterator[str]:
    """A box that has not changed keeps its line, which may be a polygon. Other lines stay too."""
    wanted = defaultdict(list)
    for named in new.boxes:
        wanted[named.name, _numbers(named.box)].append(named)
    gone = set()
    for number, row in zip(box_lines(text), parse_labels(text, None)[0].tolist(), strict=True):
        if row[0] >= len(names):
            continue
        if same := wanted[names[int(row[0])], _numbers(tuple(row[1:]))]:
            same.pop()
        else:
            gone.add(number)
    yield from (x for number, x in enumerate(text.splitlines(), 1) if number not in gone)
    for boxes in wanted.values():
        yield from (_line(named, names) for named in boxes)


def _line(named: NamedBox, names: list[str]) -> str:
    if named.name not in names:
        raise UsageError(
            f"the project no longer has a class {named.name!r}. Give its boxes another, or add it."
        )
    line = next(label_lines(np.array([[names.index(named.name), *named.box]])))
    if parse_labels(line, len(names))[1]:
        raise UsageError(f"{line!r} is not a box within the image. Delete it, and draw it again.")
    return line


def _unlist(change: Change, entry: CatalogueEntry) -> None:
    if not entry.is_queued:
        raise UsageError("this image came with its labels, so it stays finished.")
    project = change.project
    path = project.data.require(entry.side, f"{entry.side}.txt").value
    own = project.line_for(Path(entry.image))
    lines = change.read(path, "image list").splitlines()
    change.write_lines(path, (line for line in lines if path_on(line) != own))


def _rounded(box: list[float]) -> tuple[float, ...]:
    return tuple(round(value, 6) for value in box)


def _numbers(box: tuple[float, ...]) -> str:
    return " ".join(f"{value:.6f}" for value in box)
