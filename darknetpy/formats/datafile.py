"""The .data file, which names a project's lists, class names and backup folder."""

import re

from darknetpy.errors import FileError, Place, suggestion
from darknetpy.formats.cfg import Entry, Section, parse_entry, statements
from darknetpy.formats.text import read_list, read_text

KEYS = (
    *("classes", "train", "valid", "difficult", "names", "backup", "savelast", "saveweights"),
    *("eval", "results", "labels", "map", "top"),  # read only by Darknet's other commands
)


class DataFile:
    def __init__(self, path: str) -> None:
        self.path = path
        section = Section("data", Place(path))
        for line, place in statements(read_text(path, ".data file"), path):
            if line.startswith("["):
                raise FileError(
                    place, "this looks like a cfg. The order of the files is .data, .cfg, .weights."
                )
            # A # inside a path is part of it; only one after a space starts a comment.
            section.add(parse_entry(re.sub(r"\s+#.*", "", line), place))
        self._entries = section.entries
        self.warnings = [
            f"{entry.place}: {entry.key} is set twice; the first value counts."
            for entry in section.overruled
        ] + [
            f"{entry.place}: the key {key} is unknown and has no effect.{suggestion(key, KEYS)}"
            for key, entry in section.entries.items()
            if key not in KEYS
        ]

    def get(self, key: str) -> Entry | None:
        entry = self._entries.get(key)
        return entry if entry and entry.value else None

    def require(self, key: str, example: str) -> Entry:
        if entry := self.get(key):
            return entry
        raise FileError(self.path, f"there is no {key}. Add a line such as `{key} = {example}`.")

    def count(self, key: str, default: int) -> int:
        entry = self.get(key)
        if entry is None:
            return default
        if not entry.value.isdecimal() or int(entry.value) < 1:
            problem = f"{key} is {entry.value!r}, but must be a whole number from 1 up."
            raise FileError(entry.place, problem)
        return int(entry.value)

    def names(self, classes: int, cfg_place: Place) -> list[str]:
        """The class names, of which there must be as many as the cfg has classes."""
        entry = self.require("names", "obj.names")
        names = [name for _, name in read_list(entry.value, "names file", entry.place)]
        if len(names) != classes:
            raise FileError(
                entry.value,
                f"there are {len(names)} names, but {cfg_place} has classes={classes}. "
                "List one name per class, or correct classes and filters in the cfg.",
            )
        return names
