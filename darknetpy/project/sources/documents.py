"""JSON, YAML and CSV files, with their faults told by file and line."""

import csv
import io
import json
from typing import Any

from darknetpy.errors import FileError, Place
from darknetpy.formats.text import read_text

Row = tuple[int, list[str]]  # a line's number, and its cells


def read_json(path: str) -> Any:
    try:
        return json.loads(read_text(path, "JSON file"))
    except (ValueError, RecursionError) as error:
        place = Place(path, getattr(error, "lineno", None))
        problem = f"this is not valid JSON ({getattr(error, 'msg', error)}). Export it again."
        raise FileError(place, problem) from error


def read_yaml(path: str) -> dict[str, Any]:
    """Every value is text, so that a class called `no` or `007` keeps its name."""
    import yaml

    try:
        content = yaml.load(read_text(path, "YAML file"), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        problem = f"this is not valid YAML ({getattr(error, 'problem', error)}). Correct it."
        raise FileError(Place(path, mark and mark.line + 1), problem) from error
    if not isinstance(content, dict):
        raise FileError(path, "expected the keys train, val and names. Check the name.")
    return {key.lower(): value for key, value in content.items() if value not in ("", "null", "~")}


def table(text: str, path: str, columns: int) -> list[Row]:
    """The rows that are not empty, cut by the separator that gives most of them `columns`."""

    def cut(separator: str) -> list[Row]:
        reader = csv.reader(io.StringIO(text, None), delimiter=separator, skipinitialspace=True)
        try:
            rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
        except csv.Error as error:
            problem = f"this is not valid CSV ({error}). Check its quotes."
            raise FileError(Place(path, reader.line_num), problem) from error
        return [(line, row) for line, row in rows if any(row)]

    def fit(rows: list[Row]) -> tuple[int, int]:
        return sum(len(row) >= columns for _, row in rows), sum(len(row) > 1 for _, row in rows)

    return max(map(cut, ";\t,"), key=fit)
