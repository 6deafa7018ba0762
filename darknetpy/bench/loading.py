"""The loader timed alone, in turns with the same augmentation in plain OpenCV."""

import itertools
import math
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import psutil

from darknetpy.bench import images
from darknetpy.bench.trainers import Job
from darknetpy.graph.graph import Graph
from darknetpy.loader.batches import Loader
from darknetpy.loader.staging import Arrival, ResidentImages

CACHED_IMAGES = 300
ROUNDS = 5
LEVELS = np.arange(256, dtype=np.float32)

Work = Callable[[int], None]  # makes this many batches


def loader_speeds(job: Job, folder: Path, budget: float) -> dict[str, float]:
    """Img/s with the cfg's augmentation, without and with mosaic."""
    threads = job.loader_threads
    plain, mosaic = (_with_mosaic(job.graph, is_on) for is_on in (False, True))
    few = job.dataset.only(np.arange(len(job.dataset)) < CACHED_IMAGES)
    large = images.generate(folder, 2, (2000, 2000), job.graph.last_head.classes)
    first = Loader(plain, few, 0, 1)
    for path in few.images:
        first.cache.get(path)

    def cached(graph: Graph, threads: int) -> Loader:
        loader = Loader(graph, few, 0, threads)
        loader.cache = first.cache
        loader.files = first.files
        return loader

    cases = {"cached, 1 thread": (_loading(first), 1)}
    if threads > 1:
        cases[f"cached, {threads} threads"] = _loading(cached(plain, threads)), threads
    cases |= {
        "cached, mosaic, 1 thread": (_loading(cached(mosaic, 1)), 1),
        "OpenCV's warpAffine and HSV table": (_opencv(first), 1),
        "planning alone, for a GPU, mosaic": (_planning(cached(mosaic, 1)), 1),
        "uncached, 1 thread": (_loading(Loader(plain, few, 0, 1, 0)), 1),
        "uncached 2000x2000 JPEGs, 1 thread": (_loading(Loader(plain, large, 0, 1, 0)), 1),
    }
    seconds = _take_turns(cases, budget)
    return {name: plain.net.batch / seconds[name] for name in cases}


def _with_mosaic(graph: Graph, is_on: bool) -> Graph:
    return replace(graph, net=replace(graph.net, mosaic=is_on))


def _take_turns(cases: dict[str, tuple[Work, int]], budget: float) -> dict[str, float]:
    """The median seconds that a batch takes. Each case has about `budget` seconds in all."""

    def lap(name: str, batches: int) -> float:
        work, cores = cases[name]
        with _confined_to(cores):
            start = time.perf_counter()
            work(batches)
            return (time.perf_counter() - start) / batches

    firsts = {name: lap(name, 1) for name in cases}
    laps: dict[str, list[float]] = {name: [] for name in cases}
    for number in range(ROUNDS):
        for name, first in firsts.items():
            if number * first < budget:
                laps[name].append(lap(name, math.ceil(budget / ROUNDS / first)))
    return {name: statistics.median(laps[name]) for name in cases}


@contextmanager
def _confined_to(cores: int) -> Iterator[None]:
    """This thread and those that it starts, so that planning gets no core of its own."""
    if sys.platform == "darwin":  # which lets no program choose its cores
        yield
        return
    process = psutil.Process()
    allowed = process.cpu_affinity()
    process.cpu_affinity(allowed[:1] if cores == 1 else allowed)
    try:
        yield
    finally:
        process.cpu_affinity(allowed)


def _loading(loader: Loader) -> Work:
    iterations = itertools.count(1)

    def work(batches: int) -> None:
        for _ in loader.batches(itertools.islice(iterations, batches)):
            pass

    return work


def _planning(loader: Loader) -> Work:
    """What is left to the host once a GPU holds every image."""
    dataset = loader.files.dataset
    loader.residents = ResidentImages(len(dataset))
    for path in dataset.images:
        loader.residents.admit(Arrival(path, 0, 1, (0, 0, 0)))
    loader.residents.newcomers.clear()  # the other cases need them in the cache
    return _loading(loader)


def _opencv(loader: Loader) -> Work:
    """A jittered crop, a flip and the colours, from the same cache. It moves no boxes."""
    net = loader.graph.net
    jitter = loader.graph.last_head.jitter
    paths = itertools.cycle(loader.files.dataset.images)
    random = np.random.default_rng(0)
    out = np.empty((net.batch, net.height, net.width, net.channels), np.uint8)
    table = np.empty((1, 256, 3), np.uint8)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP

    def one_image(target: np.ndarray, numbers: list[float]) -> None:
        pixels, mean = loader.cache.get(next(paths))
        height, width, _ = pixels.shape
        left, right, top, bottom = np.multiply(numbers[:4], jitter) * (width, width, height, height)
        across = (width - left - right) / net.width
        down = (height - top - bottom) / net.height
        row = [across, 0, left] if numbers[4] < 0 else [-across, 0, width - right]
        matrix = np.array([row, [0, down, top]])
        size = net.width, net.height
        cv2.warpAffine(pixels, matrix, size, target, flags, cv2.BORDER_CONSTANT, mean)
        if net.channels == 1:
            cv2.convertScaleAbs(target, target, net.exposure ** numbers[7])
        elif (net.hue, net.saturation, net.exposure) != (0, 1, 1):
            table[0, :, 0] = (LEVELS + round(179 * net.hue * numbers[5])) % 180
            table[0, :, 1] = np.minimum(LEVELS * net.saturation ** numbers[6], 255)
            table[0, :, 2] = np.minimum(LEVELS * net.exposure ** numbers[7], 255)
            hsv = cv2.cvtColor(target, cv2.COLOR_RGB2HSV)
            cv2.cvtColor(cv2.LUT(hsv, table, dst=hsv), cv2.COLOR_HSV2RGB, dst=target)

    def work(batches: int) -> None:
        threads = cv2.getNumThreads()
        cv2.setNumThreads(1)
        for _ in range(batches):
            for target, numbers in zip(out, random.uniform(-1, 1, (net.batch, 8)), strict=True):
                one_image(target, numbers.tolist())
        cv2.setNumThreads(threads)

    return work
