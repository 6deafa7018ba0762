"""Ultralytics' data.yaml, which names folders or lists of images with Darknet's labels."""

import os
from collections.abc import Iterator

from darknetpy.dataset.listing import label_of
from darknetpy.errors import FileError, Place
from darknetpy.formats.paths import tidy
from darknetpy.project.sources.darknet import listed_images, read_item, the_one
from darknetpy.project.sources.documents import read_yaml
from darknetpy.project.sources.names import read_class_names, yaml_names
from darknetpy.project.sources.parts import part_named
from darknetpy.project.sources.source import TRAIN, Item, Names, Source
from darknetpy.project.sources.tree import Tree, is_image, walk

KIND = "Ultralytics' data.yaml"


def find(tree: Tree) -> Iterator[str]:
    """A model's YAML has nc too, and a run's has train, but neither has both."""
    both = r"(?is)\A(?=.*\b(names|nc)['\"]?\s*:)(?=.*\btrain['\"]?\s*:)"
    return tree.matching("" if tree.is_file else both, ".yaml", ".yml")


def read(files: list[str], tree: Tree) -> Source:
    path = the_one(files, "data.yaml")
    keys, items, unlabelled = read_yaml(path), [], []
    if TRAIN not in map(part_named, keys):
        raise FileError(path, "there is no train. Add a line such as `train: images/train`.")
    for key, value in keys.items():
        if not (part := part_named(key)):
            continue
        for written in value if isinstance(value, list) else [value]:
            found = _locate(tree, str(written), str(keys.get("path", "")), path)
            if found is None and part == TRAIN:
                raise FileError(path, f"{key} names {written}, which is not there. Correct it.")
            if found is None:  # Roboflow names all three parts, even those that are empty
                tree.findings.notes.append(f"{path} names {written}, which is not there.")
                continue
            for image in _images(tree, found):
                if not os.path.isfile(label := label_of(image)):
                    unlabelled.append(image)
                    items.append(Item(image, Place(image), part, is_relative=True))
                elif item := read_item(tree, image, label, part, "kpt_shape" in keys):
                    items.append(item)
    if unlabelled:
        tree.findings.notes.append(
            f"Images with no label file: {len(unlabelled):,}, the first {unlabelled[0]}. "
            "They count as background, as they do for Ultralytics."
        )
    return Source(KIND, items, _names(tree, keys.get("names"), path))


def _names(tree: Tree, names: object, path: str) -> Names | None:
    if isinstance(names, str) and (file := tree.locate(names, path)):
        return read_class_names(file)
    return None if names is None else Names(yaml_names(names, path), path)


def _locate(tree: Tree, written: str, top: str, path: str) -> str | None:
    # Roboflow writes ../train/images for a folder that is beside the file.
    beside = os.path.join(os.path.dirname(path), tidy(written).removeprefix("../"))
    if not top and os.path.exists(beside):
        return os.path.normpath(beside)
    return tree.locate(os.path.join(tidy(top), tidy(written)), path, folder_too=True)


def _images(tree: Tree, found: str) -> list[str]:
    if os.path.isdir(found):
        return list(filter(is_image, walk(found)))
    return [image for image, _ in listed_images(tree, found)]
