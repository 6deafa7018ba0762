"""The latest audit's findings that nobody has yet accepted or rejected."""

import csv
import io
import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from darknetpy.curate.audit.corrections import LabelFile
from darknetpy.curate.audit.findings import (
    COLUMNS,
    LABEL,
    PROPOSAL,
    Box,
    Finding,
    RowCheck,
    image_finder,
    name_cell,
)
from darknetpy.curate.rejections import is_rejected, read_rejections, rejections_file
from darknetpy.dataset.listing import label_of
from darknetpy.editor.catalogue import Catalogue, CatalogueEntry
from darknetpy.errors import FileError
from darknetpy.formats.labels import Boxes
from darknetpy.formats.spreadsheet import as_text
from darknetpy.formats.text import read_text
from darknetpy.project import layout

TABLE = Path(layout.AUDIT, "findings.csv")


class OpenFinding(NamedTuple):
    key: str  # of its image
    finding: Finding


def findings_file(folder: Path, given: str | None) -> Path | None:
    """The newest of the one that was given, the editor's own, and `audit`'s usual one."""
    files = filter(Path.is_file, [Path(given) if given else TABLE, folder / TABLE])
    return max(files, key=os.path.getmtime, default=None)


def open_findings(path: Path, catalogue: Catalogue, names: list[str]) -> list[OpenFinding]:
    """The likeliest first. Those of other projects' images, or of dropped classes, are left out."""
    entries = catalogue.entries()
    by_image = defaultdict(list)
    for key, finding in _read(path, list(entries.values()), names):
        by_image[key].append(finding)
    found = []
    for key, findings in by_image.items():
        image = entries[key].image
        label = label_of(image)
        file = LabelFile(read_text(label, "label file") if os.path.lexists(label) else "")
        rejections = read_rejections(rejections_file(catalogue.folder, image))
        found += [
            OpenFinding(key, x)
            for x in findings
            if file.has_error(_row(x.label), _row(x.proposal)) and not is_rejected(x, rejections)
        ]
    return sorted(found, key=lambda x: -x.finding.score)


def _row(box: Box | None) -> Boxes | None:
    return None if box is None else np.array(box, np.float32)


def _read(path: Path, entries: list[CatalogueEntry], names: list[str]) -> Iterator[OpenFinding]:
    keys = {entry.image: entry.key for entry in entries}
    find = image_finder(keys)
    numbers = {str(as_text(name_cell(name))): number for number, name in enumerate(names)}

    def box(row: dict[str, str], columns: tuple[str, ...]) -> Box | None:
        if not row[columns[0]]:
            return None
        x, y, w, h = (float(row[column]) for column in columns[1:])
        return numbers[row[columns[0]]], x, y, w, h

    reader = csv.DictReader(io.StringIO(read_text(str(path), "file of findings")), restval="")
    try:
        if not set(COLUMNS) <= set(reader.fieldnames or ()):
            raise ValueError("columns are missing")
        for row in reader:
            check = RowCheck.of_cell(row["check"])
            image = check and find(row["image"], check.image)
            if image and {row["name"], row["label_name"]} - {""} <= numbers.keys():
                boxes = box(row, PROPOSAL), box(row, LABEL)
                score = float(row["score"])
                yield OpenFinding(keys[image], Finding(image, None, row["kind"], score, *boxes))
    except (ValueError, csv.Error) as error:
        problem = f"this is not as an audit wrote it ({error}). Look for errors again."
        raise FileError(str(path), problem) from error
