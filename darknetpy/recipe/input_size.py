"""How the net sees the images: its input's size and shape, and the windows that it trains on."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from darknetpy.dataset.index import Dataset
from darknetpy.graph.graph import Graph
from darknetpy.graph.net import Net
from darknetpy.recipe.choice import Choice, Settings
from darknetpy.recipe.optimiser import is_converted
from darknetpy.recipe.options import ModelOptions

Reals = NDArray[np.float64]

STEP = 32  # every side is a multiple of this, or of a coarser grid's stride
LEAST_SIDE, MOST_SIDE = 320, 1280  # of the input's longer side
LEAST_CONVERTED_SIDE = 416  # such nets were pretrained at this size or more
MOST_ZOOM = 1.5  # more of it adds no detail, and only costs time
SMALL_SHARE = 0.1  # of the boxes, with every class counting the same: these are the small ones
WANTED_SMALL = 24  # pixels across, which is three cells of the finest grid
LEAST_SMALL = 12  # under this, an image that has more pixels to give is tiled
LEAST_FOR_LATENCY = 96
TILE = 416
LARGE_SHARE = 0.95  # of the boxes fit in a window
LEAST_WINDOW = 256
WORTH_A_WINDOW = 0.7  # a window's pixels, over the input's


@dataclass(frozen=True)
class InputSize:
    width: int
    height: int
    tile: bool
    window: int  # or 0 to train on the whole input
    small: float  # pixels across a small box

    def keys(self) -> Settings:
        return {
            "width": self.width,
            "height": self.height,
            "letter_box": int(not self.tile),
            "tile": 1 if self.tile else None,
            "window": self.window or None,
        }


def step_of(graph: Graph) -> int:
    coarsest = max(graph.net.width / graph.shapes[head.index].width for head in graph.heads)
    return max(2 ** round(math.log2(coarsest)), STEP)


def choose_input(dataset: Dataset, options: ModelOptions, graph: Graph) -> InputSize:
    step = step_of(graph)
    least = LEAST_CONVERTED_SIDE if is_converted(graph) else LEAST_SIDE
    images = _image_sizes(dataset)
    given = options.sides
    native = float(np.median(images.max(axis=1)))
    if not options.tile:
        side = WANTED_SMALL / _small(dataset, images / images.max(axis=1, keepdims=True))
        side = max(min(side, MOST_SIDE, MOST_ZOOM * native), least)
        whole = _whole(dataset, side, given, step)
        loses_detail = native > MOST_ZOOM * max(whole.width, whole.height)
        may_tile = options.tile is None and not given and options.recipe == "tuned"
        if not (may_tile and loses_detail and whole.small < LEAST_SMALL):
            return whole
    side = _multiple(min(max(_large(dataset, images) * 2, TILE), MOST_SIDE), step)
    width, height = given.get("width", side), given.get("height", side)
    return InputSize(width, height, True, 0, _small(dataset, images))


def smaller_input(dataset: Dataset, size: InputSize, share: float, step: int) -> InputSize | None:
    """With about this share of the side, for a frame that takes too long. None if there is none."""
    longer = max(size.width, size.height)
    least = _multiple(LEAST_FOR_LATENCY, step)
    if longer <= least:
        return None
    side = MOST_SIDE if size.tile else min(longer * share, longer - step)
    return _whole(dataset, max(side, least), {}, step)


def small_side(dataset: Dataset, net: Net) -> float:
    """Pixels across a small box, as this net sees it."""
    images = _image_sizes(dataset)
    scales = np.divide([net.width, net.height], images)
    if net.letter_box:
        scales = scales.min(axis=1, keepdims=True)
    return _small(dataset, images if net.tile else images * scales)


def describe_input(net: Net, dataset: Dataset, is_given: bool) -> list[Choice]:
    width, height = np.median(_image_sizes(dataset), axis=0)
    why = "as asked; " * is_given + f"the usual image is {width:.0f} x {height:.0f}"
    why += f", and a small box becomes {small_side(dataset, net):.0f} pixels"
    how = "with a letter box" if net.letter_box else "to which each image is stretched"
    how = "tiled over each image" if net.tile else how
    choices = [Choice(f"an input of {net.width} x {net.height}, {how}", why)]
    if net.window:
        why = "one costs a fraction of a whole image"
        choices.append(Choice(f"training on windows of {net.window} pixels", why))
    return choices


def _whole(dataset: Dataset, side: float, given: dict[str, int], step: int) -> InputSize:
    """The input in which nearly every image can have this longer side."""
    images = _image_sizes(dataset)
    shape = np.quantile(images / images.max(axis=1, keepdims=True), 0.85, axis=0)
    if given:
        side = max(given.get("width", 0) / shape[0], given.get("height", 0) / shape[1])
    width, height = (max(round(side * share / step), 1) * step for share in shape)
    width, height = given.get("width", width), given.get("height", height)
    seen = images * ([width, height] / images).min(axis=1, keepdims=True)
    window = _multiple(max(_large(dataset, seen), LEAST_WINDOW), step)
    is_worth_it = min(window, width) * min(window, height) <= WORTH_A_WINDOW * width * height
    return InputSize(width, height, False, window * is_worth_it, _small(dataset, seen))


def _image_sizes(dataset: Dataset) -> Reals:
    assert dataset.sizes is not None
    return dataset.sizes.astype(np.float64)


def _box_sizes(dataset: Dataset, images: Reals) -> Reals:
    return np.asarray(dataset.boxes[:, 3:] * images.repeat(np.diff(dataset.starts), axis=0))


def _small(dataset: Dataset, images: Reals) -> float:
    """Each class counts the same, as it does in mAP."""
    sides = np.sqrt(_box_sizes(dataset, images).prod(axis=1))
    labels = dataset.boxes[:, 0].astype(np.int64)
    order = sides.argsort()
    weights = (1 / np.bincount(labels)[labels[order]]).cumsum()
    return max(float(sides[order[weights.searchsorted(SMALL_SHARE * weights[-1])]]), 1e-6)


def _large(dataset: Dataset, images: Reals) -> float:
    return float(np.quantile(_box_sizes(dataset, images).max(axis=1), LARGE_SHARE))


def _multiple(side: float, step: int) -> int:
    return math.ceil(side / step) * step
