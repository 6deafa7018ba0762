"""findings.csv, and carrying out the findings that have been accepted."""

import csv
import io
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from darknetpy.curate.audit.ranking import KINDS
from darknetpy.curate.change import Change
from darknetpy.curate.files import ProjectFiles
from darknetpy.errors import FileError, Place
from darknetpy.formats.atomic import write_atomically
from darknetpy.formats.coco_ids import place_of
from darknetpy.formats.labels import have_same_boxes, label_lines, parse_labels
from darknetpy.formats.text import read_text

COLUMNS = ("image", "line", "kind", "score", "class", "x", "y", "w", "h")
DONE = {
    "wrong_class": "Boxes that change class",
    "missing": "Boxes that are added",
    "misplaced": "Boxes that move",
    "spurious": "Boxes that are deleted",
}


@dataclass(frozen=True)
class Finding:
    """A likely label error."""

    image: str
    line: int | None  # in the label file, from 1. None for a missing box
    kind: str  # wrong_class, missing, misplaced or spurious
    score: float  # from 0 to 1: the higher, the likelier
    proposal: tuple[int, float, float, float, float] | None  # class, x, y, w, h. None deletes

    def cells(self) -> list[str]:
        proposal = (
            next(label_lines(np.array([self.proposal]))).split() if self.proposal else [""] * 5
        )
        return [self.image, str(self.line or ""), self.kind, f"{self.score:.4f}", *proposal]


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Its only text is absolute paths and our own words, so no cell starts a formula."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([header, *rows])
    write_atomically(path, os.fsencode(text.getvalue()))


def accepted_rows(path: str) -> list[tuple[Place, dict[str, str]]]:
    """All the rows, unless the file has a `decision` column."""
    reader = csv.DictReader(io.StringIO(read_text(path, "file of decisions")), restval="")
    try:
        rows = [(Place(path, reader.line_num), row) for row in reader]
    except csv.Error as error:
        raise FileError(Place(path, reader.line_num), f"this is not CSV ({error}).") from error
    if not set(COLUMNS) <= set(reader.fieldnames or ()):
        raise FileError(
            path, "this is neither the decisions that an audit's page saves, nor its findings.csv."
        )
    for place, row in rows:
        if row.get("decision", "").strip().lower() not in ("accept", "reject", ""):
            raise FileError(place, "a decision is accept, reject or empty.")
    return [x for x in rows if x[1].get("decision", "accept").strip().lower() == "accept"]


def plan_corrections(files: ProjectFiles, path: str) -> Change:
    change = Change(files.data.path, f"the corrections of {path}")
    labels = {place_of(entry.image): entry.label for entry in files.entries()}
    by_file = defaultdict(list)
    for place, row in accepted_rows(path):
        if place_of(row["image"]) not in labels:
            problem = f"{row['image']} is not in {files.data.path}. Audit the project again."
            raise FileError(place, problem)
        by_file[labels[place_of(row["image"])]].append((place, row))
    counts = Counter[str]()
    for label, rows in by_file.items():
        before = read_text(label, "label file")
        lines: list[str | None] = list(before.splitlines())
        for place, row in rows:
            _require_unchanged(place, row, label, before)
            new = _proposal(place, row, len(files.names))
            if row["kind"] != "missing":
                lines[int(row["line"]) - 1] = new
            elif any(have_same_boxes(line or "", new or "") for line in lines):
                continue
            else:
                lines.append(new)
            counts[row["kind"]] += 1
        change.write_lines(label, (line for line in lines if line is not None))
    change.lines += [f"{words}: {counts[kind]:,}." for kind, words in DONE.items() if counts[kind]]
    return change


def _require_unchanged(place: Place, row: dict[str, str], label: str, text: str) -> None:
    """The page's file has each line as it was. For findings.csv, the files' times must do."""
    if row["kind"] not in KINDS:
        raise FileError(place, f"the kind must be one of {', '.join(KINDS)}.")
    if row["kind"] == "missing":
        return
    lines = text.splitlines()
    is_there = row["line"].isdecimal() and 1 <= int(row["line"]) <= len(lines)
    if is_there and "label" in row:
        is_same = have_same_boxes(row["label"], lines[int(row["line"]) - 1])
    else:
        is_same = is_there and os.path.getmtime(label) <= os.path.getmtime(place.file)
    if not is_same:
        raise FileError(
            place,
            f"line {row['line']} of {label} has changed since the audit, so nothing was done. "
            "If these findings have not been applied already, audit the project again.",
        )


def _proposal(place: Place, row: dict[str, str], classes: int) -> str | None:
    if row["kind"] == "spurious":
        return None
    boxes, faults = parse_labels(" ".join(row[key] for key in COLUMNS[4:]), classes)
    if faults or len(boxes) != 1:
        raise FileError(place, "its class, x, y, w and h are not a box of this project.")
    return next(label_lines(boxes))
