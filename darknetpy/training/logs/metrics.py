"""metrics.csv: a row for each iteration, with no gap or repeat where a run was resumed."""

import csv
import io
import math
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from darknetpy.formats.spreadsheet import FORMULA
from darknetpy.training.results import Iteration

FIGURES = ("epoch", "loss", "average_loss", "valid_loss", "map", "rate", "images_per_second")
COLUMNS = ("iteration", "images", *FIGURES, "cfg")
Row = dict[str, str]


def is_foreign(path: Path) -> bool:
    """Whether there is a file here that is not ours, or that another program has rewritten."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        header = file.readline()
        first = file.readline()
    is_torn = not first.endswith(b"\n")
    return bool(header) and (_cells(header) != list(COLUMNS) or not (is_torn or _row(first)))


def read_rows(path: Path) -> Iterator[tuple[Row, int]]:
    """Each whole row, and the byte at which it ends."""
    with path.open("rb") as file:
        for line in iter(file.readline, b""):
            if row := _row(line):
                yield row, file.tell()


class Metrics:
    """Rows that cannot be written, as on a full disk, wait until they can."""

    def __init__(self, path: Path, cfg: str, start: int) -> None:
        """Drops the rows after iteration `start`, which this run makes again."""
        self.path = path
        self.cfg = cfg
        self._size = 0  # of the part of the file that stays
        self._waiting: list[Row] = []
        end = 0
        for row, row_end in read_rows(path) if path.is_file() else ():
            if int(row["iteration"]) > start:
                break
            # The last row that stays is written again, since it may yet get a score.
            self._waiting = [row]
            self._size = end
            end = row_end

    def add(self, done: Iteration) -> None:
        figures = {name: _figure(getattr(done, name)) for name in FIGURES}
        counts = {"iteration": str(done.number), "images": str(done.images)}
        self._waiting.append({**counts, **figures, "cfg": self.cfg})

    def add_score(self, iteration: int, mean: float, loss: float | None) -> None:
        """For a run that was stopped as it scored, before its first write."""
        for row in self._waiting:
            if row["iteration"] == str(iteration):
                row.update(map=_figure(mean), valid_loss=_figure(loss))

    def write(self) -> None:
        rows = [_escaped(row) for row in self._waiting]
        text = _text(rows if self._size else [COLUMNS, *rows])
        with open(os.open(self.path, os.O_WRONLY | os.O_CREAT, 0o666), "wb") as file:
            if os.fstat(file.fileno()).st_size < self._size:  # it was deleted, or cut, under us
                self._size = 0
                text = _text([COLUMNS, *rows])
            file.seek(self._size)
            file.write(text)
            file.truncate()
        self._size += len(text)
        self._waiting = []


def _figure(value: float | None) -> str:
    return "" if value is None or math.isnan(value) else f"{value:.6g}"


def _row(line: bytes) -> Row | None:
    cells = _cells(line)
    is_whole = len(cells) == len(COLUMNS) and cells[0].isdecimal() and cells[-1]
    if not is_whole or b"\0" in line:
        return None
    row = dict(zip(COLUMNS, cells, strict=True))
    if FORMULA.match(row["cfg"]):
        row["cfg"] = row["cfg"].removeprefix("'")
    return row


def _escaped(row: Row) -> list[str]:
    if FORMULA.match(row["cfg"]):
        row = row | {"cfg": f"'{row['cfg']}"}
    return [row[name] for name in COLUMNS]


def _cells(line: bytes) -> list[str]:
    try:
        return next(csv.reader([line.decode("utf-8-sig", "surrogateescape")]), [])
    except csv.Error:
        return []


def _text(rows: Iterable[Iterable[str]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode("utf-8", "surrogateescape")
