"""COCO: a JSON file of images, annotations and categories for each part of the split."""

import os
from collections.abc import Iterator
from itertools import chain
from typing import Any

from darknetpy.dataset import problems
from darknetpy.errors import FileError, Place
from darknetpy.project.sources.documents import read_json
from darknetpy.project.sources.names import PLACEHOLDERS
from darknetpy.project.sources.parts import parted_sets
from darknetpy.project.sources.source import (
    CROWD,
    IGNORED,
    MISREAD,
    Box,
    Item,
    Names,
    Source,
    bounds,
    class_name,
    fault,
    is_set,
    numbers,
    stated_size,
)
from darknetpy.project.sources.tree import Tree

KIND = "COCO JSON"
OTHER_TASKS = ("captions_", "person_keypoints_", "panoptic_", "stuff_", "image_info_")


def find(tree: Tree) -> Iterator[str]:
    files = tree.matching(r'"(file_name|annotations)"\s*:', ".json")
    return (x for x in files if tree.is_file or not os.path.basename(x).startswith(OTHER_TASKS))


def read(files: list[str], tree: Tree) -> Source:
    items: list[Item] = []
    names: dict[str, None] = {}
    sets = parted_sets(files, tree.root, tree.findings)
    for path, part in sorted(sets, key=lambda pair: pair[1] != "train"):
        content = read_json(path)
        try:
            categories = _categories(content)
            items += _items(tree, content, categories, path, part)
        except MISREAD as error:
            raise FileError(
                path,
                f"this is not a COCO dataset: {fault(error)}. "
                "It needs images, annotations and categories.",
            ) from error
        names |= dict.fromkeys(categories.values())
    return Source(KIND, items, Names(list(names), "the categories' ids"))


def _categories(content: Any) -> dict[str, str]:
    """Names by id, in the ids' order. Ids are compared as text, since tools mix 1 and "1"."""
    categories = content["categories"]
    if all(str(category["id"]).isdecimal() for category in categories):
        categories = sorted(categories, key=lambda category: int(category["id"]))
    used = {str(annotation.get("category_id")) for annotation in content["annotations"]}
    # Roboflow puts the project's name first, as the other categories' supercategory.
    groups = {*PLACEHOLDERS, *(x.get("supercategory") for x in categories[1:])}
    first = categories[0] if categories else None
    if first and first["name"] in groups and str(first["id"]) not in used:
        is_group = first.get("supercategory") != first["name"] or first["name"] in PLACEHOLDERS
        categories = categories[is_group:]
    return {str(category["id"]): class_name(category["name"]) for category in categories}


def _items(
    tree: Tree, content: Any, categories: dict[str, str], path: str, part: str | None
) -> Iterator[Item]:
    images, place = {str(image["id"]): image for image in content["images"]}, Place(path)
    if len(images) < len(content["images"]):
        raise FileError(path, "two images have the same id. Give each its own.")
    boxes: dict[str, list[Box]] = {identity: [] for identity in images}
    spoilt = set()
    for position, annotation in enumerate(content["annotations"]):
        identity = str(annotation.get("image_id"))
        try:
            if identity not in images:
                raise ValueError(f"no image has the id {identity}")
            where = Place(f"{path} ({images[identity]['file_name']})")
            boxes[identity].append(_box(annotation, categories, where))
        except MISREAD as error:
            spoilt.add(identity)
            text = f"annotation {annotation.get('id', position)}: {fault(error)}"
            tree.findings.problems.add(problems.BAD_ANNOTATION, text, place)
    for identity, image in images.items():
        if identity not in spoilt and (found := tree.image_named(image["file_name"], place)):
            size = stated_size(image.get("width"), image.get("height"))
            yield Item(found, place, part, boxes[identity], size)


def _box(annotation: Any, categories: dict[str, str], place: Place) -> Box:
    if (category := str(annotation["category_id"])) not in categories:
        raise ValueError(f"no category has the id {category}")
    if not annotation.get("bbox") and isinstance(annotation.get("segmentation"), list):
        corners = bounds(numbers(chain.from_iterable(annotation["segmentation"])))
    elif len(annotation["bbox"]) == 4:
        left, top, width, height = numbers(annotation["bbox"])
        corners = left, top, left + width, top + height
    else:
        raise ValueError("a bbox must be x, y, width, height")
    marks = (("iscrowd", CROWD), ("ignore", IGNORED))
    reason = next((reason for key, reason in marks if is_set(annotation.get(key))), None)
    return Box(categories[category], corners, place, reason)
