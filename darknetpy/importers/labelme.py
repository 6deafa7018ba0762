"""LabelMe: a JSON file of shapes for each image."""

import base64
import math
import os
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from darknetpy.dataset import problems
from darknetpy.errors import FileError, Place
from darknetpy.formats.media import is_image
from darknetpy.formats.paths import tidy
from darknetpy.importers.documents import read_json
from darknetpy.importers.names import PLACEHOLDERS, names_near
from darknetpy.importers.parts import part_by_folder
from darknetpy.importers.source import (
    DIFFICULT,
    IGNORED,
    MISREAD,
    NO_AREA,
    Box,
    Item,
    SourceDataset,
    bounds,
    class_name,
    fault,
    is_set,
    numbers,
    stated_size,
)
from darknetpy.importers.tree import Tree, is_within, stem

KIND = "LabelMe JSON"
EMBEDDED = "Images that are only inside their JSON file: {}. They are saved in the project."


def find(tree: Tree) -> Iterator[str]:
    return tree.matching(r'"shapes"\s*:\s*(\[|$)', ".json")


def read(files: list[str], tree: Tree) -> SourceDataset:
    items = []
    folder = None
    for file in files:
        try:
            content = read_json(file)
            boxes = _boxes(content["shapes"], Place(file))
            written = tidy(str(content.get("imagePath") or ""))
            image: str | None
            if content.get("imageData") and not _has_image_file(tree, file, written):
                folder = folder or tree.options.store.new_folder("embedded")
                image = _extract(content["imageData"], file, tree.root, folder)
                tree.findings.change(EMBEDDED, Place(file))
            else:
                image = tree.image_of(file, written)
        except (FileError, *MISREAD) as error:
            text = str(error) if isinstance(error, FileError) else f"{file}: {fault(error)}"
            tree.findings.problems.add(problems.BAD_ANNOTATION, text)
            tree.pass_over(file)
            continue
        if image:
            size = stated_size(content.get("imageWidth"), content.get("imageHeight"))
            items.append(Item(image, Place(file), part_by_folder(file, tree.root), boxes, size))
    return SourceDataset(KIND, items, names_near(tree, files[0]))


def _has_image_file(tree: Tree, file: str, written: str) -> bool:
    """A namesake elsewhere may be another picture, but the embedded one is surely the right one."""
    folder = os.path.dirname(file)
    alike = [image for image in tree.images_called(stem(file)) if is_within(image, tree.top)]
    if any(os.path.dirname(image) == folder for image in alike):
        return True
    if not alike:
        return is_image(written) and os.path.isfile(os.path.join(folder, written))
    beside = os.path.splitext(alike[0])[0] + ".json"
    return len(alike) == 1 and not os.path.exists(beside)


def _extract(data: str, file: str, root: str, folder: Path) -> str:
    try:
        content = base64.b64decode(data.rpartition("base64,")[2])
    except ValueError as error:
        raise ValueError("its imageData is not an image in base64") from error
    # LabelMe embeds any image as a JPEG or a PNG.
    ending = ".png" if content.startswith(b"\x89PNG") else ".jpg"
    path = folder / f"{os.path.splitext(os.path.relpath(file, root))[0]}{ending}"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return str(path)


def _boxes(shapes: Any, place: Place) -> list[Box]:
    boxes: dict[object, Box] = {}
    for position, shape in enumerate(shapes):
        kind = shape.get("shape_type") or "polygon"
        name = class_name(shape["label"])
        points = numbers(chain.from_iterable(shape["points"]))
        reason = None
        if kind == "circle":  # its centre, and a point on it
            x, y = points[:2]
            radius = math.dist(points[:2], points[2:])
            points = x - radius, y - radius, x + radius, y + radius
        if name in PLACEHOLDERS:
            reason = IGNORED
        elif kind in ("point", "points", "line", "linestrip"):
            reason = NO_AREA
        elif is_set(shape.get("difficult")):
            reason = DIFFICULT
        # The polygons of a group are the visible pieces of one object.
        is_piece = kind == "polygon" and shape.get("group_id") is not None
        key = (name, shape["group_id"]) if is_piece else position
        if key in boxes:
            points += boxes[key].corners
        boxes[key] = Box(name, bounds(points), place, reason)
    return list(boxes.values())
