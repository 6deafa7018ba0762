"""The memory, disk and time that a run will take, in plain words."""

import math
import shutil
import time
from dataclasses import dataclass

from darknetpy import machine
from darknetpy.dataset.index import Dataset
from darknetpy.dataset.project import ValidationSet
from darknetpy.errors import TrainingError
from darknetpy.formats.datafile import DataFile
from darknetpy.graph.graph import Graph
from darknetpy.loader.windows import MIXED_PIXELS
from darknetpy.model.network import Network
from darknetpy.ops.backend import Backend
from darknetpy.project.advice.topic import Topic
from darknetpy.project.trial import Trial, time_scoring, time_steps
from darknetpy.selfcheck import ensure_kernels_work
from darknetpy.training.fitting import Fitter
from darknetpy.training.freezing import freeze
from darknetpy.training.options import Options
from darknetpy.training.plan import Plan
from darknetpy.training.scorer import LEAST_INTERVAL
from darknetpy.training.setup import backup_folder
from darknetpy.training.start import Starter

CLOSING = 1.5  # seconds, for the last backup and the chart


@dataclass(frozen=True)
class Run:
    data: DataFile
    graph: Graph
    plan: Plan
    dataset: Dataset
    validation: ValidationSet | None
    options: Options


def forecast(run: Run, backend: Backend, began: float) -> Topic:
    """`began` is when this command started: it reads and checks as much as `train` does."""
    options, plan = run.options, run.plan
    folder, network = backup_folder(run.data, run.graph, options), Network(run.graph, seed=0)
    start = Starter(network, folder, plan.last_every, options).choose()
    _, frozen = freeze(network, options.freeze, start)
    facts = [line for line in (start.story if options.weights else "", frozen) if line]

    needed = plan.disk_bytes(start.iteration, options.keep, run.validation is not None)
    existing = next(path for path in (folder.path, *folder.path.parents) if path.exists())
    free = shutil.disk_usage(existing).free
    disk = f"Disk: up to {size(needed)} in {folder.path}, where {size(free)} is free."
    advice = ["The backups will not fit. Train with -keep 1, or -backup DIR."] * (needed > free)
    try:
        fitter = Fitter(network.graph, backend, None, {})
    except TrainingError as error:
        return Topic("Cost", [*facts, disk], [*advice, f"It would run {error}"])
    limit = machine.free_memory() // 4 if options.cache_bytes is None else options.cache_bytes
    ensure_kernels_work(run.graph, backend)
    opening = time.perf_counter() - began
    threads = options.threads or machine.cores()
    trial = time_steps(network.to(backend.device), run.dataset, backend, threads)

    left = plan.iterations - start.iteration
    decoding = _decodes(run, trial, limit, left) * trial.decode / threads
    stepping = left * trial.iteration
    # A GPU's steps overlap the decoding. A CPU's take turns with it.
    seconds = max(stepping, decoding) if fitter.estimate.on_gpu else stepping + decoding
    seconds += opening + trial.first_extra + CLOSING
    facts += [
        _memory(run, fitter, _cached_bytes(run, trial, limit, left)),
        disk,
        f"Time: about {duration(seconds)}, at {left * plan.batch / seconds:.3g} {plan.unit} a "
        f"second, from {trial.steps} timed steps.",
    ]
    if run.validation:
        count = _scores(run, start.iteration)
        scoring = count * time_scoring(network, run.validation.truths, backend)
        facts[-1] += (
            f" With -map, which scores {count} time{'s' * (count > 1)}, "
            f"about {duration(seconds + scoring)}."
        )
    advice += [notice[0].upper() + notice[1:] for notice in fitter.notices]
    return Topic("Cost", facts, advice)


def size(count: float) -> str:
    return f"{count / 1e9:,.2f} GB" if count >= 1e9 else f"{math.ceil(count / 1e6)} MB"


def duration(seconds: float) -> str:
    for name, length in ("days", 86400), ("hours", 3600), ("minutes", 60):
        if seconds >= 2 * length:
            return f"{seconds / length:.{int(seconds < 10 * length)}f} {name}"
    return f"{seconds:.{int(seconds < 10)}f} seconds"


def _memory(run: Run, fitter: Fitter, cached: float) -> str:
    images = fitter.plan.largest_launch(math.prod(fitter.size))[1]
    step, room = fitter.need.total(images), size(fitter.room)
    at_once = f"with {images} {run.plan.unit} at once"
    if fitter.estimate.on_gpu:
        return (
            f"Memory: about {size(step)} on the GPU, where {room} is free, {at_once}. "
            f"Decoded images take {size(cached)} of the computer's own."
        )
    return (
        f"Memory: about {size(step + cached)}, where {room} is free, {at_once}. "
        f"Decoded images are {size(cached)} of it."
    )


def _draws(run: Run, iterations: int) -> float:
    """How often the run asks for an image: half of its samples are mosaics or mixtures."""
    net = run.graph.net
    if net.tile:  # an image stays decoded for all its windows of an epoch
        return math.ceil(iterations / run.plan.iterations_per_epoch) * len(run.dataset)
    return iterations * net.batch * (2.5 if net.mosaic else 1.5 if net.mixup else 1)


def _cached_bytes(run: Run, trial: Trial, limit: int, iterations: int) -> float:
    net, images = run.graph.net, min(len(set(run.dataset.images)), _draws(run, iterations))
    assert run.dataset.sizes is not None
    in_use = 2 * (MIXED_PIXELS + int(run.dataset.sizes.prod(axis=1).max())) * net.channels
    return min(images * trial.decoded_bytes, limit + in_use * net.tile)


def _decodes(run: Run, trial: Trial, limit: int, iterations: int) -> float:
    images, draws = len(set(run.dataset.images)), _draws(run, iterations)
    kept = min(_cached_bytes(run, trial, limit, iterations) / trial.decoded_bytes, images)
    return kept + max(draws - images, 0) * (1 - kept / images) + max(min(draws, images) - kept, 0)


def _scores(run: Run, start: int) -> int:
    schedule, epochs = run.graph.net.schedule, run.options.map_epochs or 0
    interval = max(int(epochs * run.plan.iterations_per_epoch), LEAST_INTERVAL)
    return len(range(max(start + interval, schedule.burn_in), schedule.max_batches, interval)) + 1
