"""The file that says, for some classes, in which images nobody has labelled them."""

import json
import os
from collections.abc import Collection, Mapping

from darknetpy.errors import FileError
from darknetpy.formats.coco_ids import place_of
from darknetpy.formats.paths import relative
from darknetpy.formats.text import read_text

VERSION = 1
Unlabelled = dict[str, set[str]]  # by class name, each image's `place_of`


def unlabelled_text(unlabelled: Mapping[str, Collection[str]], path: str) -> str:
    folder = os.path.realpath(os.path.dirname(path))
    classes = {
        name: sorted(relative(image, folder) for image in images)
        for name, images in unlabelled.items()
        if images
    }
    return json.dumps({"version": VERSION, "classes": classes}, indent=1, ensure_ascii=False)


def read_unlabelled(path: str, names: Collection[str]) -> Unlabelled:
    cure = "If every class is labelled in every image, delete unlabelled from the .data file."
    folder = os.path.dirname(path)
    try:
        content = json.loads(read_text(path, "file of unlabelled classes"))
        if content["version"] != VERSION:
            raise FileError(path, "a newer darknetpy wrote this. Upgrade this one.")
        unlabelled = {
            name: {place_of(os.path.join(folder, image)) for image in images}
            for name, images in content["classes"].items()
        }
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise FileError(path, f"this is not a file of unlabelled classes. {cure}") from error
    if unknown := [name for name in unlabelled if name not in names]:
        problem = f"{unknown[0]!r} is not in the names file. Spell it here as it is there."
        raise FileError(path, f"{problem} {cure}")
    return unlabelled
