"""The threads that make batches ahead of the training step."""

import time
from collections import deque
from collections.abc import Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass

import cv2
import numpy as np

from darknetpy import machine
from darknetpy.dataset.index import Dataset
from darknetpy.formats.image import Image
from darknetpy.formats.labels import Boxes
from darknetpy.graph.graph import Graph
from darknetpy.loader.cache import ImageCache
from darknetpy.loader.compose import Composer
from darknetpy.loader.plan import Planner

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
    ) -> None:
        """Without `cache_bytes` the cache may take a quarter of the free memory."""
        self.net, self.threads = graph.net, threads
        self.planner = Planner(graph, len(dataset), seed)
        limit = machine.free_memory() // 4 if cache_bytes is None else cache_bytes
        # At twice the network's size, a crop of half the image still has all the detail it can use.
        self.cache = ImageCache(self.net.channels, 2 * max(self.planner.sizes()[-1]), limit)
        self._composer = Composer(graph, dataset, self.cache)
        self._reported = 0
        self._newest: list[Future[Boxes]] = []

    def batches(self, iterations: Iterable[int]) -> Generator[Batch, None, None]:
        """An error in a thread is raised here, when its batch is due."""
        cv2.setNumThreads(1)  # each of our threads has its own image
        pool = ThreadPoolExecutor(self.threads, "loader")
        queue: deque[tuple[Image, list[Future[Boxes]]]] = deque()
        try:
            for iteration in iterations:
                width, height = self.planner.size(iteration)
                images = np.empty((self.net.batch, height, width, self.net.channels), np.uint8)
                jobs = [pool.submit(self._fill, iteration, *slot) for slot in enumerate(images)]
                queue.append((images, jobs))
                self._newest = jobs
                if len(queue) > PREFETCH:
                    yield _collect(*queue.popleft())
            while queue:
                yield _collect(*queue.popleft())
        finally:
            pool.shutdown(cancel_futures=True)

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
        self.cache.add_time(time.perf_counter() - start)
        return boxes


def _collect(images: Image, jobs: list[Future[Boxes]]) -> Batch:
    return Batch(images, [job.result() for job in jobs])
