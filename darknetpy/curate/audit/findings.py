"""findings.csv. A row gives its box by value and its class by name, so it outlasts changes."""

import os
import re
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from darknetpy.formats.spreadsheet import as_text

Box = tuple[int, float, float, float, float]  # class, x, y, w, h

PROPOSAL = ("name", "x", "y", "w", "h")
LABEL = ("label_name", "label_x", "label_y", "label_w", "label_h")
COLUMNS = (
    "image",
    "line",
    "kind",
    "score",
    "class",
    *PROPOSAL[1:],
    "name",
    *LABEL,
    "data",
    "check",
)
# What a spreadsheet would turn into a number, a date or a truth value.
NOT_TEXT = re.compile(
    r"[\W\d].*|true|false|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\W*\d[\W\d]*", re.I
)


@dataclass(frozen=True)
class Finding:
    """A likely label error."""

    image: str
    line: int | None  # in the label file, from 1. None for a missing box
    kind: str  # wrong_class, missing, misplaced or spurious
    score: float  # from 0 to 1: the higher, the likelier
    proposal: Box | None  # None deletes
    label: Box | None  # the box that is meant. None for a missing one


class RowCheck(NamedTuple):
    """What a row was written for."""

    findings: int  # of its audit
    names: str  # a checksum of the classes
    image: str  # and of the image's file

    def cell(self) -> str:
        return f"n{self.findings}-{self.names}-{self.image}"

    @classmethod
    def of_cell(cls, cell: str) -> "RowCheck | None":
        match = re.fullmatch(r"n(\d{1,9})-([0-9a-f]{8})-([0-9a-f]{8})", cell.lower())
        return cls(int(match[1]), match[2], match[3]) if match else None


def names_checksum(names: Sequence[str]) -> str:
    return f"{zlib.crc32(ascii(list(names)).encode()):08x}"


def file_checksum(path: str) -> str:
    return f"{zlib.crc32(Path(path).read_bytes()):08x}"


def image_finder(images: Iterable[str]) -> Callable[[str, str], str | None]:
    """From a row's image and checksum to one of these, wherever the project has been put."""
    by_name = defaultdict(list)
    for image in images:
        by_name[os.path.basename(image)].append(image)

    @cache
    def find(audited: str, checksum: str) -> str | None:
        steps = PureWindowsPath(audited).parts[::-1]  # which takes either kind of slash

        def shared_steps(image: str) -> int:
            return sum(map(str.__eq__, steps, PureWindowsPath(image).parts[::-1]))

        namesakes = sorted(by_name[steps[0]], key=shared_steps, reverse=True) if steps else []
        return next(
            (x for x in namesakes if os.path.isfile(x) and file_checksum(x) == checksum), None
        )

    return find


def name_cell(name: str) -> str:
    """A formula is left to `as_text`, which every cell goes through."""
    return f"'{name}" if NOT_TEXT.fullmatch(name) and as_text(name) == name else name


def rows_of(findings: Sequence[Finding], names: Sequence[str], data: str) -> list[list[str]]:
    """In the order of COLUMNS. `data` is the project's .data file, from the current folder."""

    def cells(box: Box | None) -> list[str]:
        return [name_cell(names[box[0]]), *(f"{x:.6f}" for x in box[1:])] if box else [""] * 5

    of_names = names_checksum(names)
    checks = {
        image: RowCheck(len(findings), of_names, file_checksum(image)).cell()
        for image in {finding.image for finding in findings}
    }
    rows = []
    for finding in findings:
        row = {
            "image": finding.image,
            "line": str(finding.line or ""),
            "kind": finding.kind,
            "score": f"{finding.score:.4f}",
            "class": str(finding.proposal[0]) if finding.proposal else "",
            **dict(
                zip(PROPOSAL + LABEL, cells(finding.proposal) + cells(finding.label), strict=True)
            ),
            "data": data,
            "check": checks[finding.image],
        }
        rows.append([row[column] for column in COLUMNS])
    return rows
