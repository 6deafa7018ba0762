"""The result files of `detector valid`, which the VOC and COCO tools score."""

import itertools
import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from darknetpy import progress
from darknetpy.formats.atomic import atomic_file
from darknetpy.formats.coco_ids import CocoFile, CocoId, place_of
from darknetpy.formats.paths import as_file_name
from darknetpy.inference.found import Found, corners

# COCO numbers its 80 classes from 1 to 90.
COCO_IDS = [i for i in range(1, 91) if i not in (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)]

Results = Sequence[tuple[str, Found]]  # each image's path and boxes
Ids = tuple[CocoId, Sequence[CocoId]]  # an image's, and each class's in that image


def voc_paths(names: Sequence[str], stem: str) -> list[Path]:
    paths = [Path(f"{stem}{as_file_name(name)}.txt") for name in names]
    if len(set(paths)) == len(paths):
        return paths
    return [path.with_stem(f"{path.stem}_{label}") for label, path in enumerate(paths)]


def write_voc(results: Results, names: Sequence[str], stem: str) -> list[Path]:
    """A file per class. Its pixels count from 1."""
    paths = voc_paths(names, stem)
    if len(set(names)) < len(names):
        progress.notice("some classes share a name, so each file's name ends in its class number.")
    ids = _voc_ids([path for path, _ in results])
    for label, path in enumerate(paths):
        with atomic_file(path) as file:
            for image, (_, found) in zip(ids, results, strict=True):
                for _, score, edges in _rows(found.only(found.classes == label), first_pixel=1):
                    numbers = " ".join(f"{number:f}" for number in (score, *edges))
                    file.write(os.fsencode(f"{image} {numbers}\n"))
    return paths


def write_coco(
    results: Results, names: Sequence[str], stem: str, sources: Sequence[CocoFile] = ()
) -> list[Path]:
    """With `sources`, images and classes keep the ids that they have there."""
    paths = [path for path, _ in results]
    ids = _source_ids(paths, sources) if sources else _darknet_ids(paths, len(names))
    path = Path(f"{stem}.json")
    separator = ""
    with atomic_file(path) as file:
        file.write(b"[\n")
        for (image_id, categories), (_, found) in zip(ids, results, strict=True):
            image = json.dumps(image_id)
            for label, score, (left, top, right, bottom) in _rows(found, first_pixel=0):
                category = json.dumps(categories[label])
                file.write(
                    f'{separator}{{"image_id":{image}, "category_id":{category}, '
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


def _darknet_ids(paths: list[str], classes: int) -> list[Ids]:
    categories = COCO_IDS if classes <= len(COCO_IDS) else range(1, classes + 1)
    return [(image, categories) for image in _coco_ids(paths)]


def _source_ids(paths: list[str], sources: Sequence[CocoFile]) -> list[Ids]:
    categories = [_completed(source.category_ids) for source in sources]
    homes = {image: home for home, source in enumerate(sources) for image in source.image_ids}
    places = list(map(place_of, paths))
    used = list(dict.fromkeys(homes[place] for place in places if place in homes))
    if not used:
        progress.notice(f"these images are not in {sources[0].name}, but category_id is as there.")
        return [(image, categories[0]) for image in _coco_ids(paths)]
    files = " and ".join(sources[home].name for home in used)
    progress.notice(f"image_id and category_id are as in {files}.")
    unused = _unused_ids(i for source in sources for i in source.image_ids.values())
    ids: dict[str, Ids] = {}
    for place in dict.fromkeys(places):
        if (home := homes.get(place)) is None:
            ids[place] = next(unused), categories[used[0]]
        else:
            ids[place] = sources[home].image_ids[place], categories[home]
    if new := [path for path, place in zip(paths, places, strict=True) if place not in homes]:
        progress.warn(f"{len(new)} images, such as {new[0]}, are not there, and get unused ids.")
    if len({image for image, _ in ids.values()}) < len(ids):
        progress.warn("those files give some images the same id. List one file's images at a time.")
    return [ids[place] for place in places]


def _completed(category_ids: Sequence[CocoId | None]) -> list[CocoId]:
    """A class that a file lacks gets an id that COCO's tools pass over."""
    unused = _unused_ids(category_ids)
    return [next(unused) if category is None else category for category in category_ids]


def _unused_ids(ids: Iterable[CocoId | None]) -> Iterator[int]:
    return itertools.count(max((i for i in ids if isinstance(i, int)), default=0) + 1)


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
