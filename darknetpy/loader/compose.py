"""One batch in the making: its plan, which is made at once, and the jobs that draw it."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from darknetpy.formats.image import Image
from darknetpy.formats.labels import Boxes
from darknetpy.graph.graph import Graph
from darknetpy.loader import effects
from darknetpy.loader.boxes import MovedBoxes
from darknetpy.loader.cache import Decoded
from darknetpy.loader.files import ImageFiles
from darknetpy.loader.layout import lay_out, patches_of
from darknetpy.loader.plan import Draws
from darknetpy.ops.patches import Patches, copies, draw

Allocate = Callable[[tuple[int, ...]], Image]
Finish = Callable[[int, Image, Boxes], Boxes]  # changes a slot's image, and gives its new boxes


class BatchPlan:
    """A batch's patches and boxes, for images of the sizes that `files` expects."""

    def __init__(self, graph: Graph, files: ImageFiles, draws: Draws) -> None:
        width, height = draws.size
        self.files = files
        self.draws = draws
        self.shape = (len(draws.starts) - 1, height, width, graph.net.channels)
        sizes = files.sizes[draws.images]
        layout = lay_out(graph, draws, np.ascontiguousarray(sizes.T, np.float64))
        self.patches = patches_of(layout)
        self.moved = MovedBoxes(files.dataset, layout)
        self.boxes = self.moved.of_slots(graph.net.mosaic and graph.net.mosaic_bound)
        self.images: list[int] = draws.images.tolist()
        self._sizes = sizes.tolist()
        self._surprises: dict[int, int] = {}  # for a draw, the image to plan it again with

    def read(self, number: int) -> Decoded | None:
        """A draw's image, or None if it is not the one that was planned for."""
        image, decoded = self.files.read(self.images[number])
        height, width, _ = decoded.pixels.shape
        if image == self.images[number] and [width, height] == self._sizes[number]:
            return decoded
        self.files.sizes[image] = width, height
        self._surprises[number] = image
        return None

    def corrected(self) -> Draws | None:
        """Once the jobs have ended: the draws to start again with, if any `read` gave None."""
        if not self._surprises:
            return None
        images = self.draws.images.copy()
        images[list(self._surprises)] = list(self._surprises.values())
        return replace(self.draws, images=images)


class Composer:
    """Draws a batch on the host. Its jobs are its slots."""

    def __init__(self, plan: BatchPlan, allocate: Allocate, finish: Finish | None) -> None:
        self.plan = plan
        self.jobs: Sequence[int] = range(plan.shape[0])
        self.images = allocate(plan.shape)
        self._finish = finish
        self._starts = plan.draws.starts.tolist()
        self._has_effects = (plan.draws.blur + plan.draws.noise > 0).tolist()
        plan.patches["pool"] = plan.draws.ranks

    def run(self, slot: int) -> None:
        plan = self.plan
        numbers = range(*self._starts[slot : slot + 2])
        pools = []
        for number in numbers:
            if decoded := plan.read(number):
                plan.patches["fill"][number] = decoded.mean
                pools.append(decoded.pixels)
        if len(pools) < len(numbers):
            return
        for rank, number in enumerate(numbers):
            if self._has_effects[number]:
                pools[rank] = self._with_effects(number, pools[rank])
        draw(pools, plan.patches[numbers.start : numbers.stop], self.images[slot])
        if self._finish:
            plan.boxes[slot] = self._finish(slot, self.images[slot], plan.boxes[slot])

    def _with_effects(self, number: int, image: Image) -> Image:
        """Draws a patch apart, adds blur and noise, and leaves a patch that copies the result."""
        draws = self.plan.draws
        patch = self.plan.patches[number : number + 1]
        alone, copy = drawn_apart(patch)
        width, height = copy["size"][0]
        if width * height == 0:
            return image
        pixels = np.empty((height, width, image.shape[2]), np.uint8)
        draw([image], alone, pixels)
        if blur := int(draws.blur[number]):
            pixels = effects.blur(pixels, self.plan.moved.of_draw(number), blur)
        if noise := int(draws.noise[number]):
            effects.add_noise(pixels, noise, int(draws.seeds[number]))
        copy["pool"] = patch["pool"]
        patch[:] = copy
        return pixels


def drawn_apart(patches: Patches) -> tuple[Patches, Patches]:
    """Splits each patch into one that fills an image of its own, and one that copies that in."""
    alone = patches.copy()
    alone["stop"] -= patches["start"]
    for field in ("start", "blend", "pool", "offset"):
        alone[field] = 0
    copy = copies(patches["start"], patches["stop"])
    copy["blend"] = patches["blend"]
    return alone, copy
