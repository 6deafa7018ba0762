"""A CSV with a row for each box: keras-retinanet, TensorFlow, VoTT, makesense and Open Images."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from darknetpy.dataset import problems
from darknetpy.errors import FileError, Place
from darknetpy.formats.media import IMAGE_SUFFIXES, is_image
from darknetpy.formats.paths import tidy
from darknetpy.formats.text import read_text
from darknetpy.importers.columns import (
    USUAL_HEADER,
    Columns,
    columns_of,
    implied_header,
    is_number,
)
from darknetpy.importers.documents import Row, decimal_mark, plain_number, table
from darknetpy.importers.names import names_near
from darknetpy.importers.parts import part_named, part_of_set
from darknetpy.importers.source import (
    CROWD,
    DIFFICULT,
    TRAIN,
    Box,
    Item,
    Names,
    SourceDataset,
    class_name,
    is_set,
    numbers,
    stated_size,
)
from darknetpy.importers.subsets import read_subsets
from darknetpy.importers.tree import Tree, sample_of

KIND = "keras-retinanet CSV"
ONLY_CLASS = "object"
FEWEST_COLUMNS = 5
ROWS_TO_RECOGNISE = 50
OPEN_IMAGES_CLASS = re.compile(r"/[mg]/\w+")


class BoxTable(NamedTuple):
    columns: Columns
    rows: list[Row]
    has_header: bool


def find(tree: Tree) -> Iterator[str]:
    return (file for file in tree.ending(".csv", ".tsv") if tree.is_file or _has_boxes(file))


def read(files: list[str], tree: Tree) -> SourceDataset:
    kinds = []

    def read_file(path: str, part: str | None) -> list[Item]:
        found = _box_table(read_text(path, "CSV file"), path)
        if found is None and (part == TRAIN or len(files) == 1):
            raise FileError(path, f"there are no boxes here. Write rows of {USUAL_HEADER}.")
        if found is None:
            tree.findings.notes.append(f"{path} has no boxes, so it is passed over.")
            return []
        kinds.append("a CSV of boxes" if found.has_header else KIND)
        return _items(tree, found, path, part)

    items = read_subsets({file: part_of_set(file, tree.root) for file in files}, tree, read_file)
    labels = {box.label for item in items for box in item.boxes}
    if labels and all(OPEN_IMAGES_CLASS.fullmatch(str(label)) for label in labels):
        _name_open_images_classes(tree, items)
        return SourceDataset("Open Images' CSV", items)
    names = names_near(tree, files[0])
    if 0 in labels and not (names and len(names.names) == 1):
        names = Names([ONLY_CLASS], "a CSV with no class column")
    return SourceDataset(kinds[0] if kinds else KIND, items, names)


def _has_boxes(file: str) -> bool:
    """A file with the look of one counts too, so that what is wrong with it is reported."""
    head = "\n".join(sample_of(file).splitlines()[:ROWS_TO_RECOGNISE])
    image = "|".join(map(re.escape, IMAGE_SUFFIXES))
    if re.search(rf"(?i)({image})([^,;\t\n]*[,;\t]){{5}}|x_?min.*y_?min|y_?min.*x_?min", head):
        return True
    try:
        found = _box_table(head, file)
    except FileError:
        return False
    if found is None or found.has_header:
        return found is not None
    cells = found.rows[0][1]
    return is_image(cells[found.columns.image]) and sum(map(is_number, cells)) >= 4


def _box_table(text: str, path: str) -> BoxTable | None:
    """None if there are no rows. Titles and comments may stand above the header."""
    rows = table(text, path, FEWEST_COLUMNS)
    first = next((i for i, (_, cells) in enumerate(rows) if _is_data(cells)), None)
    if first is None:
        return None
    data = [row for row in rows[first:] if not row[1][0].startswith("#") or _is_data(row[1])]
    example = next((x for _, x in data if sum(map(is_number, x)) >= 4), None)
    headers = [row for row in rows[:first] if sum(map(bool, row[1])) >= FEWEST_COLUMNS]
    for line, header in headers:
        if columns := columns_of(header, example or data[0][1]):
            kept = [row for row in rows[:first] + data if row[0] > line and row[1] != header]
            return BoxTable(columns, kept, has_header=True)
    if titled := [row for row in headers if not row[1][0].startswith("#")]:
        line, header = titled[-1]
        raise FileError(
            Place(path, line),
            f"the columns {', '.join(header)} are not known to be a box's corners. Name them "
            "image, class and one of: xmin, ymin, xmax, ymax; xmin, ymin, w, h; or cx, cy, w, h.",
        )
    columns = columns_of(implied_header(example) if example else USUAL_HEADER.split(","), [])
    assert columns
    return BoxTable(columns, data, has_header=False)


def _is_data(cells: list[str]) -> bool:
    is_comment = cells[0].startswith("#")
    return any(map(is_image, cells)) or (sum(map(is_number, cells)) >= 4 and not is_comment)


def _items(tree: Tree, found: BoxTable, path: str, part: str | None) -> list[Item]:
    columns = found.columns
    count = len(columns.header)
    rows = [(line, cells + [""] * (count - len(cells))) for line, cells in found.rows]
    if columns.label is None:
        _accept_one_class(tree, columns, rows, path)
    mark = decimal_mark(cells[x] for _, cells in rows for x in [*columns.box, *columns.size])
    by_image: dict[str, list[Item]] = {}
    spoilt = set()
    for line, cells in rows:
        written = tidy(cells[columns.image])
        try:
            item = _row_item(cells, columns, mark, Place(path, line), part)
            by_image.setdefault(written, []).append(item)
        except ValueError as error:
            spoilt.add(written)
            tree.pass_over(written)
            tree.findings.problems.add(problems.BAD_ANNOTATION, str(error), Place(path, line))
    each = [item for items in by_image.values() for item in items if item.boxes]
    is_relative = found.has_header and all(max(x.boxes[0].corners) <= 1.1 for x in each)
    if is_relative and each:
        tree.findings.notes.append(f"The coordinates in {path} run from 0 to 1, and are read so.")
    is_size_of_box = all(map(_is_size_of_box, each))
    tree.allow_start(list(by_image), path, part)
    items = []
    for written, (first, *others) in by_image.items():
        size = None if is_size_of_box or is_relative else first.size
        if size and (other := next((x for x in others if x.size not in (size, None)), None)):
            text = f"{written} has another width and height in {first.place}"
            tree.pass_over(written)
            tree.findings.problems.add(problems.BAD_ANNOTATION, text, other.place)
        elif written not in spoilt and (image := tree.image_named(written, first.place)):
            boxes = [box for item in (first, *others) for box in item.boxes]
            items.append(Item(image, first.place, first.part, boxes, size, is_relative))
    return items


def _row_item(
    cells: list[str], columns: Columns, mark: str | None, place: Place, part: str | None
) -> Item:
    """One row, with its image as it is written."""

    def cell(column: int | None) -> str:
        return "" if column is None else cells[column]

    # A row that is too long has a comma in a name or a number, and every cell after is wrong.
    if any(cells[len(columns.header) :]) or not cells[columns.image]:
        raise ValueError(f"expected {','.join(filter(None, columns.header))}")
    item = Item(cells[columns.image], place, part_named(cell(columns.part)) or part)
    if columns.size:
        item.size = stated_size(*(plain_number(cells[x], mark) for x in columns.size))
    values = [plain_number(cells[column], mark) for column in columns.box]
    if any(values) or cell(columns.label):  # with neither, the row marks a background image
        label = 0 if columns.label is None else class_name(cells[columns.label])
        marks = ((columns.crowd, CROWD), (columns.difficult, DIFFICULT))
        reason = next((reason for column, reason in marks if is_set(cell(column))), None)
        item.boxes.append(Box(label, columns.corners(numbers(values)), place, reason))
    return item


def _is_size_of_box(item: Item) -> bool:
    """Beside two corners, width and height are usually the image's, but some write the box's."""
    left, top, right, bottom = item.boxes[0].corners
    width, height = item.size or (right - left, bottom - top)
    return max(abs(right - left - width), abs(bottom - top - height)) <= 1


def _accept_one_class(tree: Tree, columns: Columns, rows: list[Row], path: str) -> None:
    for column in columns.unread:
        values = {cells[column] for _, cells in rows} - {""}
        if len(values) > 1 and not all(map(is_number, values)):
            raise FileError(
                path,
                f"there is no class column. If {columns.header[column]} holds the classes, rename "
                "it to class. If there is only one class, delete that column.",
            )
    unread = ", ".join(columns.header[column] for column in columns.unread)
    tree.findings.notes.append(
        f"{path} has no class column, so its boxes are of one class, which -names can name."
        + (f" These columns are not read: {unread}." if unread else "")
    )


def _name_open_images_classes(tree: Tree, items: list[Item]) -> None:
    """Its boxes have ids such as /m/01yrx, and another file has their names."""
    names: dict[str | int, str] = {}
    for file in tree.around:
        if re.search(r"(?i)class[^/]*\.csv$", file):
            rows = table(read_text(file, "classes file"), file, 2)
            names |= {x[0]: class_name(x[1]) for _, x in rows if len(x) == 2 and x[1]}
    if not names:
        tree.findings.notes.append("To name the classes, add Open Images' class-descriptions file.")
    for position, item in enumerate(items):
        boxes = [box._replace(label=names.get(box.label, box.label)) for box in item.boxes]
        items[position] = replace(item, boxes=boxes)
