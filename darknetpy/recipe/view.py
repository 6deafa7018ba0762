"""How the net sees the images: its input's size and shape, and the windows that it trains on."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from darknetpy.dataset.index import Dataset
from darknetpy.recipe.choices import Choice

Reals = NDArray[np.float64]

STEP = 32  # every side is a multiple of this
LEAST_SIDE, MOST_SIDE = 320, 1280  # of the input's longer side
MOST_ZOOM = 1.5  # more of it adds no detail, and only costs time
SMALL_SHARE = 0.1  # of the boxes, with every class counting the same: these are the small ones
WANTED_SMALL = 24  # pixels across, which is three cells of the finest grid
LEAST_SMALL = 12  # under this, an image that has more pixels to give is tiled
FINE_GRID_UNDER = 32  # small boxes under this get a head at stride 8
LEAST_FOR_LATENCY = 96
TILE = 416
LARGE_SHARE = 0.95  # of the boxes fit in a window
LEAST_WINDOW = 256
WORTH_A_WINDOW = 0.7  # a window's pixels, over the input's


@dataclass(frozen=True)
class View:
    width: int
    height: int
    tile: bool
    window: int  # or 0 to train on the whole input
    small: float  # pixels across a small box
    large: float  # pixels along a large box

    @property
    def needs_fine_grid(self) -> bool:
        return self.small < FINE_GRID_UNDER

    def keys(self) -> dict[str, object]:
        """For [net]."""
        keys: dict[str, object] = {"width": self.width, "height": self.height}
        keys["tile"] = int(self.tile)
        keys["letter_box"] = int(not self.tile)
        if self.window:
            keys["window"] = self.window
        return keys


def choose_view(dataset: Dataset, given: Mapping[str, int], tile: bool) -> View:
    """`given` has the sides that the user asked for, and `tile` says that they asked for that."""
    images = _image_sizes(dataset)
    native = float(np.median(images.max(axis=1)))
    if not tile:
        side = WANTED_SMALL / _small(dataset, images / images.max(axis=1, keepdims=True))
        side = max(min(side, MOST_SIDE, MOST_ZOOM * native), LEAST_SIDE)
        whole = view_at(dataset, *_shaped(images, side, given), tile=False)
        loses_detail = native > MOST_ZOOM * max(whole.width, whole.height)
        if given or whole.small >= LEAST_SMALL or not loses_detail:
            return whole
    side = min(max(_multiple(_large(dataset, images) * 2), TILE), MOST_SIDE)
    return view_at(dataset, given.get("width", side), given.get("height", side), tile=True)


def view_at(dataset: Dataset, width: int, height: int, tile: bool) -> View:
    seen = _image_sizes(dataset)
    if not tile:
        seen = seen * ([width, height] / seen).min(axis=1, keepdims=True)
    view = View(width, height, tile, 0, _small(dataset, seen), _large(dataset, seen))
    window = max(_multiple(view.large), LEAST_WINDOW)
    is_worth_it = min(window, width) * min(window, height) <= WORTH_A_WINDOW * width * height
    return replace(view, window=window) if is_worth_it and not tile else view


def view_choices(
    view: View, dataset: Dataset, is_given: bool, latency_ms: float | None
) -> list[Choice]:
    width, height = np.median(_image_sizes(dataset), axis=0)
    why = f"the usual image is {width:.0f} x {height:.0f}"
    why += f", and a small box becomes {view.small:.0f} pixels"
    if is_given:
        why = f"as asked; {why}"
    if latency_ms is not None:
        why += f". A frame takes {latency_ms:.1f} ms here"
    how = "tiled over each image" if view.tile else "with a letter box"
    choices = [Choice(f"an input of {view.width} x {view.height}, {how}", why)]
    if view.window:
        why = f"{LARGE_SHARE:.0%} of the boxes fit in one, and it costs a fraction of a whole image"
        choices.append(Choice(f"training on windows of {view.window} pixels", why))
    return choices


def smaller_view(dataset: Dataset, view: View, share: float) -> View | None:
    """With about this share of the side, for a frame that takes too long. None if there is none."""
    longer = max(view.width, view.height)
    side = MOST_SIDE if view.tile else min(longer * share, longer - STEP)
    if longer <= LEAST_FOR_LATENCY:
        return None
    side = max(side, LEAST_FOR_LATENCY)
    return view_at(dataset, *_shaped(_image_sizes(dataset), side, {}), tile=False)


def _shaped(images: Reals, side: float, given: Mapping[str, int]) -> tuple[int, int]:
    """The input in which nearly every image can have this longer side."""
    shape = np.quantile(images / images.max(axis=1, keepdims=True), 0.85, axis=0)
    if given:
        side = max(given.get("width", 0) / shape[0], given.get("height", 0) / shape[1])
    width, height = (max(round(side * share / STEP), 1) * STEP for share in shape)
    return given.get("width", width), given.get("height", height)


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


def _multiple(side: float) -> int:
    return math.ceil(side / STEP) * STEP
