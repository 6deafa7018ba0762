"""keras-retinanet's CSV: image,x1,y1,x2,y2,class. With a header, its columns are in any order."""

import re
from collections.abc import Iterator

from darknetpy.dataset import problems
from darknetpy.errors import FileError, Place
from darknetpy.formats.image import SUFFIXES
from darknetpy.formats.paths import tidy
from darknetpy.project.sources.documents import Row, table
from darknetpy.project.sources.names import names_near
from darknetpy.project.sources.parts import parted_sets
from darknetpy.project.sources.source import Box, Item, Source, class_name, numbers
from darknetpy.project.sources.tree import Tree, is_image

KIND = "keras-retinanet CSV"
LAYOUT = "image,x1,y1,x2,y2,class"
COLUMNS = (
    r"(image|img|file)(file)?(name|path)?|path|imageid",
    *("x1|xmin|minx|left", "y1|ymin|miny|top", "x2|xmax|maxx|right", "y2|ymax|maxy|bottom"),
    r"(class|label|category)(name)?|name|type|classid",
)


def find(tree: Tree) -> Iterator[str]:
    image = "|".join(map(re.escape, SUFFIXES))
    if tree.is_file:
        return iter(tree.ending(".csv", ".tsv"))
    return tree.matching(rf"(?i)({image})(.*?[,;\t]){{5}}|x_?min.*y_?min", ".csv", ".tsv")


def read(files: list[str], tree: Tree) -> Source:
    items: list[Item] = []
    for path, part in parted_sets(files, tree.root, tree.findings):
        images: dict[str, tuple[Place, list[Box]]] = {}
        spoilt = set()
        for line, (written, *corners, name) in _records(table(tree.text(path), path, 6), path):
            written, place = tidy(written), Place(path, line)
            boxes = images.setdefault(written, (place, []))[1]
            try:
                if len(corners) != 4 or not written:
                    raise ValueError(f"expected {LAYOUT}")
                if name or any(corners):  # with neither, the row marks a background image
                    boxes.append(Box(class_name(name), numbers(corners), place))
            except ValueError as error:
                spoilt.add(written)
                tree.findings.problems.add(problems.BAD_ANNOTATION, str(error), place)
        for written, (place, boxes) in images.items():
            if written not in spoilt and (image := tree.image_named(written, place)):
                items.append(Item(image, place, part, boxes))
    return Source(KIND, items, names_near(tree, files[0]))


def _records(rows: list[Row], path: str) -> Iterator[Row]:
    """Each row in keras-retinanet's order."""
    order, header, has_begun = None, None, False
    for line, row in rows:
        has_image = any(map(is_image, row))
        if row == header or (row[0].startswith("#") and not has_image):
            continue
        if not has_begun and not has_image:  # a title, or the header
            if sum(map(bool, row)) >= 5 and not any(re.fullmatch(r"[\d.,]+", x) for x in row[1:]):
                order, header, has_begun = _order(row, Place(path, line)), row, True
                continue
            if sum(map(bool, row)) < 5:
                continue
        has_begun, row = True, row + [""] * (len(header or range(6)) - len(row))
        # A row that is too long has a comma in a name or a number, and every cell after is wrong.
        is_whole = not any(row[len(header or range(6)) :])
        yield line, [row[column] for column in order or range(6)] if is_whole else [row[0], ""]


def _order(header: list[str], place: Place) -> list[int]:
    words = [re.sub(r"[\W_]", "", cell.lower()) for cell in header]
    found = [[i for i, word in enumerate(words) if re.fullmatch(x, word)] for x in COLUMNS]
    if not all(found) or "x0" in words:
        raise FileError(
            place,
            f"the columns {', '.join(header)} are not known to be a box's corners. "
            f"Write {LAYOUT}, in pixels, under those names or with no header.",
        )
    # Given both an id and a name, the name says more.
    return [min(columns, key=lambda i: words[i].endswith("id")) for columns in found]
