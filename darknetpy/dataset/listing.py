"""From the lines of an image list to the files that they stand for."""

import os
import re
from typing import NamedTuple

from darknetpy import progress
from darknetpy.formats.datafile import DataFile
from darknetpy.formats.paths import choose_base, existing, surroundings, tidy
from darknetpy.formats.text import read_list

IMAGE_FOLDERS = ("images", "jpegimages")


class Listed(NamedTuple):
    line: int
    image: str
    label: str  # where it is, or else where it should be


def read_listing(data: DataFile, key: str) -> tuple[str, list[Listed]]:
    """The path of the list that a key names, and its entries."""
    entry = data.require(key, f"{key}.txt")
    lines = [
        (number, path_on(line))
        for number, line in read_list(entry.value, "image list", entry.place)
    ]
    lines = [(number, path) for number, path in lines if path]
    folders = [data.base.folder, "", *surroundings(entry.value), *surroundings(data.path)]
    # The lines of `difficult` stand for label files: Darknet's VOC script makes no images.
    if key == "difficult" or data.base.is_stated:
        base = data.base
    elif (base := choose_base([path for _, path in lines], folders)).is_guessed:
        progress.notice(f"the paths in {entry.value} start from {base}.")
    images = ((number, base.apply(path)) for number, path in lines)
    found = ((number, existing(image) or image) for number, image in images)
    return entry.value, [Listed(number, image, label_of(image)) for number, image in found]


def path_on(line: str) -> str:
    if "#" in line and not os.path.isfile(tidy(line)):
        line = "" if line.startswith("#") else re.sub(r"(\.\w+['\"]?)\s+#.*", r"\1", line)
    return tidy(line)


def _twin(beside: str) -> str | None:
    """The same file under labels/, for the last folder on its path that holds images."""
    parts = beside.replace(os.sep, "/").split("/")
    for position in reversed(range(len(parts) - 1)):
        if parts[position].lower() in IMAGE_FOLDERS:
            start, rest = "/".join([*parts[:position], ""]), "/".join(parts[position + 1 :])
            is_capital = parts[position] == "Images" and os.path.isdir(f"{start}Labels")
            return f"{start}{'Labels' if is_capital else 'labels'}/{rest}"
    return None


def label_places(image: str) -> list[str]:
    beside = os.path.splitext(image)[0] + ".txt"
    twin = _twin(beside) or _twin(os.path.abspath(beside))
    return [beside, twin] if twin else [beside]


def label_of(image: str) -> str:
    places = label_places(image)
    exact = (place for place in places if os.path.isfile(place))
    return next(exact, None) or next(filter(None, map(existing, places)), places[0])
