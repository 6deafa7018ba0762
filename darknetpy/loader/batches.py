"""The threads that make batches ahead of the training step."""

import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass

import cv2
import numpy as np

from darknetpy import machine
from darknetpy.dataset.index import Dataset
from darknetpy.formats.image import Image
from darknetpy.formats.labels import Boxes
from darknetpy.graph.graph import Graph
from darknetpy.loader import custom
from darknetpy.loader.cache import ImageCache
from darknetpy.loader.compose import Composer
from darknetpy.loader.plan import Planner
from darknetpy.loader.windows import MIXED_PIXELS, Windows

PREFETCH = 2  # batches


@dataclass(frozen=True)
class Batch:
    images: Image  # NHWC
    boxes: list[Boxes]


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
        self.net, self.head, self.threads, self.augment = net, graph.last_head, threads, augment
        self.windows = (
            Windows(dataset, (net.width, net.height), net.tile_overlap) if net.tile else None
        )
        self.planner = Planner(graph, self.windows or len(dataset), seed)
        self.epoch = self.planner.epoch  # in images or windows
        limit = machine.free_memory() // 4 if cache_bytes is None else cache_bytes
        if self.windows:
            in_use = 2 * (MIXED_PIXELS + int(self.windows.image_sizes.prod(axis=1).max()))
            self.cache = ImageCache(
                net.channels, None, limit, in_use * net.channels, net.pixel_range
            )
        else:
            # At twice the network's size, a crop of half the image has all the detail it can use.
            enough = 2 * max(self.planner.sizes()[-1])
            self.cache = ImageCache(net.channels, enough, limit, pixel_range=net.pixel_range)
        self._composer = Composer(graph, dataset, self.cache)
        self._reported = 0
        self._newest: list[Future[Boxes]] = []

    def batches(
        self,
        iterations: Iterable[int],
        slots: Sequence[int] | None = None,
        allocate: Callable[[tuple[int, ...]], Image] | None = None,
    ) -> Generator[Batch, None, None]:
        """Whole batches, or some `slots` of each, in memory that `allocate` gives for a shape.

        An error in a thread is raised here, when its batch is due.
        """
        slots = range(self.net.batch) if slots is None else slots
        opencv_threads = cv2.getNumThreads()
        cv2.setNumThreads(1)  # each of our threads has its own image
        pool = ThreadPoolExecutor(self.threads, "loader")
        queue: deque[tuple[Image, list[Future[Boxes]]]] = deque()
        try:
            for iteration in iterations:
                width, height = self.planner.size(iteration)
                shape = len(slots), height, width, self.net.channels
                images = allocate(shape) if allocate else np.empty(shape, np.uint8)
                jobs = [
                    pool.submit(self._fill, iteration, *pair)
                    for pair in zip(slots, images, strict=True)
                ]
                queue.append((images, jobs))
                self._newest = jobs
                if len(queue) > PREFETCH:
                    yield _collect(*queue.popleft())
            while queue:
                yield _collect(*queue.popleft())
        finally:
            pool.shutdown(cancel_futures=True)
            cv2.setNumThreads(opencv_threads)

    def new_problems(self) -> list[str]:
        """A line for each image that has gone bad since the last call."""
        problems = list(self._composer.problems.values())[self._reported :]
        self._reported += len(problems)
        return problems

    def wait(self) -> None:
        """Returns when the threads have made every batch that they were asked for."""
        wait(self._newest)

    def _fill(self, iteration: int, slot: int, out: Image) -> Boxes:
        start = time.perf_counter()
        boxes = self._composer.render(self.planner.sample(iteration, slot), out)
        if self.augment:
            random = self.planner.custom_random(iteration, slot)
            boxes = custom.apply(self.augment, out, boxes, random, self.head.classes)
        self.cache.add_time(time.perf_counter() - start)
        return boxes[: self.head.max_boxes]


def _collect(images: Image, jobs: list[Future[Boxes]]) -> Batch:
    return Batch(images, [job.result() for job in jobs])
