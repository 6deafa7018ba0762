"""The file that says, for some classes, in which images nobody has labelled them."""

import os
from collections.abc import Collection, Mapping

from darknetpy.errors import FileError
from darknetpy.formats.coco_ids import place_of
from darknetpy.formats.paths import relative
from darknetpy.formats.versioned import read_versioned, versioned_text

VERSION = 1
Unlabelled = dict[str, set[str]]  # by class name, each image's `place_of`


def unlabelled_text(unlabelled: Mapping[str, Collection[str]], path: str) -> str:
    folder = os.path.realpath(os.path.dirname(path))
    classes = {
        name: sorted(relative(image, folder) for image in images)
        for name, images in unlabelled.items()
        if images
    }
    return versioned_text(VERSION, {"classes": classes})


def read_unlabelled(path: str, names: Collection[str]) -> Unlabelled:
    cure = "If every class is labelled in every image, delete unlabelled from the .data file."
    folder = os.path.dirname(path)
    with read_versioned(path, "file of unlabelled classes", VERSION, cure) as content:
        unlabelled = {
            name: {place_of(os.path.join(folder, image)) for image in images}
            for name, images in content["classes"].items()
        }
    if unknown := [name for name in unlabelled if name not in names]:
        problem = f"{unknown[0]!r} is not in the names file. Spell it here as it is there."
        raise FileError(path, f"{problem} {cure}")
    return unlabelled
