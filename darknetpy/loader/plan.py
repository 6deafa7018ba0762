"""The random choices behind a batch, apart from the transforms that apply them."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from darknetpy.graph.graph import Graph
from darknetpy.loader.windows import Size, Windows

# Each kind of choice has its own stream of random numbers.
_ORDER, _SIZE, _SAMPLE, _POSE, _CUSTOM = range(5)
NEIGHBOURS = 64  # a window is mixed with one of those just before it, whose images are at hand


@dataclass(frozen=True)
class Draw:
    """One augmented image. The crop's choices run from 0 to 1, since the image is not yet read."""

    image: int
    sides: tuple[float, ...]  # left, right, top, bottom
    zooms: tuple[float, ...]  # left and top, right and bottom
    to_corner: bool
    flip: bool
    hue: float
    saturation: float
    exposure: float
    blur: int  # 1 spares the boxes; above that, the kernel's size
    noise: int
    seed: int  # for the noise and the boxes' order
    flip_vertical: bool = False
    transpose: bool = False  # after the flips; with one of them it makes a quarter turn
    window: tuple[int, int] | None = None  # its left and top, with tiling
    shift: tuple[float, ...] = (0.5, 0.5)  # across and down: of a window, or of a turned crop


@dataclass(frozen=True)
class Sample:
    """One image of a batch: one draw, two for mixup, or four for a mosaic cut at `cut`."""

    size: Size
    draws: tuple[Draw, ...]
    cut: tuple[int, int] | None = None


class Planner:
    def __init__(self, graph: Graph, items: int | Windows, seed: int) -> None:
        """An epoch is made of `items`: a number of images, or their windows."""
        self.net, self.head = graph.net, graph.last_head
        self.items, self.seed = items, seed
        self.epoch = items if isinstance(items, int) else len(items)
        self.range = 1.4 if self.head.random == 1 else self.head.random

    def size(self, iteration: int) -> Size:
        """The network's size at an iteration, counted from 1."""
        if not self.range:
            return self.net.width, self.net.height
        done = (iteration - 1) // 10 * 10
        # The first 10 and the last 100 iterations use the largest size.
        if done == 0 or done > self.net.schedule.max_batches - 100:
            return self._scaled(self.range)
        first, second = np.random.default_rng([self.seed, _SIZE, done]).random(2)
        return self._scaled(_scale(self.range, first, second))

    def sizes(self) -> list[Size]:
        """The sizes that can occur, smallest first."""
        if not self.range:
            return [self.size(1)]
        return sorted(set(map(self._scaled, np.geomspace(1 / self.range, self.range, 500))))

    def sample(self, iteration: int, slot: int) -> Sample:
        random = np.random.default_rng([self.seed, _SAMPLE, iteration, slot])
        epoch, position = divmod((iteration - 1) * self.net.batch + slot, self.epoch)
        order = _epoch_order(self.seed, epoch, self.items)
        items = [int(order[position])]
        size, cut = self.size(iteration), None
        # Mosaic and mixup apply to half of the images, and mosaic wins.
        if (self.net.mosaic or self.net.mixup) and random.random() < 0.5:
            count = 3 if self.net.mosaic else 1
            if isinstance(self.items, Windows):
                back = random.integers(1, NEIGHBOURS, size=count)
                items += order.take(position - back, mode="wrap").tolist()
            else:
                items += random.integers(self.items, size=count).tolist()
            if self.net.mosaic:
                x, y = (int(random.integers(int(0.2 * side), int(0.8 * side) + 1)) for side in size)
                cut = x, y
        draws = [self._draw(item, random) for item in items]
        if self.net.flip_vertical or self.net.rotate90 or self.net.tile:
            random = np.random.default_rng([self.seed, _POSE, iteration, slot])
            draws = [self._pose(draw, random) for draw in draws]
        return Sample(size, tuple(draws), cut)

    def custom_random(self, iteration: int, slot: int) -> np.random.Generator:
        """The generator that a user's own augmentation is given."""
        return np.random.default_rng([self.seed, _CUSTOM, iteration, slot])

    def _scaled(self, scale: float) -> Size:
        net, step = self.net, self.net.resize_step
        width, height = (
            math.floor(scale * side / step + 1.5) * step for side in (net.width, net.height)
        )
        if scale < 1 and (width > net.width or height > net.height):
            return net.width, net.height
        return width, height

    def _pose(self, draw: Draw, random: np.random.Generator) -> Draw:
        upturn, turn, *shift = random.random(4).tolist()
        quarters = int(4 * turn) if self.net.rotate90 else 0
        return replace(
            draw,
            flip=draw.flip != (quarters in (1, 2)),
            flip_vertical=(self.net.flip_vertical and upturn < 0.5) != (quarters in (2, 3)),
            transpose=quarters in (1, 3),
            shift=tuple(shift),
        )

    def _draw(self, item: int, random: np.random.Generator) -> Draw:
        image, window = item, None
        if isinstance(self.items, Windows):
            image, window = int(self.items.images[item]), tuple(self.items.corners[item].tolist())
        net, numbers = self.net, random.random(16).tolist()
        corner, flip, hue, blur, noise, seed = numbers[10:]
        return Draw(
            image=image,
            sides=tuple(numbers[:4]),
            zooms=tuple(numbers[4:6]),
            to_corner=corner < 0.5,
            flip=net.flip and flip < 0.5,
            hue=net.hue * (2 * hue - 1),
            saturation=_scale(net.saturation, *numbers[6:8]),
            exposure=_scale(net.exposure, *numbers[8:10]),
            blur=(0, 1, net.blur)[int(3 * blur)] if net.blur else 0,
            noise=net.gaussian_noise if noise < 0.5 else 0,
            seed=int(seed * 2**31),
            window=window,
        )


def _scale(limit: float, amount: float, direction: float) -> float:
    """Uniform between 1 and the limit, or the inverse of that."""
    scale = 1 + (limit - 1) * amount
    return scale if direction < 0.5 else 1 / scale


@lru_cache(maxsize=4)
def _epoch_order(seed: int, epoch: int, items: int | Windows) -> NDArray[np.int64]:
    random = np.random.default_rng([seed, _ORDER, epoch])
    return random.permutation(items) if isinstance(items, int) else items.order(random)
