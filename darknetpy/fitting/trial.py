"""A few timed steps on some of the dataset's own images. Nothing is saved."""

import math
import statistics
import time
from collections import deque
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np
import torch

from darknetpy.dataset.index import Dataset
from darknetpy.evaluation.latency import scene
from darknetpy.evaluation.validation import detect_list
from darknetpy.graph.graph import Graph
from darknetpy.graph.heads import Head
from darknetpy.inference.network import make_predictor
from darknetpy.inference.selection import Selection
from darknetpy.loader.batches import Loader
from darknetpy.loader.cache import ImageCache
from darknetpy.loader.plan import Planner
from darknetpy.model.network import Network
from darknetpy.ops.backend import Backend
from darknetpy.training.step.stepper import PendingStep, Stepper

SECONDS, LEAST_STEPS, MOST_STEPS = 3.0, 3, 30
MOST_FLOPS = 1e11  # forward, in a timed step on a CPU. A larger batch is timed in part
IMAGES, IMAGE_BYTES = 16, 200e6  # of the sample, which is decoded beforehand
SCORED_PIXELS = 3e6


@dataclass(frozen=True)
class Trial:
    steps: int
    iteration: float  # seconds, with every image in the cache
    first_extra: float  # what the first steps take beyond that
    decode: float  # seconds on one thread, for the mean image
    decoded_bytes: float  # of the mean image, in the cache


def time_steps(
    network: Network,
    dataset: Dataset,
    backend: Backend,
    threads: int,
    cuda_graphs: bool,
    seconds: float = SECONDS,
) -> Trial:
    """The steps change the network's weights."""
    graph = network.graph
    assert dataset.sizes is not None
    pixels = dataset.sizes.prod(axis=1)
    sample = _spread(dataset, min(IMAGES, math.ceil(IMAGE_BYTES / 3 / pixels.mean())))
    network.graph, scale = _stand_in(graph, backend)
    try:
        stepper = Stepper(network, backend, seed=0, cuda_graphs=cuda_graphs)
        loader = Loader(network.graph, sample, 0, threads, cache_bytes=1 << 62)
        # random= decides how far a JPEG is reduced, so the real run's cache is the one to time.
        real = Loader(graph, sample, 0, threads, cache_bytes=0).cache
        decode, decoded_bytes = _time_decoding(real, sample)
        for image in sample.images:
            loader.cache.get(image)
        stepper.augment_for(loader)
        warm_up, laps = _laps(stepper, loader, seconds)
    finally:
        network.graph = graph
    assert sample.sizes is not None
    ratio, lap = pixels.mean() / sample.sizes.prod(axis=1).mean(), statistics.median(laps)
    extra = max(sum(warm_up) - len(warm_up) * lap, 0)
    return Trial(len(laps), lap * scale, extra, decode * ratio, decoded_bytes * ratio)


def time_scoring(network: Network, truths: Dataset, backend: Backend) -> float:
    """The seconds that one mAP takes."""
    net = network.graph.net
    assert truths.sizes is not None
    area = net.width * net.height
    each = truths.sizes.prod(axis=1).mean() if net.tile else area
    count = min(SCORED_PIXELS / each, 2 * MOST_FLOPS / (_flops(network.graph) * each / area))
    sample = _spread(truths, math.ceil(count))
    detector = make_predictor(network, replace(backend, dtype=torch.float32))
    detector.detect(scene(net.channels, (net.width, net.height)), Selection(thresh=1))  # to warm up
    for _ in range(2 if backend.on_gpu else 1):  # a GPU sets up anew for each shape of batch
        began = time.perf_counter()
        # An untrained net finds a box in every cell, and would spend its time on those.
        list(detect_list(detector, sample, Selection(thresh=1), with_loss=True))
    return (time.perf_counter() - began) * len(truths) / len(sample)


def _stand_in(graph: Graph, backend: Backend) -> tuple[Graph, float]:
    """The net at the run's mean size, and how many of its steps are worth one of the run's."""
    net, planner = graph.net, Planner(graph, 1, 0)
    iterations = np.linspace(1, net.schedule.max_batches, 300).astype(int).tolist()
    area = statistics.mean(math.prod(planner.size(iteration)) for iteration in iterations)
    width, height = min(planner.sizes(), key=lambda size: abs(math.prod(size) - area))
    each, parts = math.ceil(net.batch / net.subdivisions), net.subdivisions
    if backend.device.type == "cpu":
        flops = _flops(graph) * area / (net.width * net.height)
        parts = min(max(int(MOST_FLOPS / (each * flops)), 1), parts)
    batch = min(parts * each, net.batch)
    small = replace(net, batch=batch, subdivisions=parts)
    if not net.window:
        small = replace(small, width=width, height=height)
    layers = tuple(replace(x, random=0) if isinstance(x, Head) else x for x in graph.layers)
    return replace(graph, net=small, layers=layers), net.batch * area / (batch * width * height)


def _laps(stepper: Stepper, loader: Loader, seconds: float) -> tuple[list[float], list[float]]:
    """Of the warm-up, and of the steps after it. The loader and a GPU work ahead, as in a run."""
    warm = stepper.warm_up_steps + stepper.lag
    laps: list[float] = []
    pending: deque[PendingStep] = deque()
    numbers = range(1, 2 * MOST_STEPS)
    with closing(loader.batches(numbers, stepper.slots, stepper.allocate)) as batches:
        for number in range(1, warm + MOST_STEPS + 1):
            began = time.perf_counter()
            pending.append(stepper.start(number, next(batches)))
            if len(pending) > stepper.lag:
                pending.popleft().result()
            laps.append(time.perf_counter() - began)
            if number >= warm + LEAST_STEPS and sum(laps[warm:]) >= seconds:
                break
        for step in pending:
            step.result()
    return laps[:warm], laps[warm:]


def _time_decoding(cache: ImageCache, sample: Dataset) -> tuple[float, float]:
    began = time.perf_counter()
    size = statistics.mean(cache.get(image).pixels.nbytes for image in sample.images)
    return (time.perf_counter() - began) / len(sample), size


def _spread(dataset: Dataset, count: int) -> Dataset:
    keep = np.zeros(len(dataset), bool)
    keep[np.linspace(0, len(dataset) - 1, count).astype(int)] = True
    return dataset.only(keep)


def _flops(graph: Graph) -> int:
    return max(sum(map(graph.flops, graph.layers)), 1)
