"""CSV files that people open in a spreadsheet."""

import codecs
import csv
import io
import re
from collections.abc import Iterable

# A spreadsheet would run a cell that starts so, unless an apostrophe comes first.
FORMULA = re.compile(r"['\s]*[=+\-@]")


def as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell


def csv_bytes(rows: Iterable[Iterable[object]]) -> bytes:
    """A whole file. Without a byte-order mark, Excel reads UTF-8 as an old code page."""
    content = csv_lines(rows)
    return content if content.isascii() else codecs.BOM_UTF8 + content


def csv_lines(rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(as_text, row) for row in rows)
    return text.getvalue().encode("utf-8", "surrogateescape")
