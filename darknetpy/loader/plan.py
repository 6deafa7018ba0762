"""The random choices behind a batch, apart from the transforms that apply them."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from darknetpy.graph.graph import Graph

Size = tuple[int, int]  # width, height

# Each kind of choice has its own stream of random numbers.
_ORDER, _SIZE, _SAMPLE = range(3)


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


@dataclass(frozen=True)
class Sample:
    """One image of a batch: one draw, two for mixup, or four for a mosaic cut at `cut`."""

    size: Size
    draws: tuple[Draw, ...]
    cut: tuple[int, int] | None = None


class Planner:
    def __init__(self, graph: Graph, images: int, seed: int) -> None:
        self.net, self.head = graph.net, graph.last_head
        self.images, self.seed = images, seed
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
        epoch, position = divmod((iteration - 1) * self.net.batch + slot, self.images)
        images = [int(_epoch_order(self.seed, epoch, self.images)[position])]
        size, cut = self.size(iteration), None
        # Mosaic and mixup apply to half of the images, and mosaic wins.
        if (self.net.mosaic or self.net.mixup) and random.random() < 0.5:
            images += random.integers(self.images, size=3 if self.net.mosaic else 1).tolist()
            if self.net.mosaic:
                x, y = (int(random.integers(int(0.2 * side), int(0.8 * side) + 1)) for side in size)
                cut = x, y
        return Sample(size, tuple(self._draw(image, random) for image in images), cut)

    def _scaled(self, scale: float) -> Size:
        net, step = self.net, self.net.resize_step
        width, height = (
            math.floor(scale * side / step + 1.5) * step for side in (net.width, net.height)
        )
        if scale < 1 and (width > net.width or height > net.height):
            return net.width, net.height
        return width, height

    def _draw(self, image: int, random: np.random.Generator) -> Draw:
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
        )


def _scale(limit: float, amount: float, direction: float) -> float:
    """Uniform between 1 and the limit, or the inverse of that."""
    scale = 1 + (limit - 1) * amount
    return scale if direction < 0.5 else 1 / scale


@lru_cache(maxsize=4)
def _epoch_order(seed: int, epoch: int, images: int) -> NDArray[np.int64]:
    return np.random.default_rng([seed, _ORDER, epoch]).permutation(images)
