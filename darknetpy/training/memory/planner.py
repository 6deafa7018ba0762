"""Fitting the step into memory: the first split of the batch, and each retreat after an OOM."""

import math
from bisect import bisect_left
from collections.abc import Callable, Mapping
from dataclasses import replace

import torch

from darknetpy.errors import TrainingError, UsageError
from darknetpy.graph.graph import Graph
from darknetpy.loader.windows import Size
from darknetpy.ops.backend import Backend
from darknetpy.ops.devices import gpu_room
from darknetpy.system import usage
from darknetpy.training import distributed
from darknetpy.training.memory.estimate import MemoryEstimate, largest_size, smaller_nets
from darknetpy.training.step import all_reduce
from darknetpy.training.step.micro_batches import BatchSplit

GPU_SHARE = 0.9  # of its free memory, for running subdivisions at once
LOWER_BOUND = 0.8  # a run is refused only if even this share of its estimate would not fit
LARGEST_TENSOR = 2**31 - 1  # values; libraries index with 32 bits


def room(device: torch.device) -> int:
    """The bytes that this rank may use, with those that it holds already."""
    if device.type == "cuda":
        return gpu_room(device)
    return usage.memory_within_reach(distributed.local_size())


def _capacity(device: torch.device) -> int:
    if device.type == "cuda":
        return int(torch.cuda.get_device_properties(device).total_memory)
    return usage.total_memory()


def _count(number: int, thing: str) -> str:
    return f"1 {thing}" if number == 1 else f"{number} {thing}s"


def _least_of_ranks(value: int) -> int:
    return -distributed.agree(-value)


def _repeated(iteration: int, size: Size) -> str:
    return f"iteration {iteration} ran out of memory at {size[0]} x {size[1]}, and is repeated"


def _gigabytes(count: int) -> str:
    return f"{count / 1e9:.2f} GB"


class MemoryPlanner:
    """Decides from figures that all ranks share, so that they always hold the same split."""

    def __init__(
        self,
        graph: Graph,
        backend: Backend,
        at_once: int | None = None,
        stored: Mapping[str, float] | None = None,
    ) -> None:
        net = graph.net
        ranks = distributed.size()
        on_gpu = backend.on_gpu
        if ranks > net.batch:
            raise UsageError(
                f"{ranks} ranks cannot share batch={net.batch}. Start fewer, or raise the batch."
            )
        self.graph = graph
        self.size = largest_size(graph)
        self.notices: list[str] = []
        self.estimate = MemoryEstimate(on_gpu, backend.precision, backend.kernels is None, ranks)
        self.need = self.estimate.need(graph)
        self._need_to_keep = replace(self.estimate, keeps_inputs=True).need(graph)
        self._may_keep = on_gpu and backend.kernels is not None
        all_reduce.warm_up(backend.device)  # before the free memory is read
        self.room = _least_of_ranks(room(backend.device))
        self.split = whole = BatchSplit.whole(net, ranks)
        if ranks > net.subdivisions:
            self.notices.append(
                f"subdivisions={net.subdivisions} is too few for {ranks} ranks, so the batch is "
                f"split into {ranks} parts of {_count(whole.images, 'image')} at most. That "
                f"changes batch norm, as -set subdivisions={ranks} would."
            )
        if (at_once or 1) > 1 and not backend.takes_groups:
            self.notices.append("-at_once has no effect: a CPU runs one subdivision at a time.")
        elif on_gpu or at_once:
            self._group(at_once)
        self._made_for = {
            "subdivision": whole.images,
            "at_once": self.split.at_once,
            "gigabytes": _least_of_ranks(round(_capacity(backend.device) / 2**30)),
        }
        self._resume(stored or {})
        if not on_gpu:
            self._fit_beforehand()

    def state(self) -> dict[str, float]:
        return {**self._made_for, "images": self.split.images, "pixels": self.split.pixels}

    def keeps_inputs(self, size: Size) -> bool:
        """Whether there is room at this size for Backend.keeps_inputs, which changes no result."""
        if not self._may_keep:
            return False
        area = math.prod(size)
        images = self.split.largest_launch(area)[1] * area / math.prod(self.size)
        return self._need_to_keep.total(math.ceil(images)) <= GPU_SHARE * self.room

    def cache_limit(self) -> int:
        """A quarter of this rank's share of the free memory, but none that its steps will need."""
        share = usage.free_memory() // 4 // distributed.local_size()
        if self.estimate.on_gpu:
            return share
        return max(min(share, (self.room - self.need.total(self.split.images)) // 2), 0)

    def gpu_cache_limit(self) -> int:
        """For decoded images on the GPU: half of what the steps are estimated to leave."""
        return max(int(GPU_SHARE * self.room - self._step_bytes()) // 2, 0)

    def introduction(self) -> list[str]:
        split = self.split
        width, height = self.size
        parts, images = split.largest_launch(width * height)
        each = " for each rank" if split.ranks > 1 else ""
        largest = ", the largest random= size" if self.graph.last_head.random else ""
        subdivisions = f" in {parts} subdivisions" if parts > 1 else ""
        where = " on the GPU" if self.estimate.on_gpu else ""
        lines = [
            f"memory: about {_gigabytes(self._step_bytes())}{each} at {width} x {height}"
            f"{largest}, with {_count(images, 'image')} at once{subdivisions}. "
            f"{_gigabytes(self.room)} is free{where}."
        ]
        if split.ranks > 1:
            shares = " + ".join(str(len(split.slots(rank))) for rank in range(split.ranks))
            lines.append(f"ranks: {split.ranks}, which train {shares} images of a batch.")
            if split.subdivisions % split.ranks:
                lines[-1] += f" Some wait: make subdivisions a multiple of {split.ranks}."
        return lines

    def can_retreat_harmlessly(self, size: Size) -> bool:
        """Whether the next retreat leaves batch norm as it is."""
        return self.keeps_inputs(size) or self.split.largest_launch(math.prod(size))[0] > 1

    def note_retreat(self, iteration: int, size: Size, how: str) -> None:
        self.notices.append(f"{_repeated(iteration, size)} {how}, which trains the same.")

    def retreat(self, iteration: int, size: Size, fits: Callable[[Size], bool]) -> None:
        """After a rank ran out of memory. `fits` tries one image of a size, on this rank alone."""
        split = self.split
        area = math.prod(size)
        parts, images = split.largest_launch(area)
        was_keeping = self.keeps_inputs(size)
        self._may_keep = False  # since the estimate has proved too low
        if was_keeping:
            self.note_retreat(iteration, size, "with activations made again in backward")
        elif parts > 1:
            self.split = replace(split, pixels=-(-parts // 2) * (images // parts) * area)
            parts = self.split.largest_launch(area)[0]
            self.note_retreat(iteration, size, f"with {_count(parts, 'subdivision')} at once")
        elif images > 1:
            self._split_subdivisions(-(-images // 2), _repeated(iteration, size))
        else:

            def works(net: Graph) -> bool:
                largest = largest_size(net)
                is_safe = self.estimate.on_gpu or self._could_fit(net, LOWER_BOUND)
                is_worth_trying = is_safe and math.prod(largest) < area
                return not distributed.agree(not (is_worth_trying and fits(largest)))

            raise self._too_large(f"one image of {size[0]} x {size[1]} does not fit", works)

    def _step_bytes(self) -> int:
        need = self._need_to_keep if self.keeps_inputs(self.size) else self.need
        return need.total(self.split.largest_launch(math.prod(self.size))[1])

    def _group(self, at_once: int | None) -> None:
        split = self.split
        shapes = self.graph.shapes_at(*self.size)
        images = self.need.images_in(GPU_SHARE * self.room) if at_once is None else split.batch
        images = min(images, LARGEST_TENSOR // max(map(math.prod, shapes.values())))
        at_once = min(at_once or split.batch, max(map(len, split.shares)))
        self.split = replace(split, at_once=at_once, pixels=images * math.prod(self.size))

    def _resume(self, stored: Mapping[str, float]) -> None:
        """A stored split holds while what it was made for is unchanged."""
        holds = self._made_for.items() <= stored.items()
        if holds:
            self.split = replace(self.split, pixels=int(stored["pixels"]))
        if stored.get("images", 0) >= stored.get("subdivision", 0):
            return
        if holds:
            self._split_subdivisions(
                int(stored["images"]), "this run was short of memory before its backup"
            )
        else:
            self.notices.append(
                "this run split its subdivisions before its backup. The memory or the settings "
                "have changed since, so that split is dropped, which changes batch norm."
            )

    def _fit_beforehand(self) -> None:
        """Linux seldom refuses memory. It kills the process that uses too much of it instead."""
        short = f"and {_gigabytes(self.room)} is free"
        if not self._could_fit(self.graph, LOWER_BOUND):
            raise self._too_large(
                f"one image of {self.size[0]} x {self.size[1]} does not fit: it needs about "
                f"{_gigabytes(self.need.total(1))}, {short}",
                self._could_fit,
            )
        images = max(self.need.images_in(self.room), 1)
        if images < self.split.images:
            needed = _gigabytes(self.need.total(self.split.images))
            self._split_subdivisions(
                images, f"a subdivision needs about {needed} of memory, {short}"
            )
        if not self._could_fit(self.graph):
            self.notices.append(
                f"even one image needs about {_gigabytes(self.need.total(1))} of memory, {short}. "
                "If the system kills this run, lower width and height, and add -resume."
            )

    def _could_fit(self, net: Graph, share: float = 1) -> bool:
        return share * self.estimate.need(net).total(1) <= self.room

    def _split_subdivisions(self, images: int, reason: str) -> None:
        self.split = replace(self.split, images=images, pixels=0)
        parts = self.split.micro_batches
        largest = max(part.images for part in parts)
        self.notices.append(
            f"{reason}. Each subdivision is split into parts of {_count(largest, 'image')} at "
            f"most, which changes batch norm, as -set subdivisions={len(parts)} would."
        )

    def _too_large(self, problem: str, works: Callable[[Graph], bool]) -> TrainingError:
        nets = list(smaller_nets(self.graph))
        found = bisect_left(nets, True, key=works)
        if found == len(nets):
            return TrainingError(
                f"out of memory: {problem}. No smaller size would. Free some memory, or use a "
                "smaller net."
            )
        net = nets[found].net
        width, height = largest_size(nets[found])
        grown = ""
        if self.graph.last_head.random:
            grown = f", which random= takes up to {width} x {height}"
        return TrainingError(
            f"out of memory: {problem}. The largest size that would is {net.width} x "
            f"{net.height}{grown}. Add -set width={net.width} -set height={net.height}."
        )
