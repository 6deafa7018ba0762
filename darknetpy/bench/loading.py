"""The loader timed alone."""

import itertools

import numpy as np
import torch

from darknetpy.bench.profile import best_seconds
from darknetpy.bench.trainers import Job
from darknetpy.loader.batches import Loader

CACHED_IMAGES = 300
BATCHES = 3  # in a lap, so that the threads overlap as in a run


def loader_speeds(job: Job, budget: float) -> dict[str, float]:
    """Img/s with the cfg's augmentation, from the cache and from the files."""
    few = job.dataset.only(np.arange(len(job.dataset)) < CACHED_IMAGES)
    cached = Loader(job.graph, few, 0, job.loader_threads)
    for path in few.images:
        cached.cache.get(path)
    iterations = itertools.count(1)

    def speed(loader: Loader) -> float:
        def lap() -> None:
            list(loader.batches(itertools.islice(iterations, BATCHES)))

        return BATCHES * job.graph.net.batch / best_seconds(lap, torch.device("cpu"), budget)

    uncached = Loader(job.graph, few, 0, job.loader_threads, cache_bytes=0)
    return {"cached": speed(cached), "uncached": speed(uncached)}
