"""The ids that a project's images and classes have in the COCO files that it was made from."""

import os
from dataclasses import asdict, dataclass

from darknetpy.errors import FileError
from darknetpy.formats.versioned import read_versioned, versioned_text

VERSION = 1
CocoId = int | str


@dataclass(frozen=True)
class CocoFile:
    """Each of a source's files has its own ids, even for the same classes."""

    name: str
    category_ids: list[CocoId | None]  # by class number; None for a class that the file lacks
    image_ids: dict[str, CocoId]  # by path: absolute in memory, and relative on disk


def coco_ids_text(files: list[CocoFile]) -> str:
    return versioned_text(VERSION, {"files": list(map(asdict, files))})


def read_coco_ids(path: str, classes: int) -> list[CocoFile]:
    cure = "Run init again, or delete coco_ids from the .data file."
    folder = os.path.dirname(path)
    with read_versioned(path, "file of COCO ids", VERSION, cure) as content:
        files = [
            CocoFile(
                file["name"],
                list(file["category_ids"]),
                {place_of(os.path.join(folder, x)): i for x, i in file["image_ids"].items()},
            )
            for file in content["files"]
        ]
    if any(len(file.category_ids) != classes for file in files):
        raise FileError(path, f"these ids are not for the project's {classes} classes. {cure}")
    return files


def category_ids_for(image: str, files: list[CocoFile]) -> list[CocoId | None] | None:
    """Those of the file that has this image, or else of the first."""
    homes = [file for file in files if place_of(image) in file.image_ids] or files
    return homes[0].category_ids if homes else None


def place_of(image: str) -> str:
    """An image's key, however its folder is reached. The image itself may be a link."""
    folder, name = os.path.split(image)
    return os.path.join(os.path.realpath(folder), name)
