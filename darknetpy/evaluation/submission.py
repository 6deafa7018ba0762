"""The result files of `detector valid`, which the VOC and COCO tools score."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from darknetpy import progress
from darknetpy.formats.atomic import atomic_file
from darknetpy.inference.found import Found, corners

# COCO numbers its 80 classes from 1 to 90.
COCO_IDS = [i for i in range(1, 91) if i not in (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)]

Results = Sequence[tuple[str, Found]]  # each image's path and boxes


def write_voc(results: Results, names: Sequence[str], stem: str) -> list[Path]:
    """A file per class. Its pixels count from 1."""
    paths = [Path(f"{stem}{name.replace('/', '_')}.txt") for name in names]
    if len(set(paths)) < len(paths):
        progress.notice("some classes share a name, so each file's name ends in its class number.")
        paths = [path.with_stem(f"{path.stem}_{label}") for label, path in enumerate(paths)]
    ids = _voc_ids([path for path, _ in results])
    for label, path in enumerate(paths):
        with atomic_file(path) as file:
            for image, (_, found) in zip(ids, results, strict=True):
                for _, score, edges in _rows(found.only(found.classes == label), first_pixel=1):
                    numbers = " ".join(f"{number:f}" for number in (score, *edges))
                    file.write(os.fsencode(f"{image} {numbers}\n"))
    return paths


def write_coco(results: Results, names: Sequence[str], stem: str) -> list[Path]:
    categories = COCO_IDS if len(names) <= len(COCO_IDS) else range(1, len(names) + 1)
    path, separator = Path(f"{stem}.json"), ""
    ids = _coco_ids([path for path, _ in results])
    with atomic_file(path) as file:
        file.write(b"[\n")
        for image, (_, found) in zip(ids, results, strict=True):
            for label, score, (left, top, right, bottom) in _rows(found, first_pixel=0):
                file.write(
                    f'{separator}{{"image_id":{image}, "category_id":{categories[label]}, '
                    f'"bbox":[{left:f}, {top:f}, {right - left:f}, {bottom - top:f}], '
                    f'"score":{score:f}}}'.encode()
                )
                separator = ",\n"
        file.write(b"\n]\n")
    return [path]


def _rows(found: Found, first_pixel: int) -> Iterator[tuple[int, float, list[float]]]:
    edges = corners(found.boxes, found.size) + first_pixel
    edges = np.hstack([edges[:, :2].clip(min=first_pixel), edges[:, 2:].clip(max=found.size)])
    return zip(found.classes.tolist(), found.scores.tolist(), edges.tolist(), strict=True)


def _voc_ids(paths: list[str]) -> list[str]:
    """As in Darknet, the name up to its first dot, unless that would make two images one."""
    ids = [Path(path).name.partition(".")[0] for path in paths]
    if len(set(ids)) == len(set(paths)):
        return ids
    progress.notice("some images share a name, so each is given by its path, less the extension.")
    return [os.path.splitext(path)[0] for path in paths]


def _coco_ids(paths: list[str]) -> list[int]:
    """Darknet takes the number that a name starts with, and gives 0 to every other image."""
    for place, pattern in ("starts", r"^\d+"), ("ends", r"\d+$"):
        numbers = [re.search(pattern, Path(path).name.partition(".")[0]) for path in paths]
        ids = [int(number[0]) for number in numbers if number]
        if len(ids) == len(paths) and len(set(ids)) == len(set(paths)):
            progress.notice(f"an image's image_id is the number that its name {place} with.")
            return ids
    progress.notice("an image's image_id is its place in the list, from 1.")
    return list(range(1, len(paths) + 1))
