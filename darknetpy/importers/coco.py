"""COCO: a JSON file of images, annotations and categories for each part of the split."""

import os
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

from darknetpy.dataset import problems
from darknetpy.errors import FileError, Place
from darknetpy.formats.coco_ids import CocoId
from darknetpy.importers.documents import read_json
from darknetpy.importers.names import PLACEHOLDERS
from darknetpy.importers.parts import part_of_set
from darknetpy.importers.source import (
    CROWD,
    IGNORED,
    MASKS,
    MISREAD,
    NO_AREA,
    ROTATED,
    TEST,
    VALID,
    Box,
    CocoOrigin,
    Item,
    Names,
    SourceDataset,
    bounds,
    class_name,
    fault,
    is_set,
    numbers,
    rotated,
    stated_size,
)
from darknetpy.importers.subsets import read_subsets
from darknetpy.importers.tree import Tree, stem

KIND = "COCO JSON"
OTHER_TASKS = ("captions_", "panoptic_", "stuff_", "image_info_", "labels_")
KEYPOINTS = "person_keypoints_"  # it has boxes, which an instances file repeats


def find(tree: Tree) -> Iterator[str]:
    return (file for file in _candidates(tree) if tree.is_file or not _is_of_other_task(file))


def read(files: list[str], tree: Tree) -> SourceDataset:
    names: dict[str, dict[str, None]] = {}

    def read_file(path: str, part: str | None) -> list[Item]:
        content = read_json(path, _without_outline)
        try:
            if _is_unlabelled(content, part) and len(files) > 1:
                tree.findings.notes.append(f"{path} has no annotations, so it is passed over.")
                return []
            file = _CocoReader(tree, content, path)
            names[path] = dict.fromkeys(file.names.values())
            return file.items(part)
        except MISREAD as error:
            raise FileError(
                path,
                f"this is not a COCO dataset: {fault(error)}. "
                "It needs images, annotations and categories.",
            ) from error

    files = [x for x in files if not os.path.basename(x).startswith(KEYPOINTS)] or files
    if others := [file for file in _candidates(tree) if file not in files]:
        note = f"Files for COCO's other tasks: {len(others)}, the first {others[0]}. None is read."
        tree.findings.notes.append(note)
    items = read_subsets({file: part_of_set(file, tree.root) for file in files}, tree, read_file)
    used = {item.place.file for item in items} or set(names)
    classes = dict.fromkeys(name for path in names if path in used for name in names[path])
    return SourceDataset(KIND, items, Names(list(classes), "the categories' ids"))


def _candidates(tree: Tree) -> Iterator[str]:
    # The first mark rules out a list, such as Label Studio's own export or CreateML's.
    return tree.matching(r'(?s)\A[^\[{]*\{.*?"(file_name|annotations)"\s*:', ".json")


def _is_of_other_task(file: str) -> bool:
    name = os.path.basename(file)
    if name.startswith("labels_"):  # CVAT's tags, but also a name that anyone may choose
        return os.path.exists(file.removesuffix(name) + name.replace("labels_", "instances_", 1))
    return name.startswith(OTHER_TASKS)


def _is_unlabelled(content: Any, part: str | None) -> bool:
    if "annotations" in content and content["annotations"] is not None:
        return part in (VALID, TEST) and not content["annotations"]
    return "images" in content and (part in (VALID, TEST, None))


def _without_outline(record: dict[str, Any]) -> dict[str, Any]:
    """Outlines take most of a large file's memory. Beside a box, only their kind matters."""
    if record.get("bbox") and (outline := record.get("segmentation")):
        record["segmentation"] = "mask" if isinstance(outline, dict) else "polygon"
    return record


def _id(value: Any) -> str:
    """Ids are compared as text, since tools mix 1, 1.0 and "1"."""
    return str(value).strip().removesuffix(".0")


def _exact_id(value: Any) -> CocoId:
    return int(value) if isinstance(value, int | float) and value % 1 == 0 else str(value)


class _CocoReader:
    def __init__(self, tree: Tree, content: Any, path: str) -> None:
        self.tree = tree
        self.content = content
        self.path = path
        self.is_label_studio = self._is_label_studio()
        self.is_cvat = self._is_cvat()
        categories = self._categories()
        self.names = {_id(x["id"]): class_name(x["name"]) for x in categories}
        self.category_ids: dict[str, CocoId | None] = {
            class_name(x["name"]): _exact_id(x["id"]) for x in reversed(categories)
        }

    def items(self, part: str | None) -> list[Item]:
        place = Place(self.path)
        images = {_id(image["id"]): image for image in self.content["images"]}
        if len(images) < len(self.content["images"]):
            raise FileError(self.path, "two images have the same id. Give each its own.")
        written = {identity: _file_name(image) for identity, image in images.items()}
        places = {identity: Place(f"{self.path} ({name})") for identity, name in written.items()}
        boxes: dict[str, list[Box]] = {identity: [] for identity in images}
        spoilt = set()
        for position, annotation in enumerate(self.content["annotations"]):
            identity = _id(annotation.get("image_id"))
            try:
                if identity not in images:
                    raise ValueError(f"no image has the id {identity}")
                boxes[identity].append(self._box(annotation, images[identity], places[identity]))
            except MISREAD as error:
                spoilt.add(identity)
                text = f"annotation {annotation.get('id', position)}: {fault(error)}"
                self.tree.findings.problems.add(problems.BAD_ANNOTATION, text, place)
        self.tree.allow_start(list(written.values()), self.path, part)
        items = []
        for identity, image in images.items():
            found = self.tree.image_named(written[identity], place)
            if found and identity not in spoilt:
                size = stated_size(image.get("width"), image.get("height"))
                item = Item(found, place, part, boxes[identity], size)
                item.is_upright = self.is_label_studio
                item.coco = CocoOrigin(self.path, _exact_id(image["id"]), self.category_ids)
                items.append(item)
        return items

    def _is_label_studio(self) -> bool:
        info = self.content.get("info")
        if isinstance(info, dict) and info.get("contributor") == "Label Studio":
            return True
        has_its_key = any("ignore" in annotation for annotation in self.content["annotations"])
        return has_its_key and os.path.basename(self.path) == "result.json"

    def _is_cvat(self) -> bool:
        """By the attribute that it gives every shape, or by how it lays an export out."""
        attributes = (x.get("attributes") for x in self.content["annotations"])
        if any(isinstance(x, dict) and "occluded" in x for x in attributes):
            return True
        subset = stem(self.path).removeprefix("instances_")
        folder = os.path.join(os.path.dirname(self.path), "..", "images", subset)
        is_coco_itself = re.search(r"\d{4}", subset)
        return subset == "default" or (os.path.isdir(folder) and not is_coco_itself)

    def _categories(self) -> list[Any]:
        """In the order of their ids, less those that are no class."""
        categories = list(self.content["categories"])
        if all(_id(category["id"]).isdecimal() for category in categories):
            categories.sort(key=lambda category: int(_id(category["id"])))
        if self.is_label_studio:  # it gathers each image's keypoints under a class of its own
            categories = [x for x in categories if x["name"] != "default" or "keypoints" not in x]
        used = {_id(annotation.get("category_id")) for annotation in self.content["annotations"]}
        if not categories or _id(categories[0]["id"]) in used:
            return categories
        # Roboflow puts the project's name first, as the other categories' supercategory.
        first, *rest = categories
        is_above = any(x.get("supercategory") == first["name"] for x in rest)
        is_group = is_above and first.get("supercategory") != first["name"]
        return rest if is_group or first["name"] in PLACEHOLDERS else categories

    def _box(self, annotation: Any, image: Any, place: Place) -> Box:
        category = _id(annotation["category_id"])
        if self.is_label_studio and "keypoints" in annotation and category not in self.names:
            return Box(category, (0, 0, 0, 0), place, NO_AREA)
        if category not in self.names:
            raise ValueError(f"no category has the id {category}")
        corners = _corners(annotation)
        outline = annotation.get("segmentation")
        attributes = annotation.get("attributes")
        attributes = attributes if isinstance(attributes, dict) else {}
        # CVAT gives a box as it was before it was rotated, but an outline as it is after.
        if not outline and (degrees := numbers([attributes.get("rotation") or 0])[0] % 180):
            corners = rotated(corners, degrees)
            self.tree.findings.change(ROTATED, place)
        is_crowd = is_set(annotation.get("iscrowd"))
        # CVAT sets iscrowd on every mask, since COCO writes only crowds as masks.
        if is_crowd and self.is_cvat and outline == "mask":
            is_crowd = any(is_set(attributes.get(key)) for key in ("is_crowd", "iscrowd", "crowd"))
            if not is_crowd:
                self.tree.findings.change(MASKS, place)
        reason = CROWD if is_crowd else IGNORED if is_set(annotation.get("ignore")) else None
        # Label Studio scales an outline by the size that it states, and a box by the upright size.
        is_scaled = self.is_label_studio and outline
        size = stated_size(image.get("width"), image.get("height")) if is_scaled else None
        return Box(self.names[category], corners, place, reason, size)


def _file_name(image: Any) -> str:
    """LVIS names its images by their address alone."""
    name = image["coco_url"] if "coco_url" in image and "file_name" not in image else None
    if not isinstance(name := name or image["file_name"], str) or not name.strip():
        raise ValueError(f"the image {image['id']} has no file_name")
    return name.strip()


def _corners(annotation: Any) -> tuple[float, ...]:
    if not annotation.get("bbox") and isinstance(annotation.get("segmentation"), list):
        return bounds(numbers(chain.from_iterable(annotation["segmentation"])))
    if len(annotation["bbox"]) != 4:
        raise ValueError("a bbox must be x, y, width, height")
    left, top, width, height = numbers(annotation["bbox"])
    return left, top, left + width, top + height
