"""The length, memory, disk and time that a run will take, in plain words."""

import math
import time

from darknetpy.errors import TrainingError
from darknetpy.fitting.trial import Trial, time_scoring, time_steps
from darknetpy.loader.windows import MIXED_PIXELS, Windows
from darknetpy.recipe.advice import Topic
from darknetpy.selfcheck import ensure_kernels_work
from darknetpy.training.plan import RunPlan
from darknetpy.training.step.cuda_graph_check import choose_cuda_graphs

CLOSING = 1.5  # seconds, for the last backup and the chart


def plan_topic(plan: RunPlan) -> Topic:
    net = plan.graph.net
    dataset = plan.dataset
    images = f"It trains on {len(dataset):,} images with {len(dataset.boxes):,} boxes."
    if backgrounds := sum(len(dataset.boxes_of(image)) == 0 for image in range(len(dataset))):
        images += f" {backgrounds:,} of them are background, with no box."
    if plan.validation:
        valid = plan.validation.truths
        images += f" It is scored on {len(valid):,} others, with {len(valid.boxes):,}."
    facts = [images]
    if net.tile:
        facts.append(Windows(dataset, (net.width, net.height), net.tile_overlap).describe())
    parts = f", in {net.subdivisions} subdivisions" if net.subdivisions > 1 else ""
    facts += [
        f"An iteration is one update of the weights, from {plan.batch} {plan.unit}{parts}.",
        f"An epoch is one pass over the {plan.samples:,} {plan.unit}: "
        f"{plan.iterations_per_epoch:,.1f} iterations.",
        f"The run is {plan.iterations:,} iterations, which is {plan.epochs:,.1f} epochs.",
    ]
    return Topic("Plan", facts, [])


def cost_topic(plan: RunPlan, began: float) -> Topic:
    """`began` is when this command started: it reads and checks as much as `train` does."""
    start = plan.start.story if plan.options.weights else ""
    facts = [line for line in (start, plan.frozen.story) if line]
    advice = []

    needed = plan.disk_bytes()
    free = plan.folder.free_bytes()
    disk = f"Disk: up to {size(needed)} in {plan.folder.path}, where {size(free)} is free."
    if needed > free:
        advice.append("The backups will not fit. Train with -keep 1, or -backup DIR.")
    try:
        memory = plan.memory
    except TrainingError as error:
        return Topic("Cost", [*facts, disk], [*advice, f"It would run {error}"])
    advice += [notice[0].upper() + notice[1:] for notice in memory.notices]

    backend = plan.backend
    ensure_kernels_work(plan.graph, backend)
    cuda_graphs, _ = choose_cuda_graphs(plan.graph, backend, None)
    opening = time.perf_counter() - began
    network = plan.network.to(backend.device)
    trial = time_steps(network, plan.dataset, backend, plan.loader_threads, cuda_graphs)

    left = plan.iterations - plan.start.state.iteration
    decoding = _decodes(plan, trial, left) * trial.decode / plan.loader_threads
    stepping = left * trial.iteration
    # A GPU's steps overlap the decoding. A CPU's take turns with it.
    seconds = max(stepping, decoding) if memory.estimate.on_gpu else stepping + decoding
    seconds += opening + trial.first_extra + CLOSING
    facts += [
        _memory(plan, _cached_bytes(plan, trial, left)),
        disk,
        f"Time: about {duration(seconds)}, at {left * plan.batch / seconds:.3g} {plan.unit} a "
        f"second, from {trial.steps} timed steps.",
    ]
    if plan.validation:
        count = _scores(plan)
        times = "1 time" if count == 1 else f"{count} times"
        scoring = count * time_scoring(network, plan.validation.truths, backend)
        facts[-1] += f" With -map, which scores {times}, about {duration(seconds + scoring)}."
    return Topic("Cost", facts, advice)


def size(count: float) -> str:
    return f"{count / 1e9:,.2f} GB" if count >= 1e9 else f"{math.ceil(count / 1e6)} MB"


def duration(seconds: float) -> str:
    for name, length in ("days", 86400), ("hours", 3600), ("minutes", 60):
        if seconds >= 2 * length:
            return f"{seconds / length:.{int(seconds < 10 * length)}f} {name}"
    return f"{seconds:.{int(seconds < 10)}f} seconds"


def _memory(plan: RunPlan, cached: float) -> str:
    memory = plan.memory
    images = memory.split.largest_launch(math.prod(memory.size))[1]
    step = memory.need.total(images)
    room = size(memory.room)
    at_once = f"with {images} {plan.unit} at once"
    if memory.estimate.on_gpu:
        return (
            f"Memory: about {size(step)} on the GPU, where {room} is free, {at_once}. "
            f"Decoded images take {size(cached)} of the computer's own."
        )
    return (
        f"Memory: about {size(step + cached)}, where {room} is free, {at_once}. "
        f"Decoded images are {size(cached)} of it."
    )


def _draws(plan: RunPlan, iterations: int) -> float:
    """How often the run asks for an image: half of its samples are mosaics or mixtures."""
    net = plan.graph.net
    if net.tile:  # an image stays decoded for all its windows of an epoch
        return math.ceil(iterations / plan.iterations_per_epoch) * len(plan.dataset)
    return iterations * net.batch * (2.5 if net.mosaic else 1.5 if net.mixup else 1)


def _cached_bytes(plan: RunPlan, trial: Trial, iterations: int) -> float:
    net = plan.graph.net
    images = min(len(set(plan.dataset.images)), _draws(plan, iterations))
    limit = plan.cache_bytes
    if net.tile:  # the images in use stay, whatever the cache's limit
        assert plan.dataset.sizes is not None
        limit += 2 * (MIXED_PIXELS + int(plan.dataset.sizes.prod(axis=1).max())) * net.channels
    return min(images * trial.decoded_bytes, limit)


def _decodes(plan: RunPlan, trial: Trial, iterations: int) -> float:
    images = len(set(plan.dataset.images))
    draws = _draws(plan, iterations)
    kept = min(_cached_bytes(plan, trial, iterations) / trial.decoded_bytes, images)
    return kept + max(draws - images, 0) * (1 - kept / images) + max(min(draws, images) - kept, 0)


def _scores(plan: RunPlan) -> int:
    first = plan.next_score(plan.start.state.scored_at)
    return len(range(first, plan.iterations, plan.score_interval)) + 1
