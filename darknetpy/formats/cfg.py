"""The syntax of .cfg files, and of .data files, which are one section without its heading."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from darknetpy.errors import FileError, Place
from darknetpy.formats.text import numbered_lines, read_text


@dataclass(frozen=True)
class Entry:
    key: str
    value: str
    place: Place


@dataclass
class Section:
    name: str
    place: Place
    entries: dict[str, Entry] = field(default_factory=dict)
    overruled: list[Entry] = field(default_factory=list)

    def add(self, entry: Entry) -> None:
        # A key that repeats keeps its first value.
        first = self.entries.setdefault(entry.key, entry)
        if first.value != entry.value:
            self.overruled.append(entry)


def statements(text: str, path: str) -> Iterator[tuple[str, Place]]:
    """The lines that are neither blank nor comments."""
    for number, line in numbered_lines(text):
        if line[0] not in "#;":
            yield line, Place(path, number)


def parse_entry(line: str, place: Place) -> Entry:
    key, equals, value = line.partition("=")
    if not equals or not key.strip():
        raise FileError(
            place, f"expected key=value, but found {line[:60]!r}. Start a comment with #."
        )
    return Entry(key.strip().lower(), value.strip(), place)


def parse_cfg(text: str, path: str) -> list[Section]:
    sections: list[Section] = []
    for statement, place in statements(text, path):
        # Darknet drops every space, and stops reading a value at a comment: width=416#900 is 416.
        line = re.sub(r"\s|[#;].*", "", statement).lower()
        if line.startswith("[") and line.endswith("]"):
            sections.append(Section(line[1:-1], place))
        elif sections:
            sections[-1].add(parse_entry(line, place))
        else:
            raise FileError(
                place,
                f"a cfg starts with [net], but this has {statement[:60]!r}. "
                "Check the order of the files: .data, .cfg, .weights.",
            )
    return sections


def read_cfg(path: str) -> list[Section]:
    return parse_cfg(read_text(path, "cfg file"), path)
