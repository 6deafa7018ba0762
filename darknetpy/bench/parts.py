"""Inference and the loader, each timed alone."""

import itertools
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from darknetpy.bench import images
from darknetpy.bench.profile import best_seconds
from darknetpy.bench.trainers import Job
from darknetpy.dataset.index import Dataset
from darknetpy.graph.graph import Graph
from darknetpy.inference.network import make_predictor
from darknetpy.inference.selection import Selection
from darknetpy.loader.batches import Loader
from darknetpy.model.network import Network
from darknetpy.ops.backend import Backend

CACHED_IMAGES = 300


def inference_speeds(graph: Graph, backend: Backend, budget: float) -> dict[str, float]:
    """Img/s of detection in images of the net's own size, in which nothing is found."""
    network, net = Network(graph, seed=0).to(backend.device), graph.net
    for layer in network.convolutions:
        if layer.rolling_variance is not None:
            layer.rolling_variance.fill_(1)
    predictor = make_predictor(network, backend)
    shape = net.height, net.width, net.channels
    image = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)

    def speed(count: int) -> float:
        def detect() -> object:
            return list(predictor.detect_many([image] * count, Selection(thresh=1)))

        return count / best_seconds(detect, backend.device, budget)

    return {f"batch {count}": speed(count) for count in sorted({1, predictor.runtime.batch})}


def loader_speeds(job: Job, folder: Path, budget: float) -> dict[str, float]:
    """Img/s with the cfg's augmentation, without and with mosaic."""
    graph, threads = job.graph, job.loader_threads
    plain, mosaic = (replace(graph, net=replace(graph.net, mosaic=on)) for on in (False, True))
    few = replace(job.dataset, images=job.dataset.images[:CACHED_IMAGES])
    large = images.generate(folder, 2, (2000, 2000), graph.last_head.classes)
    cases = {
        "cached, 1 thread": (plain, few, 1, True),
        f"cached, {threads} thread{'s' * (threads > 1)}": (plain, few, threads, True),
        "cached, mosaic, 1 thread": (mosaic, few, 1, True),
        "uncached, 1 thread": (plain, few, 1, False),
        "uncached 2000x2000 JPEGs, 1 thread": (plain, large, 1, False),
    }
    return {name: _loader_speed(*case, budget) for name, case in cases.items()}


def _loader_speed(
    graph: Graph, dataset: Dataset, threads: int, cached: bool, budget: float
) -> float:
    loader = Loader(graph, dataset, 0, threads, None if cached else 0)
    for path in dataset.images if cached else ():
        loader.cache.get(path)
    with closing(loader.batches(itertools.count(1))) as batches:
        start, count = time.perf_counter(), 0
        while count == 0 or time.perf_counter() - start < budget:
            count += len(next(batches).images)
        return count / (time.perf_counter() - start)
