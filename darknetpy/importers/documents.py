"""JSON, XML, YAML and CSV files, with their faults told by file and line."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from darknetpy import limits
from darknetpy.errors import FileError, Place
from darknetpy.formats.text import decode, read_content, read_text

if TYPE_CHECKING:
    from lxml.etree import _Element as Element

Row = tuple[int, list[str]]  # a line's number, and its cells
TABLE_SAMPLE = 1 << 16  # characters that choose the separator
GROUPED = r"-?[1-9]\d{0,2}(?:[%s]\d{3})+"  # by thousands


def read_json(path: str, hook: Callable[[dict[str, Any]], Any] | None = None) -> Any:
    """`hook` may shrink each object as it is read."""
    try:
        return json.loads(read_text(path, "JSON file", limit=limits.JSON_BYTES), object_hook=hook)
    except (ValueError, RecursionError) as error:
        place = Place(path, getattr(error, "lineno", None))
        problem = f"this is not valid JSON ({getattr(error, 'msg', error)}). Export it again."
        raise FileError(place, problem) from error


def read_xml(path: str) -> "Element":
    from lxml import etree

    content = read_content(path, "XML file")
    # The parser follows a declaration such as GB2312. UTF-8 is declared by habit and by default,
    # and stays so when an editor saves the file otherwise, so such a file is text like any other.
    is_declared = re.match(rb"(?i)\s*<\?xml[^>]*encoding\s*=\s*.(?!utf)\w", content)
    content = content if is_declared else decode(content, path, "XML file").encode()
    parser = etree.XMLParser(
        encoding=None if is_declared else "utf-8",
        resolve_entities=False,
        remove_comments=True,
        remove_pis=True,
    )
    try:
        return etree.fromstring(content.lstrip(), parser)
    except etree.XMLSyntaxError as error:
        problem = f"this is not valid XML ({error.msg}). Export it again."
        raise FileError(Place(path, error.lineno or None), problem) from error


def read_yaml(path: str) -> dict[str, Any]:
    """Every value is text, so that a class called `no` or `007` keeps its name."""
    import yaml

    # People type this file, or paste it from a web page. YAML takes only plain spaces.
    text = read_text(path, "YAML file").replace("\u00a0", " ").expandtabs(2)
    try:
        content = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        problem = f"this is not valid YAML ({getattr(error, 'problem', error)}). Correct it."
        raise FileError(Place(path, mark and mark.line + 1), problem) from error
    if not isinstance(content, dict):
        raise FileError(path, "expected the keys train, val and names. Check the name.")
    return {k.strip().lower(): x for k, x in content.items() if x not in ("", "null", "~")}


def table(text: str, path: str, columns: int) -> list[Row]:
    """The rows that are not empty, cut by the separator that gives most of them `columns`."""

    def cut(text: str, separator: str) -> list[Row]:
        reader = csv.reader(io.StringIO(text, None), delimiter=separator, skipinitialspace=True)
        try:
            rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
        except csv.Error as error:
            problem = f"this is not valid CSV ({error}). Check its quotes."
            raise FileError(Place(path, reader.line_num), problem) from error
        return [(line, row) for line, row in rows if any(row)]

    def fit(rows: list[Row]) -> tuple[int, int]:
        return sum(len(row) >= columns for _, row in rows), sum(len(row) > 1 for _, row in rows)

    return cut(text, max(";\t,", key=lambda separator: fit(cut(text[:TABLE_SAMPLE], separator))))


def decimal_mark(cells: Iterable[str]) -> str | None:
    """A table's point or comma, if one of its numbers shows which. 1,234 and 1.234 do not."""
    for cell in cells:
        if (last := re.search(r"([.,])\d*$", cell)) and not _could_be_thousands(cell):
            return last[1]
    return None


def plain_number(cell: str, mark: str | None) -> str:
    """A spreadsheet's number as Python writes it."""
    if mark is None and _could_be_thousands(cell):
        raise ValueError(f"{cell} could be thousands or a decimal. Write it with no separator")
    separators = {".": ",", ",": "."}.get(mark or "", "") + r"\s"
    if whole := re.match(GROUPED % separators + r"(?!\d)", cell):
        return re.sub(f"[{separators}]", "", whole[0]) + cell[whole.end() :]
    return cell


def _could_be_thousands(cell: str) -> bool:
    """No image is 100,000 pixels wide, and few are 10,000, so a point after two digits is safe."""
    return bool(re.fullmatch(r"-?([1-9]\d?,|[1-9]\.)\d{3}", cell))
