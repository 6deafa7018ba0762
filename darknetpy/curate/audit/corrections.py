"""Carrying out the findings that have been accepted."""

import re
from collections import Counter, defaultdict

import numpy as np

from darknetpy.curate.audit.decisions import Decision
from darknetpy.curate.audit.findings import (
    LABEL,
    PROPOSAL,
    image_finder,
    name_cell,
    names_checksum,
)
from darknetpy.errors import FileError, Place
from darknetpy.formats.labels import Boxes, box_lines, label_lines, parse_labels
from darknetpy.formats.spreadsheet import as_text
from darknetpy.inference.found import ious
from darknetpy.project.change import Change
from darknetpy.project.project import Project

DONE = {
    "wrong_class": "Boxes that change class",
    "missing": "Boxes that are added",
    "misplaced": "Boxes that move",
    "spurious": "Boxes that are deleted",
}
ROUNDING = 6e-4  # by which a number may differ, after a spreadsheet or a labelling tool
SAME_OBJECT = 0.7  # the IoU at which a missing box has been drawn meanwhile


def plan_corrections(project: Project, decisions: list[Decision], title: str) -> Change:
    change = Change(project, title, during_fit=True)
    counts = Counter[str]()
    stale: list[Place] = []
    reader = _BoxReader(project.names)
    for path, rows in _by_label_file(project, decisions).items():
        file = LabelFile(change.read(path))
        for row in rows:
            kind = row.cells["kind"].lower()
            if kind not in DONE:
                raise FileError(row.place, f"the kind must be one of {', '.join(DONE)}.")
            label = None if kind == "missing" else reader.box(row, LABEL)
            proposal = None if kind == "spurious" else reader.proposal(row)
            if file.correct(label, proposal):
                counts[kind] += 1
            else:
                stale.append(row.place)
        if file.is_changed:
            change.write_lines(path, (line for line in file.lines if line is not None))
    change.lines += [f"{words}: {counts[kind]:,}." for kind, words in DONE.items() if counts[kind]]
    if stale:
        change.lines.append(
            f"Findings that are left out, since their box has been corrected or changed since the "
            f"audit: {len(stale):,}, such as {stale[0]}."
        )
    return change


def _by_label_file(project: Project, decisions: list[Decision]) -> dict[str, list[Decision]]:
    labels = {entry.image: entry.label for entry in project.images()}
    find = image_finder(labels)
    by_file = defaultdict(list)
    for row in decisions:
        image = find(row.cells["image"], row.check.image)
        if image is None:
            raise FileError(
                row.place,
                f"{project.data.path} does not have the image that was audited as "
                f"{row.cells['image']}. Delete this row, or audit the project again.",
            )
        by_file[labels[image]].append(row)
    return by_file


class _BoxReader:
    """A row's boxes, with the numbers that the project now gives to their classes."""

    def __init__(self, names: list[str]) -> None:
        self._checksum = names_checksum(names)
        self._classes = len(names)
        # Some spreadsheets drop the apostrophe that keeps a name text.
        self._numbers = {name: number for number, name in enumerate(names)}
        self._numbers |= {
            str(as_text(name_cell(name))): number for number, name in enumerate(names)
        }

    def box(self, row: Decision, columns: tuple[str, ...]) -> Boxes:
        name, *numbers = (row.cells[column] for column in columns)
        if name not in self._numbers:
            raise FileError(
                row.place,
                f"the project has no class `{name}`. Correct `{columns[0]}`, or audit it again.",
            )
        boxes, _ = parse_labels(" ".join([str(self._numbers[name]), *numbers]), self._classes)
        if len(boxes) != 1 or len(" ".join(numbers).split()) != 4:
            raise FileError(row.place, f"{', '.join(columns[1:])} must be a box, from 0 to 1.")
        return np.asarray(boxes[0])

    def proposal(self, row: Decision) -> Boxes:
        box = self.box(row, PROPOSAL)
        number = re.sub(r"[.,]0*$", "", row.cells["class"])
        if row.check.names == self._checksum and number not in ("", f"{box[0]:.0f}"):
            raise FileError(
                row.place,
                f"`name` is {row.cells['name']}, which is class {box[0]:.0f}, but `class` is "
                f"{number}. Make them agree.",
            )
        return box


class LabelFile:
    """Lines that no finding is about stay as they are."""

    def __init__(self, text: str) -> None:
        self.lines: list[str | None] = list(text.splitlines())
        self.is_changed = False
        self._line_numbers = box_lines(text)
        self._boxes = parse_labels(text, None)[0]
        self._is_untouched = np.ones(len(self._boxes), bool)
        self._added = self._boxes[:0]

    def has_error(self, label: Boxes | None, proposal: Boxes | None) -> bool:
        """False if the label is not there, or if a missing box is."""
        if label is not None:
            return bool(self._distances(label).min(initial=np.inf) <= ROUNDING)
        assert proposal is not None
        boxes = np.concatenate([self._boxes[self._is_untouched], self._added])
        own = boxes[boxes[:, 0] == proposal[0], 1:]
        return not (ious(proposal[None, 1:], own) >= SAME_OBJECT).any()

    def correct(self, label: Boxes | None, proposal: Boxes | None) -> bool:
        """Returns whether the error was there."""
        if not self.has_error(label, proposal):
            return False
        line = None if proposal is None else next(label_lines(proposal[None]))
        if label is None:
            assert proposal is not None
            self.lines.append(line)
            self._added = np.concatenate([self._added, proposal[None]])
        else:
            row = self._distances(label).argmin()
            self._is_untouched[row] = False
            self.lines[self._line_numbers[row] - 1] = line
        self.is_changed = True
        return True

    def _distances(self, label: Boxes) -> Boxes:
        return np.where(self._is_untouched, np.abs(self._boxes - label).max(axis=1), np.inf)
