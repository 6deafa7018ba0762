"""Ultralytics' data.yaml, which names folders or lists of images with Darknet's labels."""

import os
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from darknetpy.dataset.listing import label_of
from darknetpy.errors import FileError, Place
from darknetpy.formats.keypoints import POLYGON, POSE
from darknetpy.formats.media import is_image
from darknetpy.formats.paths import tidy
from darknetpy.importers.darknet import is_list, listed_images, the_one
from darknetpy.importers.documents import read_yaml
from darknetpy.importers.label_files import with_boxes, without_unlabelled_parts
from darknetpy.importers.names import read_class_names, yaml_names
from darknetpy.importers.parts import part_named
from darknetpy.importers.source import TRAIN, Item, Names, SourceDataset
from darknetpy.importers.subsets import read_subsets
from darknetpy.importers.tree import Tree, walk

KIND = "Ultralytics' data.yaml"
SETTINGS = ("path", "names", "nc", "download", "kpt_shape", "task")


def find(tree: Tree) -> Iterator[str]:
    """A model's YAML has nc too, and a run's has train, but neither has both."""
    both = r"(?is)\A(?=.*\b(names|nc)['\"]?\W*:)(?=.*(\btrain['\"]?\W*:|:[ \w./]+\.txt\b))"
    return tree.matching("" if tree.is_file else both, ".yaml", ".yml")


def read(files: list[str], tree: Tree) -> SourceDataset:
    path = the_one(files, "data.yaml")
    keys = read_yaml(path)
    subsets = _subsets(tree, keys, path)
    training = [found for found, part in subsets if part == TRAIN]
    # A folder that is named for training and again for validation is for training.
    parts = dict(reversed(subsets)) | dict.fromkeys(training, TRAIN)
    parts = {found: parts[found] for found, _ in subsets}
    items = read_subsets(parts, tree, lambda found, part: _images(tree, found, part))
    pairs = without_unlabelled_parts(tree, [(item, label_of(item.image)) for item in items])
    labelled = [pair for pair in pairs if os.path.isfile(pair[1])]
    stated = {"segment": POLYGON, "obb": POLYGON, "pose": POSE}.get(str(keys.get("task")))
    boxed = with_boxes(tree, labelled, POSE if "kpt_shape" in keys else stated, usual=POLYGON)
    unlabelled = [replace(x, is_relative=True) for x, label in pairs if not os.path.isfile(label)]
    if unlabelled:
        tree.findings.notes.append(
            f"Images with no label file: {len(unlabelled):,}, the first {unlabelled[0].image}. "
            "They count as background, as they do for Ultralytics."
        )
    order = {(item.image, item.part): position for position, item in enumerate(items)}
    items = sorted(boxed + unlabelled, key=lambda item: order[item.image, item.part])
    return SourceDataset(KIND, items, _names(tree, keys.get("names"), path))


def _subsets(tree: Tree, keys: dict[str, Any], path: str) -> list[tuple[str, str | None]]:
    """Each folder or list, with its part. CVAT gives a subset's list the subset's own name."""
    entries = [
        (key, str(written))
        for key, value in keys.items()
        for written in (value if isinstance(value, list) else [value])
        if key not in SETTINGS and isinstance(written, str)
    ]
    training = [tidy(written) for key, written in entries if part_named(key) == TRAIN]
    top = tidy(str(keys.get("path", "")))
    # Roboflow writes ../train/images for a folder that is beside the file.
    beside = (os.path.join(os.path.dirname(path), x.removeprefix("../")) for x in training)
    excess = "../" if not top and any(map(os.path.exists, beside)) else ""
    tree.allow_start([os.path.join(top, x.removeprefix(excess)) for x in training], path, TRAIN)
    subsets = []
    for key, written in entries:
        part = part_named(key)
        whole = os.path.join(top, tidy(written).removeprefix(excess))
        found = tree.locate(whole, path, folder_too=True)
        if found is None and excess and written.startswith(f"{excess}../"):
            found = tree.locate(written, path, folder_too=True)
        if found and (part or _is_subset(found)):
            subsets.append((found, part))
        elif part == TRAIN:
            raise FileError(path, f"{key} names {written}, which is not there. Correct it.")
        elif part:  # Roboflow names all three parts, even those that are empty
            tree.findings.notes.append(f"{path} names {written}, which is not there.")
    if not any(part in (TRAIN, None) for _, part in subsets):
        raise FileError(path, "there is no train. Add a line such as `train: images/train`.")
    return subsets


def _is_subset(found: str) -> bool:
    if os.path.isdir(found):
        return "images" in found.lower().split(os.sep)
    return found.lower().endswith(".txt") and is_list(found)


def _names(tree: Tree, names: object, path: str) -> Names | None:
    if isinstance(names, str) and (file := tree.locate(names, path)):
        return read_class_names(file)
    return None if names is None else Names(yaml_names(names, path), path)


def _images(tree: Tree, found: str, part: str | None) -> list[Item]:
    if not os.path.isdir(found):
        return listed_images(tree, found, part)
    images = list(filter(is_image, walk(found)))
    tree.findings.meet(*images)
    return [Item(image, Place(image), part) for image in images]
