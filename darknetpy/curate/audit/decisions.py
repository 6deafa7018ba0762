"""Reading a reviewed findings.csv as spreadsheets save it, and finding its project."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from darknetpy.curate.audit.findings import COLUMNS, RowCheck
from darknetpy.errors import FileError, Place, UsageError
from darknetpy.formats.text import read_text
from darknetpy.importers.documents import table
from darknetpy.system import shell

ACCEPT = ("accept", "accepted", "yes", "y")
REJECT = ("reject", "rejected", "no", "n")
NEEDED = set(COLUMNS) - {"line", "score", "data"}
HOW = "Add a column `decision`, and write accept in the rows to carry out."


class Decision(NamedTuple):
    """A row that has been accepted."""

    place: Place
    cells: dict[str, str]  # by column
    check: RowCheck


def read_decisions(path: str) -> list[Decision]:
    """With no `decision` column, the rows that are left count as accepted if some were deleted."""
    rows = table(read_text(path, "file of decisions"), path, len(NEEDED))
    headers = ([re.sub(r"[\s-]+", "_", cell.lower()) for cell in cells] for _, cells in rows)
    start, header = next(
        ((i, x) for i, x in enumerate(headers) if {"image", "kind"} <= {*x}), (0, [])
    )
    if lacking := [column for column in COLUMNS if column in NEEDED.difference(header)]:
        raise FileError(
            path,
            f"this is not an audit's findings or decisions: it has no column `{lacking[0]}`. "
            "Audit the project again, and keep the columns of its findings.csv.",
        )
    found = [
        _read_row(Place(path, line), header, cells)
        for line, cells in rows[start + 1 :]
        if cells != rows[start][1] and _is_finding(dict(zip(header, cells, strict=False)))
    ]
    if "decision" in header:
        return [row for row in found if _is_accepted(row)]
    for row in found:
        if others := [name for name, cell in row.cells.items() if cell and name not in COLUMNS]:
            problem = f"it is not known what the column `{others[0]}` decides. {HOW}"
            raise FileError(row.place, problem)
    if found and len(found) >= min(row.check.findings for row in found):
        raise FileError(
            path, f"this has all of its audit's findings, unreviewed, and many will be wrong. {HOW}"
        )
    return found


def _is_finding(cells: dict[str, str]) -> bool:
    """Not a note or a row of totals."""
    return any(cells.get(column) for column in ("kind", "check", "decision"))


def _read_row(place: Place, header: list[str], cells: list[str]) -> Decision:
    by_column = dict.fromkeys(header, "")
    for number, cell in enumerate(cells):
        name = header[number] if number < len(header) and header[number] else str(number + 1)
        if cell and name in (*COLUMNS, "decision") and by_column[name] not in ("", cell):
            raise FileError(
                place, f"there are two columns `{name}`, and they disagree. Delete one."
            )
        by_column[name] = cell or by_column.get(name, "")
    check = RowCheck.of_cell(by_column["check"])
    if check is None:
        raise FileError(place, "its `check` is not as the audit wrote it. Copy the row again.")
    return Decision(place, by_column, check)


def _is_accepted(row: Decision) -> bool:
    word = row.cells["decision"].lower().rstrip(".")
    if word not in (*ACCEPT, *REJECT, ""):
        raise FileError(row.place, f"a decision is accept, reject or empty, not `{word}`.")
    return word in ACCEPT


def project_of(decisions: str, audited: str) -> str:
    """The .data file that is nearest to the decisions, so that a copy's never change its original.

    `audited` is that file as it was reached from the folder in which the audit ran.
    """
    data = Path(audited.removeprefix("'").replace("\\", "/"))
    file = Path(os.path.abspath(decisions))
    here = Path.cwd()
    around = [folder / data.name for folder in (*file.parents, here, *here.parents)]
    beside = [x / tail for x in file.parents[:2] for tail in (data, Path(*data.parts[-2:]))]
    found = next(filter(Path.is_file, [*around, *beside, data]), None)
    # From within one project, another may have been audited.
    is_unsure = found and here.is_relative_to(found.parent) and data.is_file()
    if found is None or (is_unsure and found in around and not found.samefile(data)):
        command = shell.join(["darknetpy", "audit", "PROJECT", "-apply", decisions])
        raise UsageError(f"name the project too, as in: {command}")
    return nearby_path(str(found))


def nearby_path(path: str) -> str:
    """From the current folder, unless it is on another drive."""
    return os.path.relpath(path) if Path(path).absolute().drive == Path.cwd().drive else path
