"""LabelMe: a JSON file of shapes for each image."""

import math
from collections.abc import Iterator
from itertools import chain
from typing import Any

from darknetpy.dataset import problems
from darknetpy.errors import FileError, Place
from darknetpy.formats.paths import tidy
from darknetpy.project.sources.documents import read_json
from darknetpy.project.sources.names import PLACEHOLDERS, names_near
from darknetpy.project.sources.parts import part_by_folder
from darknetpy.project.sources.source import (
    DIFFICULT,
    IGNORED,
    MISREAD,
    NO_AREA,
    Box,
    Item,
    Source,
    bounds,
    class_name,
    fault,
    is_set,
    numbers,
    stated_size,
)
from darknetpy.project.sources.tree import Tree

KIND = "LabelMe JSON"


def find(tree: Tree) -> Iterator[str]:
    return tree.matching(r'"shapes"\s*:', ".json")


def read(files: list[str], tree: Tree) -> Source:
    items, add_problem = [], tree.findings.problems.add
    for file in files:
        try:
            content = read_json(file)
            boxes = _boxes(content["shapes"], Place(file))
        except FileError as error:
            add_problem(problems.BAD_ANNOTATION, str(error))
            continue
        except MISREAD as error:
            add_problem(problems.BAD_ANNOTATION, fault(error), Place(file))
            continue
        if image := tree.image_of(file, tidy(str(content.get("imagePath") or ""))):
            size = stated_size(content.get("imageWidth"), content.get("imageHeight"))
            items.append(Item(image, Place(file), part_by_folder(file, tree.root), boxes, size))
    return Source(KIND, items, names_near(tree, files[0]))


def _boxes(shapes: Any, place: Place) -> list[Box]:
    boxes: dict[object, Box] = {}
    for position, shape in enumerate(shapes):
        kind, name = shape.get("shape_type") or "polygon", class_name(shape["label"])
        points, reason = numbers(chain.from_iterable(shape["points"])), None
        if kind == "circle":  # its centre, and a point on it
            (x, y), radius = points[:2], math.dist(points[:2], points[2:])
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
