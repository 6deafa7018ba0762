"""The syntax of .cfg files, and of .data files, which are one section without its heading."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise

from darknetpy.errors import FileError, Place
from darknetpy.formats.text import numbered_lines, read_text

VALUE = re.compile(r"(=[ \t]*)[^#;\r\n]*?(?=\s*([#;]|$))")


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
    lines: list[str] = field(default_factory=list)  # as written, from its heading to the next

    @staticmethod
    def new(name: str, path: str, keys: Mapping[str, object]) -> "Section":
        section = Section(name, Place(path), lines=[f"[{name}]\n", "\n"])
        section.update(keys)
        return section

    def add(self, entry: Entry) -> None:
        # A key that repeats keeps its first value.
        first = self.entries.setdefault(entry.key, entry)
        if first.value != entry.value:
            self.overruled.append(entry)

    def get(self, key: str, default: str = "") -> str:
        return self.entries[key].value if key in self.entries else default

    def update(self, keys: Mapping[str, object]) -> None:
        """A key keeps its line, and a new one follows the last. None comments a key out."""
        for key, value in keys.items():
            if value is None:
                self._remove(key)
            elif _bare(str(value)) != self.get(key):
                self._set(key, str(value))

    def _set(self, key: str, value: str) -> None:
        for row in self._rows(key):
            self.lines[row] = VALUE.sub(lambda match: match[1] + value, self.lines[row], count=1)
        if key not in self.entries:
            last = max(row for row, line in enumerate(self.lines) if _bare(line))
            ending = "\r\n" if self.lines[0].endswith("\r\n") else "\n"
            self.lines[last] = self.lines[last].rstrip("\r\n") + ending
            self.lines.insert(last + 1, f"{key}={value}{ending}")
        place = self.entries[key].place if key in self.entries else self.place
        self.entries[key] = Entry(key, _bare(value), place)
        self.overruled = [entry for entry in self.overruled if entry.key != key]

    def _remove(self, key: str) -> None:
        for row in self._rows(key):
            self.lines[row] = f"#{self.lines[row]}"
        self.entries.pop(key, None)
        self.overruled = [entry for entry in self.overruled if entry.key != key]

    def _rows(self, key: str) -> list[int]:
        return [row for row, line in enumerate(self.lines) if _bare(line).startswith(f"{key}=")]


def _bare(line: str) -> str:
    """Darknet drops every space, and stops reading a value at a comment: width=416#900 is 416."""
    return re.sub(r"\s|[#;].*", "", line).lower()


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
        line = _bare(statement)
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
    lines = text.splitlines(keepends=True)
    starts = [(section.place.line or 1) - 1 for section in sections]
    for section, (start, stop) in zip(sections, pairwise([*starts, len(lines)]), strict=True):
        section.lines = lines[start:stop]
    return sections


def read_cfg(path: str) -> list[Section]:
    return parse_cfg(read_text(path, "cfg file"), path)
