"""Whether flips, turns and shifts of hue leave a dataset's objects as they are.

Each object is matched with the most similar one in another image, by its edges and its colours.
Where objects have a right way up, turned ones find poorer matches. Where a change makes one class
look like another, as a mirror does to left and right arrows, their matches move to that class.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import islice

import cv2
import numpy as np
from numpy.typing import NDArray

from darknetpy.dataset.index import Dataset
from darknetpy.formats.depth import PixelRange
from darknetpy.formats.image import Image, decode_image, read_bytes

SIDE = 32  # of a crop
CELLS, DIRECTIONS, HUES = 4, 8, 24  # of its histograms
MARGIN = 1.2  # a crop's side, over its box's longer one
MOST_CROPS, MOST_IMAGES = 1500, 200
ENOUGH_PIXELS = 512  # a larger JPEG is decoded smaller
LEAST_OF_A_CLASS = 4  # crops, to say anything of it
CONFUSED = 0.3  # the share of a class that moves to another, beyond what chance explains

Features = NDArray[np.float32]
Indices = NDArray[np.intp]


@dataclass(frozen=True)
class Symmetry:
    familiarity: float  # how well the changed objects match, where the plain ones are at 1
    confused: tuple[int, int] | None  # a class, and the one that the change makes it look like
    untested: tuple[int, ...]  # classes that have boxes, but too few in the sample


def measure_symmetries(
    dataset: Dataset, hue: float, pixel_range: PixelRange | None
) -> dict[str, Symmetry]:
    """By the key of [net] that makes each change. `hue` is that key's value."""
    rows, images = _sample(dataset)
    all_labels = dataset.boxes[:, 0].astype(np.intp)
    labels = all_labels[rows]
    present, labels = np.unique(labels, return_inverse=True)
    crops = _crops(dataset, rows, images, pixel_range)
    plain = _features(crops)
    centre = plain.mean(axis=0)
    gallery = _unit(plain - centre)
    is_of_other_image = images[:, None] != images
    counts = np.bincount(labels)
    is_tested = (counts >= LEAST_OF_A_CLASS) & (len(np.unique(images)) > 1)
    untested = tuple(np.setdiff1d(all_labels, present[is_tested]).tolist())

    def matches(crops: Image) -> tuple[float, NDArray[np.float64]]:
        """The mean similarity, and the share of each class that matches each other class."""
        table = np.where(is_of_other_image, _unit(_features(crops) - centre) @ gallery.T, -1)
        shares = np.zeros((len(present), len(present)))
        np.add.at(shares, (labels, labels[table.argmax(axis=1)]), 1 / counts[labels])
        np.fill_diagonal(shares, 0)
        return max(float(table.max(axis=1).mean()), 1e-6), shares

    similarity, shares = matches(crops)

    def symmetry(*changes: Callable[[Image], Image]) -> Symmetry:
        similarities, tables = zip(*(matches(change(crops)) for change in changes), strict=True)
        excess = np.max(tables, axis=0) - shares - CONFUSED - counts[:, None] ** -0.5 / 2
        # A new look finds its match by chance. Only a true resemblance holds both ways.
        excess = np.minimum(excess, excess.T)
        excess[~is_tested] = -1
        source, target = present[list(np.unravel_index(excess.argmax(), excess.shape))].tolist()
        confused = (source, target) if excess.max() > 0 else None
        return Symmetry(min(similarities) / similarity, confused, untested)

    return {
        "flip": symmetry(partial(np.flip, axis=2)),
        "flip_vertical": symmetry(partial(np.flip, axis=1)),
        "rotate90": symmetry(*(partial(np.rot90, k=k, axes=(1, 2)) for k in (1, 2, 3))),
        "hue": symmetry(partial(_shift_hue, hue), partial(_shift_hue, -hue)),
    }


def _sample(dataset: Dataset) -> tuple[Indices, Indices]:
    """Boxes from few images, as evenly spread over the classes as can be, and their images."""
    owners = np.arange(len(dataset)).repeat(np.diff(dataset.starts))
    labels = dataset.boxes[:, 0].astype(np.intp)
    random = np.random.default_rng(0)
    rarest_first = np.argsort(random.random(len(labels)) * np.bincount(labels)[labels])
    images = list(islice(dict.fromkeys(owners[rarest_first].tolist()), MOST_IMAGES))
    rows = np.sort(rarest_first[np.isin(owners[rarest_first], images)][:MOST_CROPS])
    return rows, owners[rows]


def _crops(
    dataset: Dataset, rows: Indices, images: Indices, pixel_range: PixelRange | None
) -> Image:
    crops = []
    for image in np.unique(images):
        path = dataset.images[image]
        boxes = dataset.boxes[rows[images == image]]
        enough = max(ENOUGH_PIXELS, int(SIDE / max(np.median(boxes[:, 3:].max(axis=1)), 1e-4)))
        pixels = decode_image(read_bytes(path), path, 3, enough, pixel_range)
        size = np.array(pixels.shape[1::-1])
        for box in boxes:
            side = max(round(MARGIN * (box[3:] * size).max()), 1)
            crop = cv2.getRectSubPix(pixels, (side, side), (box[1:3] * size - 0.5).tolist())
            method = cv2.INTER_AREA if side > SIDE else cv2.INTER_LINEAR
            crops.append(cv2.resize(crop, (SIDE, SIDE), interpolation=method))
    return np.stack(crops)


def _hsv(crops: Image) -> Features:
    """Hue in degrees, and the others from 0 to 1."""
    hsv = cv2.cvtColor(crops.reshape(-1, SIDE, 3).astype(np.float32) / 255, cv2.COLOR_RGB2HSV)
    return np.asarray(hsv, np.float32).reshape(crops.shape)


def _shift_hue(turn: float, crops: Image) -> Image:
    hsv = _hsv(crops)
    hsv[..., 0] = (hsv[..., 0] + 360 * turn) % 360
    shifted = cv2.cvtColor(hsv.reshape(-1, SIDE, 3), cv2.COLOR_HSV2RGB)
    return np.asarray(255 * shifted + 0.5, np.uint8).reshape(crops.shape)


def _features(crops: Image) -> Features:
    """A histogram of the edges' directions in each cell, and one of the hues in the middle."""
    down, across = np.gradient(crops.mean(axis=3, dtype=np.float32), axis=(1, 2))
    line = np.arange(SIDE) * CELLS // SIDE
    cells = line[:, None] * CELLS + line
    edges = _histograms(np.arctan2(down, across) / np.pi, np.hypot(down, across), cells, DIRECTIONS)
    middle = slice(SIDE // 4, -SIDE // 4)
    hue, saturation, value = np.moveaxis(_hsv(crops)[:, middle, middle], 3, 0)
    hues = _histograms(hue / 360, saturation * value, cells[:1, :1], HUES) / hue[0].size
    return np.hstack([_unit(np.sqrt(edges)), np.sqrt(hues)], dtype=np.float32)


def _histograms(turns: Features, weights: Features, cells: Indices, bins: int) -> Features:
    """For each crop and cell. An angle is shared between its two nearest bins."""
    size = (cells.max() + 1) * bins
    below, share = np.divmod(turns * bins, 1)
    starts = np.arange(len(turns))[:, None, None] * size + cells * bins
    sums = np.zeros(len(turns) * size)
    for step, part in enumerate((1 - share, share)):
        places = starts + (below.astype(np.intp) + step) % bins
        sums += np.bincount(places.ravel(), (weights * part).ravel(), len(sums))
    return sums.reshape(len(turns), size).astype(np.float32)


def _unit(rows: Features) -> Features:
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-12))
