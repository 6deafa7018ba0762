"""The .data file, which names a project's lists, class names and backup folder."""

import os
import re
from dataclasses import replace

from darknetpy.errors import FileError, Place, suggestion
from darknetpy.formats.cfg import Entry, Section, parse_entry, statements
from darknetpy.formats.coco_ids import CocoFile, read_coco_ids
from darknetpy.formats.outputs import is_among
from darknetpy.formats.paths import Base, choose_base, existing, surroundings, tidy
from darknetpy.formats.text import read_list, read_text
from darknetpy.formats.unlabelled import Unlabelled, read_unlabelled

SPLITS = ("train", "valid", "test")
FILE_KEYS = (*SPLITS, "difficult", "names", "coco_ids", "unlabelled")
KEYS = (
    *(*FILE_KEYS, "root", "classes", "backup", "savelast", "saveweights"),
    *("eval", "results", "labels", "map", "top"),  # for `valid`, or for Darknet alone
)

# A folder that `init` or `fit` made has this file, which states the version of its layout.
PROJECT_MARK = ".darknetpy-project"
MARK_TEXT = "darknetpy project, version 2"
FIRST_MARK_TEXT = "darknetpy init made this folder."


def read_entries(path: str) -> Section:
    section = Section("data", Place(path))
    for line, place in statements(read_text(path, ".data file"), path):
        if line.startswith("["):
            raise FileError(
                place, "this looks like a cfg. The order of the files is .data, .cfg, .weights."
            )
        # A # inside a path is part of it; only one after a space starts a comment.
        section.add(parse_entry(re.sub(r"\s+#(?![^/\\]*[/\\]).*", "", line), place))
    return section


class DataFile:
    def __init__(self, path: str) -> None:
        self.path = path
        section = read_entries(path)
        self._entries = {key: entry for key, entry in section.entries.items() if entry.value}
        self.warnings = [
            f"{entry.place}: {entry.key} is set twice; the first value counts."
            for entry in section.overruled
        ] + [
            f"{entry.place}: the key {key} is unknown and has no effect.{suggestion(key, KEYS)}"
            for key, entry in section.entries.items()
            if key not in KEYS
        ]
        files = [tidy(self._entries[key].value) for key in FILE_KEYS if key in self._entries]
        if root := self._entries.get("root"):
            folder = os.path.normpath(os.path.join(os.path.dirname(path), tidy(root.value)))
            self.base = Base("" if folder == "." else folder, is_stated=True)
        else:
            self.base = choose_base(files, ["", *surroundings(path)])
        if "test" not in self._entries and _has_unnamed_test_list(os.path.dirname(path)):
            self._entries["test"] = Entry("test", "test.txt", Place(path))

    def file(self, key: str) -> Entry | None:
        """An entry that names a file or a folder, with its path made usable from here."""
        entry = self._entries.get(key)
        if entry is None:
            return None
        path = self.base.apply(tidy(entry.value))
        return replace(entry, value=existing(path) or path)

    def use_valid(self, path: str) -> None:
        """Takes another list for `valid`. `difficult` is in step with the old one, so it goes."""
        path = os.path.abspath(path) if os.path.exists(path) else path
        own = self.file("valid")
        self._entries["valid"] = Entry("valid", path, Place("-valid"))
        if own is None or not is_among(own.value, [self.require("valid", path).value]):
            self._entries.pop("difficult", None)

    def use_split(self, split: str) -> None:
        """As `use_valid`, for train, valid, test or a list's path."""
        if split not in SPLITS:
            self.use_valid(split)
        elif split != "valid":
            self.use_valid(self.require(split, f"{split}.txt").value)

    def require(self, key: str, example: str) -> Entry:
        if entry := self.file(key):
            return entry
        raise FileError(self.path, f"there is no {key}. Add a line such as `{key} = {example}`.")

    def text(self, key: str, default: str) -> str:
        return self._entries[key].value if key in self._entries else default

    def count(self, key: str, default: int) -> int:
        entry = self._entries.get(key)
        if entry is None:
            return default
        if not re.fullmatch(r"0*[1-9]\d{0,8}", entry.value):
            problem = f"{key} is {entry.value!r}, but must be a whole number from 1 up."
            raise FileError(entry.place, problem)
        return int(entry.value)

    def classes_warning(self, classes: int) -> str | None:
        entry = self._entries.get("classes")
        if entry is None or entry.value == str(classes):
            return None
        return f"{entry.place}: classes is {entry.value}, but the cfg's {classes} is what counts."

    def names(self, classes: int, cfg_place: Place) -> list[str]:
        """The class names, of which there must be as many as the cfg has classes."""
        entry = self.require("names", "obj.names")
        return read_names(entry.value, classes, cfg_place, entry.place)

    def coco_ids(self, classes: int) -> list[CocoFile]:
        """Empty unless init made the project from COCO files."""
        entry = self.file("coco_ids")
        return read_coco_ids(entry.value, classes) if entry else []

    def unlabelled(self, names: list[str]) -> Unlabelled:
        """Empty if every class is labelled in every image."""
        entry = self.file("unlabelled")
        return read_unlabelled(entry.value, names) if entry else {}


def _has_unnamed_test_list(folder: str) -> bool:
    """Projects of version 1 have no key for it."""
    mark, test = (os.path.join(folder, name) for name in (PROJECT_MARK, "test.txt"))
    are_there = os.path.isfile(mark) and os.path.isfile(test)
    return are_there and read_text(mark, "project's mark").strip() == FIRST_MARK_TEXT


def project_names(data: DataFile) -> list[str]:
    """The class names, where no cfg says how many there are."""
    entry = data.require("names", "obj.names")
    stated = data.text("classes", "")
    return listed_names(entry.value, int(stated) if stated.isdecimal() else None, entry.place)


def read_names(
    path: str, classes: int, cfg_place: Place, named_at: Place | None = None
) -> list[str]:
    names = listed_names(path, classes, named_at)
    if len(names) != classes:
        raise FileError(
            path,
            f"there are {len(names)} names, but {cfg_place} has classes={classes}. "
            "List one name per class, or correct classes and filters in the cfg.",
        )
    return names


def listed_names(path: str, expected: int | None, named_at: Place | None = None) -> list[str]:
    lines = [name for _, name in read_list(path, "names file", named_at)]
    # A name may start with #, so such lines are comments only if there are too many lines.
    names = lines if len(lines) == expected else [x for x in lines if not x.startswith("#")]
    return [re.sub(r"\s+#\s.*", "", name) for name in names]
