"""What a run will do. `train` carries a plan out, and `check` describes it.

Planning reads and checks every file, so that no mistake waits for the first step. It writes none.
"""

import os
import secrets
from dataclasses import dataclass, replace
from functools import cached_property

from darknetpy import progress
from darknetpy.dataset.depth import depth_warnings
from darknetpy.dataset.index import Dataset
from darknetpy.dataset.lists import ImageLists, ValidationSet
from darknetpy.dataset.partial import oversampled
from darknetpy.errors import FileError
from darknetpy.formats.datafile import DataFile
from darknetpy.graph.graph import Graph, nearest_multiples
from darknetpy.loader.plan import Planner
from darknetpy.loader.windows import epoch_size
from darknetpy.model.network import Network
from darknetpy.ops.backend import Backend
from darknetpy.system import machine
from darknetpy.training import distributed
from darknetpy.training.checkpoint.folder import BackupFolder, backup_folder
from darknetpy.training.checkpoint.write_limit import (
    ROW_BYTES,
    Intervals,
    side_file_copies,
    within_limit,
)
from darknetpy.training.initial.freezing import Frozen, freeze
from darknetpy.training.initial.weights import Start, choose_start
from darknetpy.training.memory.planner import MemoryPlanner
from darknetpy.training.optim.schedule import for_finetuning, with_epochs
from darknetpy.training.options import TrainOptions

LEAST_SCORE_INTERVAL = 100  # iterations


@dataclass(frozen=True)
class RunPlan:
    options: TrainOptions
    backend: Backend
    dataset: Dataset
    validation: ValidationSet | None  # without -map there is none
    names: list[str] | None  # training can do without
    samples: int  # in an epoch: the images, or their windows
    folder: BackupFolder
    last_every: int
    numbered_every: int
    score_interval: int
    network: Network  # on the CPU, with its starting weights, and frozen as asked
    start: Start
    frozen: Frozen

    @property
    def graph(self) -> Graph:
        return self.network.graph

    @property
    def batch(self) -> int:
        return self.graph.net.batch

    @property
    def iterations(self) -> int:
        return self.graph.net.schedule.max_batches

    @property
    def iterations_per_epoch(self) -> float:
        return self.samples / self.batch

    @property
    def epochs(self) -> float:
        return self.iterations / self.iterations_per_epoch

    @property
    def unit(self) -> str:
        """What a sample is."""
        return "windows" if self.graph.net.tile or self.graph.net.window else "images"

    @property
    def loader_threads(self) -> int:
        return self.options.threads or machine.cores()

    @cached_property
    def memory(self) -> MemoryPlanner:
        """Raises TrainingError if not even one image fits. Every rank must ask for it."""
        return MemoryPlanner(self.graph, self.backend, self.options.at_once, self.start.state.step)

    @property
    def cache_bytes(self) -> int:
        """This rank's memory for decoded images."""
        if self.options.cache_gb is None:
            return self.memory.cache_limit()
        return int(self.options.cache_gb * 1e9) // distributed.local_size()

    def next_score(self, scored_at: int) -> int:
        """The iteration at which the score after that of `scored_at` is due."""
        due = max(scored_at + self.score_interval, self.graph.net.schedule.burn_in)
        return max(min(due, self.iterations), scored_at + 1)

    def backups_due(self, iteration: int) -> list[str]:
        intervals = {str(iteration): self.numbered_every, "last": self.last_every}
        return [name for name, interval in intervals.items() if iteration % interval == 0]

    def disk_bytes(self) -> int:
        """The most that the backup folder gains."""
        first = self.start.state.iteration
        numbered = self.iterations // self.numbered_every - first // self.numbered_every
        if self.options.keep is not None:
            numbered = min(numbered, self.options.keep + 1)
        named = ["last", "final", "best"] if self.validation else ["last", "final"]
        # The side file is there twice while it is replaced, and once more as the fallback.
        copies = numbered + len(named) + 3 * side_file_copies(self.graph)
        return copies * 4 * self.graph.stored_floats() + ROW_BYTES * (self.iterations - first)


def plan_run(data: DataFile, graph: Graph, backend: Backend, options: TrainOptions) -> RunPlan:
    _check_window(graph)
    _check_random_sizes(graph)
    project = ImageLists(data, graph.last_head.classes, graph.last_head.classes_place)
    dataset = project.training()
    validation = project.validation() if options.map else None
    names_file = data.file("names")
    names = project.names() if names_file and os.path.isfile(names_file.value) else None
    project.check_the_rest()
    project.settle(options.skip_bad)
    for warning in depth_warnings(dataset, graph.net.pixel_range):
        progress.warn(warning)

    if options.finetune:
        dataset = oversampled(dataset)
        graph = for_finetuning(graph, options.overridden)
    samples = epoch_size(dataset, graph.net)
    if options.epochs:
        graph = with_epochs(graph, options.epochs, samples, options.overridden)
    every = _intervals(data, graph, samples, options)
    folder = backup_folder(data, graph, options.backup)

    seed = secrets.randbelow(2**31) if options.seed is None else int(options.seed)
    seed = distributed.broadcast(seed)
    network = Network(graph, seed)
    # Other machines need neither the weights nor the backup folder. Stepper sends them the former.
    start = None
    if distributed.is_leader():
        start = choose_start(network, names, folder, every.last, replace(options, seed=seed))
    start = distributed.broadcast(start)
    assert start is not None

    return RunPlan(
        options=options,
        backend=backend,
        dataset=dataset,
        validation=validation,
        names=names,
        samples=samples,
        folder=folder,
        last_every=every.last,
        numbered_every=every.numbered,
        score_interval=every.score,
        network=network,
        start=start,
        frozen=freeze(network, options.freeze, start),
    )


def _intervals(data: DataFile, graph: Graph, samples: int, options: TrainOptions) -> Intervals:
    is_short = graph.net.schedule.max_batches < 10000
    wanted = Intervals(
        last=data.count("savelast", 100),
        numbered=data.count("saveweights", 1000 if is_short else 10000),
        score=max(int(options.map_epochs * samples / graph.net.batch), LEAST_SCORE_INTERVAL),
    )
    if options.write_limit_gb is None:
        return wanted
    allowed = within_limit(graph, wanted, options.write_limit_gb)
    if allowed != wanted:
        progress.notice(
            f"so that the run writes {options.write_limit_gb:g} GB at most, backups and scores are "
            f"at least {min(allowed):,} iterations apart."
        )
    return allowed


def _check_window(graph: Graph) -> None:
    net = graph.net
    if net.window and (net.tile or graph.last_head.random):
        key = "tile" if net.tile else "random"
        raise FileError(
            net.place, f"window= and {key}= both say what training works on. Set one to 0."
        )
    try:
        graph.shapes_at(*net.window_size)
    except FileError as error:
        sides = nearest_multiples(net.window, 32)
        problem = f"this net cannot take window={net.window}. Try {sides}. ({error})"
        raise FileError(net.place, problem) from error


def _check_random_sizes(graph: Graph) -> None:
    for width, height in Planner(graph, 1, 0).sizes():
        try:
            graph.shapes_at(width, height)
        except FileError as error:
            raise FileError(
                graph.last_head.place,
                f"random= would train at {width} x {height}, which this net cannot take. "
                f"Set random=0, or use -set resize_step=64. ({error})",
            ) from error
