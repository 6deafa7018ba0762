"""Which column of a CSV holds what."""

import re
from dataclasses import dataclass

from darknetpy.formats.media import is_image
from darknetpy.importers.source import bounds

CORNERS = "two corners"
POINTS = "four points"
CORNER_AND_SIZE = "a corner and a size"
CENTRE_AND_SIZE = "a centre and a size"

# Names are matched in lower case, and without spaces or punctuation.
BOX = "(?:bbox|bndbox|box|bb)"
IMAGE = r"(image|img|file|photo|frame)?(file)?(name|path|url)|image|img|file|frame|(image|img)?id"
CLASS = (
    r"(class|label|category|object|tag)(name|label)?|labels|classes|name|type|species",
    r"(class|label|category)(id|index)|cls",
)
LEFT = f"{BOX}?(xmin|minx|left|xtl|startx|xstart|topleftx|x1)"
TOP = f"{BOX}?(ymin|miny|top|ytl|starty|ystart|toplefty|y1)"
RIGHT = f"{BOX}?(xmax|maxx|right|xbr|endx|xend|bottomrightx|x2)"
BOTTOM = f"{BOX}?(ymax|maxy|bottom|ybr|endy|yend|bottomrighty|y2)"
WIDTH = (f"{BOX}(width|w)", "w", "width")
HEIGHT = (f"{BOX}(height|h)", "h", "height")
IMAGE_WIDTH = ("(image|img|original)(width|w)", "width")
IMAGE_HEIGHT = ("(image|img|original)(height|h)", "height")
# The first whose columns are all there is taken. A plain x and y could be a corner or a centre.
FORMS: tuple[tuple[str, list[tuple[str, ...]]], ...] = (
    (POINTS, [(f"{axis}{n}",) for n in "1234" for axis in "xy"]),
    (POINTS, [(f"{axis}{n}",) for n in "0123" for axis in "xy"]),
    (CORNERS, [("x0",), ("y0",), ("x1",), ("y1",)]),
    (CORNERS, [(LEFT,), (TOP,), (RIGHT,), (BOTTOM,)]),
    (CORNER_AND_SIZE, [(LEFT, "x0|bboxx"), (TOP, "y0|bboxy"), WIDTH, HEIGHT]),
    (
        CENTRE_AND_SIZE,
        [*((f"{BOX}?({x}(c|cent(er|re))|(c|cent(er|re)){x})",) for x in "xy"), WIDTH, HEIGHT],
    ),
)
# What tools write with no header, told apart by the image's column and the number of columns.
USUAL_HEADER = "image,x1,y1,x2,y2,class"  # keras-retinanet
HEADERS = {
    (0, 5): "image,x1,y1,x2,y2",
    (0, 8): "filename,width,height,class,xmin,ymin,xmax,ymax",  # TensorFlow
    (
        5,
        8,
    ): "label,bbox_x,bbox_y,bbox_width,bbox_height,image,image_width,image_height",  # makesense
}


@dataclass(frozen=True)
class Columns:
    header: list[str]
    image: int
    form: str
    box: list[int]
    label: int | None
    size: list[int]  # of the image, or empty
    part: int | None
    crowd: int | None
    difficult: int | None

    @property
    def unread(self) -> list[int]:
        marks = self.part, self.crowd, self.difficult
        read = {self.image, self.label, *self.box, *self.size, *marks}
        return [column for column, name in enumerate(self.header) if name and column not in read]

    def corners(self, values: tuple[float, ...]) -> tuple[float, ...]:
        if self.form == CORNERS:
            return values
        if self.form == POINTS:
            return bounds(values)
        x, y, width, height = values
        if self.form == CENTRE_AND_SIZE:
            return x - width / 2, y - height / 2, x + width / 2, y + height / 2
        return x, y, x + width, y + height


def is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"[-+]?[.,]?\d[\d.,\uff0e\s]*(e[-+]?\d+)?", cell, re.IGNORECASE))


def implied_header(row: list[str]) -> list[str]:
    """For a file with no header, given its first row that has a box."""
    image = next((column for column, cell in enumerate(row) if is_image(cell)), 0)
    count = max(column for column, cell in enumerate(row) if cell) + 1
    header = HEADERS.get((image, count), USUAL_HEADER).split(",")
    if "width" in header and is_number(row[3]):  # no class there, so decimal commas, or a score
        return USUAL_HEADER.split(",")
    return header


def columns_of(header: list[str], row: list[str]) -> Columns | None:
    """`row` is one with a box. It settles which of several likely columns is meant."""
    free = {column: re.sub(r"[\W_]", "", name.lower()) for column, name in enumerate(header)}
    cells = dict(enumerate(row))

    def matching(*patterns: str) -> list[int]:
        return [x for pattern in patterns for x in free if re.fullmatch(pattern, free[x])]

    def take(columns: list[int]) -> int | None:
        if not columns:
            return None
        del free[columns[0]]
        return columns[0]

    def take_all(wanted: list[tuple[str, ...]]) -> list[int]:
        if not all(matching(*patterns) for patterns in wanted):
            return []
        return [x for patterns in wanted if (x := take(matching(*patterns))) is not None]

    form, box = next(((form, box) for form, x in FORMS if (box := take_all(x))), ("", []))
    by_name = sorted(matching(IMAGE), key=lambda x: (free[x] in ("id", "name"), free[x] == "id"))
    by_value = [x for x in [*by_name, *free] if is_image(cells.get(x, ""))]
    image = take(by_value or by_name)
    if image is None or not box:
        return None
    return Columns(
        header=header,
        image=image,
        form=form,
        box=box,
        # Given both a number and a name, the name says more.
        label=take(sorted(matching(*CLASS), key=lambda x: is_number(cells.get(x, "")))),
        size=take_all([IMAGE_WIDTH, IMAGE_HEIGHT]),
        part=take(matching("split|subset|set")),
        crowd=take(matching("iscrowd|isgroupof")),
        difficult=take(matching("difficult")),
    )
