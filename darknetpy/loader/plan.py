"""The random choices behind a batch, apart from the geometry and the pixels that follow."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from darknetpy.graph.graph import Graph
from darknetpy.loader.focus import BoxFocus
from darknetpy.loader.windows import Integers, Size, Windows

Reals = NDArray[np.float64]
Flags = NDArray[np.bool_]

# Each kind of choice has its own stream of random numbers.
_ORDER, _SIZE, _BATCH, _CUSTOM = 0, 1, 2, 4
NEIGHBOURS = 64  # a window is mixed with one of those just before it, whose images are at hand
NUMBERS_PER_DRAW = 20


@dataclass(frozen=True)
class Draws:
    """A batch's augmented images. A slot has one draw, two for mixup, or four for a mosaic.

    The last axis of an array runs over the draws, and a first axis of two is x, then y. A crop's
    choices run from 0 to 1, so that they suit an image of any size.
    """

    size: Size  # the network's
    starts: Integers  # slot i has the draws from starts[i] up to starts[i + 1]
    ranks: Integers  # among its slot's draws, which in a mosaic is its quarter, row by row
    images: Integers
    windows: Integers | None  # left and top, with tiling
    targets: Reals | None  # x, y, w, h in the image, of what must be shown, with window=
    cuts: Integers  # where a mosaic's quarters meet
    in_mosaic: Flags
    sides: Reals  # axis x (before, after): the jitter of each side
    zooms: Reals  # before, after
    shifts: Reals  # of a window, or of a turned crop
    to_corner: Flags
    flips: Flags
    transpose: Flags  # after the flips; with one of them it makes a quarter turn
    hue: Reals
    saturation: Reals
    exposure: Reals
    blur: Integers  # 1 spares the boxes; above that, the kernel's size
    noise: Integers
    seeds: Integers  # for the noise and the boxes' order


class Planner:
    def __init__(
        self, graph: Graph, items: int | Windows, seed: int, focus: BoxFocus | None = None
    ) -> None:
        """An epoch is made of `items`: a number of images, or their windows."""
        self.net = graph.net
        self.items = items
        self.seed = seed
        self.focus = focus
        self.epoch = items if isinstance(items, int) else len(items)
        self.range = 1.4 if graph.last_head.random == 1 else graph.last_head.random

    def size(self, iteration: int) -> Size:
        """The network's size at an iteration, counted from 1."""
        if self.net.window:
            return self.net.window_size
        if not self.range:
            return self.net.width, self.net.height
        done = (iteration - 1) // 10 * 10
        # The first 10 and the last 100 iterations use the largest size.
        if done == 0 or done > self.net.schedule.max_batches - 100:
            return self._scaled(self.range)
        first, second = np.random.default_rng([self.seed, _SIZE, done]).random(2)
        return self._scaled(float(_scale(self.range, first, second)))

    def sizes(self) -> list[Size]:
        """The sizes that can occur, smallest first."""
        if not self.range:
            return [self.size(1)]
        return sorted(set(map(self._scaled, np.geomspace(1 / self.range, self.range, 500))))

    def draws(self, iteration: int, slots: Sequence[int]) -> Draws:
        """The numbers are drawn for the whole batch, so that a slot does not depend on `slots`."""
        net = self.net
        most = 4 if net.mosaic else 2 if net.mixup else 1
        if net.close_mosaic and iteration > (1 - net.close_mosaic) * net.schedule.max_batches:
            most = 1
        random = np.random.default_rng([self.seed, _BATCH, iteration])
        of_slots = random.random((3, net.batch)).take(slots, axis=1)
        of_draws = random.random((NUMBERS_PER_DRAW + 1, net.batch * most))

        # Mosaic and mixup apply to half of the images, and mosaic wins.
        counts = np.where(of_slots[0] < 0.5, most, 1)
        starts = np.concatenate([[0], counts.cumsum()])
        ranks = np.arange(starts[-1]) - starts[:-1].repeat(counts)
        owners = np.repeat(slots, counts)
        numbers = of_draws.take(owners * most + ranks, axis=1)
        items = self._items((iteration - 1) * net.batch + owners, ranks, numbers[-1])
        targets = None
        if self.focus:
            choices = random.random((3, net.batch * most)).take(owners * most + ranks, axis=1)
            items, targets = self.focus.choose(items, choices)

        size = self.size(iteration)
        least, largest = (np.outer((0.2, 0.8), size).astype(np.int64))[:, :, None]
        cuts = least + (of_slots[1:] * (largest + 1 - least)).astype(np.int64)
        corner, flip, upturn, turn, hue, blur, noise, seed = numbers[12:NUMBERS_PER_DRAW]
        quarters = (4 * turn).astype(np.int64) if net.rotate90 else np.zeros_like(ranks)
        mirrored = (net.flip & (flip < 0.5)) ^ ((quarters == 1) | (quarters == 2))
        upturned = (net.flip_vertical & (upturn < 0.5)) ^ (quarters >= 2)
        blurs = np.array([0, min(net.blur, 1), net.blur])
        return Draws(
            size=size,
            starts=starts,
            ranks=ranks,
            images=items if isinstance(self.items, int) else self.items.images[items],
            windows=None if isinstance(self.items, int) else self.items.corners[items].T,
            targets=targets,
            cuts=cuts.repeat(counts, axis=1),
            in_mosaic=(counts == 4).repeat(counts),
            sides=numbers[:4].reshape(2, 2, -1),
            zooms=numbers[4:6],
            shifts=numbers[6:8],
            to_corner=corner < 0.5,
            flips=np.array([mirrored, upturned]),
            transpose=quarters % 2 == 1,
            hue=net.hue * (2 * hue - 1),
            saturation=_scale(net.saturation, numbers[8], numbers[9]),
            exposure=_scale(net.exposure, numbers[10], numbers[11]),
            blur=blurs[(3 * blur).astype(np.int64)],
            noise=np.where(noise < 0.5, net.gaussian_noise, 0),
            seeds=(seed * 2**31).astype(np.int64),
        )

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

    def _items(self, samples: Integers, ranks: Integers, choices: Reals) -> Integers:
        """A slot's first draw follows the epoch's order, and its others are chosen at random."""
        epochs, positions = np.divmod(samples, self.epoch)
        if isinstance(self.items, Windows):
            back = 1 + (choices * (NEIGHBOURS - 1)).astype(np.int64)
            positions -= np.where(ranks > 0, back, 0)
        items = np.empty_like(samples)
        for epoch in range(epochs.min(), epochs.max() + 1):
            order = _epoch_order(self.seed, epoch, self.items)
            np.copyto(items, order.take(positions, mode="wrap"), where=epochs == epoch)
        if isinstance(self.items, Windows):
            return items
        return np.where(ranks > 0, (choices * self.items).astype(np.int64), items)


def _scale(limit: float, amount: Reals, direction: Reals) -> Reals:
    """Uniform between 1 and the limit, or the inverse of that."""
    scale = 1 + (limit - 1) * amount
    return np.where(direction < 0.5, scale, 1 / scale)


@lru_cache(maxsize=4)
def _epoch_order(seed: int, epoch: int, items: int | Windows) -> NDArray[np.int64]:
    random = np.random.default_rng([seed, _ORDER, epoch])
    return random.permutation(items) if isinstance(items, int) else items.order(random)
