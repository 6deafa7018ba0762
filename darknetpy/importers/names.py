"""The files in which tools keep their classes, in order."""

import os
import re
from typing import Any

from darknetpy.errors import FileError, Place, UsageError
from darknetpy.formats.datafile import listed_names
from darknetpy.formats.text import read_text
from darknetpy.importers.documents import read_yaml, table
from darknetpy.importers.source import Names, plain_name
from darknetpy.importers.tree import Tree, is_within

# The earlier wins among files that are as near.
FILE_NAMES = (
    r"obj\.names",
    r"_darknet\.labels",
    r"_?(classes|class_names|class_list|class_map(ping)?)\.(txt|csv|names)",
    r".*\.names",
    r"label_?map\.(txt|pbtxt)",
    r"labels\.txt",
    r".*classes.*\.(txt|csv)",
)
ENDINGS = (".names", ".labels", ".txt", ".csv", ".pbtxt")
NUMBER, HEADER = r"(\d{1,9})(\.0*)?", r"name|class|label|categor|\bid\b"
PLACEHOLDERS = ("__ignore__", "_background_", "__background__")


def names_given(text: str) -> Names:
    """From -names, which is a file or the names themselves."""
    if os.path.isfile(text):
        return read_class_names(text)
    if "," not in text and re.search(r"/|\.\w+$", text):
        raise UsageError(f"there is no file {text}. -names takes a file, or names as in cat,dog.")
    return Names([name.strip() for name in text.split(",") if name.strip()], "-names")


def names_files(tree: Tree) -> list[str]:
    """The likeliest names first."""
    kinds = []
    for file in tree.around:
        name = os.path.basename(file).lower()
        if name.endswith(ENDINGS) and "predefined" not in name:
            kinds += [(kind, file) for kind, x in enumerate(FILE_NAMES) if re.fullmatch(x, name)]
    return list(dict.fromkeys(file for _, file in sorted(kinds)))


def names_near(tree: Tree, annotation: str) -> Names | None:
    def rank(file: str) -> tuple[bool, int]:
        folder = os.path.dirname(os.path.abspath(file))
        return not is_within(annotation, folder), -folder.count(os.sep)

    ranked = sorted((file for file in names_files(tree) if file != annotation), key=rank)
    # Away from the annotations' own folders, only the source itself is trusted.
    files = [file for file in ranked if not rank(file)[0] or file in tree.files]
    return read_class_names(files[0]) if files else None


def read_class_names(path: str, expected: int | None = None) -> Names:
    ending = os.path.splitext(path)[1].lower()
    if ending in (".yaml", ".yml"):
        names = yaml_names(read_yaml(path).get("names"), path)
    elif ending == ".csv":
        names = _from_table(path)
    elif ending == ".pbtxt":
        names = _from_label_map(path)
    else:
        names = listed_names(path, expected)
        if all(re.fullmatch(r".+:[\d,]*:.*:.*", name) for name in names):  # CVAT's labelmap.txt
            names = [name.split(":")[0] for name in names if not name.startswith("background:")]
    if not names:
        raise FileError(path, "there are no class names here. List one per line.")
    return Names(names, path)


def yaml_names(names: Any, path: str) -> list[str]:
    if isinstance(names, dict) and all(map(str.isdecimal, names)):
        numbered = {int(number): name for number, name in names.items()}
        if missing := sorted(set(range(len(numbered))) - set(numbered)):
            raise FileError(path, f"names has no class {missing[0]}. Number them from 0, in turn.")
        names = [numbered[number] for number in sorted(numbered)]
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise FileError(path, "names must list the classes, as in `names: [cat, dog]`.")
    return [plain_name(name) or str(number) for number, name in enumerate(names)]


def _from_table(path: str) -> list[str]:
    """keras-retinanet's rows of name and number, in the order of the numbers."""
    rows = table(read_text(path, "classes file"), path, 2)
    cells = [(line, [cell for cell in row if cell]) for line, row in rows]
    if all(len(row) == 1 for _, row in cells):
        return [row[0] for _, row in cells]
    numbered: list[tuple[int, str]] = []
    for line, row in cells:
        row = row if re.fullmatch(NUMBER, row[-1]) else row[::-1]
        if len(row) == 2 and (number := re.fullmatch(NUMBER, row[1])):
            numbered.append((int(number[1]), row[0]))
        elif numbered or (len(row) > 1 and not re.search(HEADER, " ".join(row).lower())):
            raise FileError(Place(path, line), "expected a class and its number, as in cat,0.")
    return [name for _, name in sorted(numbered, key=lambda pair: pair[0])]


def _from_label_map(path: str) -> list[str]:
    """TensorFlow's, which often comes with VOC files."""
    numbered = []
    for item in re.findall(r"{(.*?)}", read_text(path, "label map"), re.DOTALL):
        number, name = (
            re.search(r"\bid\s*:\s*(\d+)", item),
            re.search(r"\bname\s*:\s*(.)(.+?)\1", item),
        )
        if number and name:
            numbered.append((int(number[1]), name[2]))
    return [name for _, name in sorted(numbered)]
