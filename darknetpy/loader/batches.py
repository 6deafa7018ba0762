"""Plans each batch, and has threads draw it, or stage it for a GPU, ahead of the training step."""

import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from darknetpy.dataset.index import Dataset
from darknetpy.formats.image import Image
from darknetpy.formats.labels import Boxes
from darknetpy.graph.graph import Graph
from darknetpy.graph.net import Net
from darknetpy.loader import custom
from darknetpy.loader.cache import ImageCache
from darknetpy.loader.compose import Allocate, BatchPlan, Composer
from darknetpy.loader.files import ImageFiles
from darknetpy.loader.focus import BoxFocus
from darknetpy.loader.plan import Draws, Planner
from darknetpy.loader.staging import ResidentImages, StagedImages, Stager
from darknetpy.loader.windows import MIXED_PIXELS, Windows
from darknetpy.system import usage

PREFETCH = 2  # batches
MOST_JOBS_IN_A_TASK = 8  # handing a task to a thread costs a tenth as much as drawing an image

Start = Callable[[Draws], Composer | Stager]


@dataclass(frozen=True)
class Batch:
    images: Image | StagedImages  # NHWC
    boxes: list[Boxes]


class _UnderWay(NamedTuple):
    start: Start
    maker: Composer | Stager
    tasks: list[Future[None]]


def _unset_bytes(shape: tuple[int, ...]) -> Image:
    return np.empty(shape, np.uint8)


def _side_for_windows(net: Net) -> int:
    """Of an image's shorter side. A letter box never shows that longer than its own."""
    shorter, longer = sorted([net.width, net.height])
    return min(longer, shorter * 3 // 2) if net.letter_box else longer


class Loader:
    def __init__(
        self,
        graph: Graph,
        dataset: Dataset,
        seed: int,
        threads: int,
        cache_bytes: int | None = None,
        augment: custom.Augment | None = None,
    ) -> None:
        """Without `cache_bytes` the cache may take a quarter of the free memory."""
        net = graph.net
        self.graph = graph
        self.threads = threads
        self.augment = augment
        self.windows = (
            Windows(dataset, (net.width, net.height), net.tile_overlap) if net.tile else None
        )
        focus = BoxFocus(dataset, net.window_focus) if net.window else None
        self.planner = Planner(graph, self.windows or len(dataset), seed, focus)
        self.epoch = self.planner.epoch  # in images or windows
        limit = usage.free_memory() // 4 if cache_bytes is None else cache_bytes
        if self.windows:
            in_use = 2 * (MIXED_PIXELS + int(self.windows.image_sizes.prod(axis=1).max()))
            self.cache = ImageCache(
                net.channels, None, limit, in_use * net.channels, net.pixel_range
            )
        else:
            # At twice the network's size, a crop of half the image has all the detail it can use.
            enough = max(2 * max(self.planner.sizes()[-1]), _side_for_windows(net))
            self.cache = ImageCache(net.channels, enough, limit, pixel_range=net.pixel_range)
        self.files = ImageFiles(dataset, self.cache)
        # Once this is set, a GPU draws the images, and batches hold StagedImages.
        self.residents: ResidentImages | None = None
        self._reported = 0
        self._newest: list[Future[None]] = []

    def needs_host(self) -> str | None:
        """What keeps a GPU from drawing these batches, if anything does."""
        if self.augment:
            return "the augment function"
        if self.graph.net.blur:
            return "blur="
        return "gaussian_noise=" if self.graph.net.gaussian_noise else None

    def batches(
        self,
        iterations: Iterable[int],
        slots: Sequence[int] | None = None,
        allocate: Allocate = _unset_bytes,
    ) -> Generator[Batch, None, None]:
        """Whole batches, or some `slots` of each, in memory that `allocate` gives for a shape.

        An error in a thread is raised here, when its batch is due.
        """
        slots = range(self.graph.net.batch) if slots is None else slots
        opencv_threads = cv2.getNumThreads()
        cv2.setNumThreads(1)  # each of our threads has its own image
        pool = ThreadPoolExecutor(self.threads, "loader")
        queue: deque[_UnderWay] = deque()
        try:
            for iteration in iterations:
                start = partial(self._start, iteration, slots, allocate)
                queue.append(self._submit(pool, start, self.planner.draws(iteration, slots)))
                self._newest = queue[-1].tasks
                if len(queue) > PREFETCH:
                    yield self._collect(pool, queue.popleft())
            while queue:
                yield self._collect(pool, queue.popleft())
        finally:
            pool.shutdown(cancel_futures=True)
            cv2.setNumThreads(opencv_threads)

    def new_problems(self) -> list[str]:
        """A line for each image that has gone bad since the last call."""
        problems = list(self.files.problems.values())[self._reported :]
        self._reported += len(problems)
        return problems

    def wait(self) -> None:
        """Returns when the threads have made every batch that they were asked for."""
        wait(self._newest)

    def _start(
        self, iteration: int, slots: Sequence[int], allocate: Allocate, draws: Draws
    ) -> Composer | Stager:
        def finish(position: int, image: Image, boxes: Boxes) -> Boxes:
            assert self.augment
            random = self.planner.custom_random(iteration, slots[position])
            return custom.apply(self.augment, image, boxes, random, self.graph.last_head.classes)

        plan = BatchPlan(self.graph, self.files, draws)
        if self.residents:
            return Stager(plan, allocate, self.residents)
        return Composer(plan, allocate, finish if self.augment else None)

    def _submit(self, pool: ThreadPoolExecutor, start: Start, draws: Draws) -> _UnderWay:
        maker = start(draws)
        jobs = maker.jobs
        share = min(max(len(jobs) // self.threads, 1), MOST_JOBS_IN_A_TASK)
        shares = (jobs[first : first + share] for first in range(0, len(jobs), share))
        return _UnderWay(start, maker, [pool.submit(self._work, maker, x) for x in shares])

    def _work(self, maker: Composer | Stager, jobs: Sequence[int]) -> None:
        began = time.perf_counter()
        for job in jobs:
            maker.run(job)
        self.cache.add_time(time.perf_counter() - began)

    def _collect(self, pool: ThreadPoolExecutor, under_way: _UnderWay) -> Batch:
        while True:
            start, maker, tasks = under_way
            for task in tasks:
                task.result()
            corrected = maker.plan.corrected()
            if corrected is None:
                break
            under_way = self._submit(pool, start, corrected)
        boxes = [rows[: self.graph.last_head.max_boxes] for rows in maker.plan.boxes]
        if isinstance(maker, Composer):
            return Batch(maker.images, boxes)
        return Batch(maker.staged(partial(self._restage, start, maker.plan.draws)), boxes)

    def _restage(self, start: Start, draws: Draws) -> StagedImages:
        with ThreadPoolExecutor(self.threads, "loader") as pool:
            images = self._collect(pool, self._submit(pool, start, draws)).images
        assert isinstance(images, StagedImages)
        return images
