"""CSV files of detections and of counts, which hold whole rows whenever the run ends."""

import codecs
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from darknetpy.errors import FileError
from darknetpy.formats.spreadsheet import csv_lines
from darknetpy.inference.results import Detections

Row = Sequence[object]
AddRows = Callable[[Iterable[Row]], None]

COUNT_COLUMNS = "source", "frame", "seconds", "name", "count"
CROSSING_COLUMNS = "source", "region", "name", "in", "out"


@contextmanager
def table(path: Path, columns: Row, is_ascii: bool) -> Iterator[AddRows]:
    """Gives a function that adds rows. An earlier file stays until that is first called."""
    file: BinaryIO | None = None

    def add(rows: Iterable[Row]) -> None:
        nonlocal file
        try:
            if file is None:
                file = stack.enter_context(path.open("wb"))
                # Without the mark, Excel reads UTF-8 as an old code page.
                file.write((b"" if is_ascii else codecs.BOM_UTF8) + csv_lines([columns]))
            file.write(csv_lines(rows))
            file.flush()
        except BrokenPipeError:
            raise
        except OSError as error:
            with suppress(OSError):
                stack.close()
            problem = f"cannot write the file ({error.strerror}). Close it, or make room for it."
            raise FileError(str(path), problem) from error

    with ExitStack() as stack:
        yield add


def count_rows(found: Detections, names: Sequence[str]) -> list[Row]:
    counts = found.counts
    return [(found.source, found.frame, found.seconds, name, counts[name]) for name in names]
