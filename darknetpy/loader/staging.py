"""The host's share of a batch that a GPU draws: its plan, and the bytes that the GPU lacks.

An image that the GPU has room for travels once, whole, and stays there. Any other travels with each
batch, cropped and scaled to its patch, so that a batch moves no more bytes than it holds. Scaling
gives the same bytes on the host as on a GPU, so a batch does not depend on which images stay.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from darknetpy.formats.image import Image
from darknetpy.loader.compose import Allocate, BatchPlan, drawn_apart
from darknetpy.ops.patches import Patches, draw

RESIDENT_POOL, STAGED_POOL = range(2)
ARRIVING_BYTES = 128 << 20  # of whole images in one batch, since torch never frees pinned memory


class Arrival(NamedTuple):
    """A whole image in a batch's bytes, which may stay on the GPU."""

    path: str
    offset: int
    size: int  # in bytes
    mean: tuple[int, ...]


@dataclass(frozen=True)
class StagedImages:
    """Stands for a batch's images until the GPU has drawn them."""

    shape: tuple[int, ...]
    patches: Patches
    starts: NDArray[np.int32]
    pixels: Image | None  # the bytes of STAGED_POOL
    arrivals: list[Arrival]
    reads_residents: bool
    restage: Callable[[], "StagedImages"]  # for when the GPU has since dropped its images


class ResidentImages:
    """Which images lie where in a block of the GPU's memory. It keeps the first that fit."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.used = 0
        self.places: dict[str, tuple[int, ...]] = {}  # the offset, and then the mean colour
        self.newcomers: list[str] = []  # which the host's cache has yet to let go

    def admit(self, arrival: Arrival) -> int | None:
        """The offset to copy it to, or None if it is there already or does not fit."""
        if arrival.path in self.places or self.used + arrival.size > self.capacity:
            return None
        offset = self.used
        self.used += arrival.size
        self.places[arrival.path] = (offset, *arrival.mean)
        self.newcomers.append(arrival.path)
        return offset

    def close(self) -> None:
        """Drops every image, and takes no more."""
        self.capacity = self.used = 0
        self.places.clear()
        self.newcomers.clear()


class Stager:
    """Gathers what the GPU lacks for a batch. Its jobs are the draws whose bytes must travel."""

    def __init__(self, plan: BatchPlan, allocate: Allocate, residents: ResidentImages) -> None:
        self.plan = plan
        while residents.newcomers:
            plan.files.cache.forget(residents.newcomers.pop())
        self._paths = [plan.files.dataset.images[image] for image in plan.images]
        absent = (-1, 0, 0, 0)
        places = np.array([residents.places.get(path, absent) for path in self._paths])
        plan.patches["pool"] = np.where(places[:, 0] < 0, STAGED_POOL, RESIDENT_POOL)
        plan.patches["offset"] = places[:, 0]
        plan.patches["fill"] = places[:, 1:]
        self._lacking: list[int] = np.flatnonzero(places[:, 0] < 0).tolist()
        self.jobs: Sequence[int] = []
        self._pixels: Image | None = None
        self._arrivals: dict[str, Arrival] = {}
        self._whole: dict[str, list[int]] = {}  # the draws of each image that travels whole
        if self._lacking:
            self._make_room(allocate, residents.capacity - residents.used)

    def run(self, number: int) -> None:
        decoded = self.plan.read(number)
        if decoded is None:
            return
        assert self._pixels is not None
        path = self._paths[number]
        patch = self.plan.patches[number]
        width, height = patch["size"].tolist()
        offset = int(patch["offset"])
        shape = (height, width, self.plan.shape[3])
        out = self._pixels[offset : offset + height * width * shape[2]].reshape(shape)
        if path in self._whole:
            out[:] = decoded.pixels
            self.plan.patches["fill"][self._whole[path]] = decoded.mean
            self._arrivals[path] = Arrival(path, offset, out.size, decoded.mean)
        elif out.size:
            self._scalings["fill"][number] = decoded.mean
            draw([decoded.pixels], self._scalings[number : number + 1], out)

    def staged(self, restage: Callable[[], StagedImages]) -> StagedImages:
        plan = self.plan
        return StagedImages(
            shape=plan.shape,
            patches=plan.patches,
            starts=plan.draws.starts.astype(np.int32),
            pixels=self._pixels,
            arrivals=[self._arrivals[path] for path in self._whole],
            reads_residents=len(self._lacking) < len(plan.patches),
            restage=restage,
        )

    def _make_room(self, allocate: Allocate, room: int) -> None:
        """Chooses how each lacking image travels, and gives it a place among the batch's bytes."""
        patches = self.plan.patches
        channels = self.plan.shape[3]
        sizes = (patches["size"].prod(axis=1) * channels).tolist()
        scaled: list[int] = []
        arriving = 0
        for number in self._lacking:
            path = self._paths[number]
            if path in self._whole:
                self._whole[path].append(number)
            elif arriving + sizes[number] <= room and arriving < ARRIVING_BYTES:
                self._whole[path] = [number]
                arriving += sizes[number]
            else:
                scaled.append(number)

        # The host only scales. Colours are left to the GPU, which may round them differently.
        self._scalings, copies = drawn_apart(patches)
        copies["pool"] = STAGED_POOL
        for field, neutral in (("hue", 0), ("saturation", 1), ("exposure", 1)):
            copies[field] = patches[field]
            self._scalings[field] = neutral
        patches[scaled] = copies[scaled]

        self.jobs = [*(numbers[0] for numbers in self._whole.values()), *scaled]
        lengths = patches["size"][self.jobs].prod(axis=1) * channels
        patches["offset"][self.jobs] = lengths.cumsum() - lengths
        for first, *others in self._whole.values():
            patches["offset"][others] = patches["offset"][first]
        self._pixels = allocate((int(lengths.sum()),))
