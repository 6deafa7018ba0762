"""Everything before the first step. Every file is checked here, so that no mistake waits."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from darknetpy import machine, progress
from darknetpy.dataset.index import Dataset
from darknetpy.dataset.project import Project, ValidationSet
from darknetpy.errors import FileError, Place
from darknetpy.evaluation.precision import Scoring
from darknetpy.formats.datafile import DataFile
from darknetpy.formats.resume import Progress
from darknetpy.graph.graph import Graph
from darknetpy.loader.batches import Loader
from darknetpy.loader.plan import Planner
from darknetpy.model.network import Network
from darknetpy.model.parameters import stored_floats
from darknetpy.model.table import layer_table
from darknetpy.ops.backend import Backend
from darknetpy.ops.devices import describe
from darknetpy.selfcheck import ensure_kernels_work
from darknetpy.training import recipe
from darknetpy.training.backups import Backups
from darknetpy.training.folder import BackupFolder
from darknetpy.training.lock import exclusive
from darknetpy.training.loop import Training
from darknetpy.training.report import Report
from darknetpy.training.scorer import Scorer
from darknetpy.training.start import Start, Starter
from darknetpy.training.step import Stepper, counted_batch


@dataclass(frozen=True)
class Options:
    weights: str | None = None
    seed: int | None = None
    clear: bool = False
    resume: bool = False
    backup: str | None = None
    keep: int | None = None
    skip_bad: bool = False
    map_epochs: float | None = None  # None never scores
    scoring: Scoring = field(default_factory=Scoring)
    threads: int | None = None
    cache_bytes: int | None = None
    quiet: bool = False


@contextmanager
def prepare(
    data: DataFile, graph: Graph, backend: Backend, options: Options
) -> Iterator[Training | None]:
    """Holds the backup folder's lock while it is open. None if the run has already finished."""
    _check_sizes(graph)
    dataset, validation = _read_project(data, graph, options)
    folder, last = _backup_folder(data, graph, options), graph.net.schedule.max_batches
    report = Report(folder.log, options.quiet)
    backups = Backups(folder, data, last, options.keep, report)
    seed = secrets.randbelow(2**31) if options.seed is None else options.seed
    network = Network(graph, seed)
    folder.create()
    with exclusive(folder.lock):
        start = _choose_start(Starter(network, folder, backups.last_every), options)
        if start.is_finished:
            progress.say(f"This run has already finished: see {folder.weights('final')}.")
            yield None
            return
        ensure_kernels_work(graph, backend)
        before = (
            start.state.progress
            if start.state
            else Progress(seed, start.iteration, scored_at=start.iteration)
        )
        done = replace(before, recipe=recipe.recipe_of(graph, dataset, backend))
        if validation:
            done.recipe["valid"] = recipe.dataset_digest(validation.truths)
            done.recipe["-iou_thresh"] = str(options.scoring.iou_thresh)
        _introduce(graph, backend, dataset, backups, done.seed, start)
        for change in recipe.changes(before.recipe, done.recipe):
            report.warn(
                f"{change} since the backup, so the result will differ from an unbroken run's."
            )
        if options.seed not in (None, done.seed):
            report.warn(
                f"-seed {options.seed} is ignored: this run goes on with its own, {done.seed}."
            )
        backups.warn_of_space(
            done.iteration, last, 4 * stored_floats(network), validation is not None
        )

        stepper, scorer = Stepper(network.to(backend.device), backend, done.seed), None
        if start.state:
            stepper.optimiser.load_velocities(start.state.arrays["velocities"])
        if validation and options.map_epochs is not None:
            interval = int(options.map_epochs * len(dataset) / graph.net.batch)
            scorer = Scorer(graph, backend, validation, options.scoring, interval)
            same = all(
                before.recipe.get(key) == done.recipe[key] for key in ("valid", "-iou_thresh")
            )
            if note := scorer.recall_best(folder.weights("best"), done, same):
                report.say(note)
        else:
            done.best_map = None
        del start  # and its copy of the weights
        loader = Loader(
            graph, dataset, done.seed, options.threads or machine.cores(), options.cache_bytes
        )
        try:
            yield Training(stepper, loader, scorer, backups, report, done)
        finally:
            backups.collect(wait=True, advice="")


def _check_sizes(graph: Graph) -> None:
    for width, height in Planner(graph, 1, 0).sizes():
        try:
            graph.shapes_at(width, height)
        except FileError as error:
            raise FileError(
                graph.last_head.place,
                f"random= would train at {width} x {height}, which this net cannot take. "
                f"Set random=0, or use -set resize_step=64. ({error})",
            ) from error


def _read_project(
    data: DataFile, graph: Graph, options: Options
) -> tuple[Dataset, ValidationSet | None]:
    project = Project(data, graph.last_head.classes, graph.last_head.classes_place)
    dataset = project.training()
    validation = None if options.map_epochs is None else project.validation()
    project.check_the_rest()
    project.settle(options.skip_bad)
    return dataset, validation


def _backup_folder(data: DataFile, graph: Graph, options: Options) -> BackupFolder:
    path, place = data.base.apply("backup"), Place(data.path)
    if options.backup:
        path, place = options.backup, Place("-backup")
    elif entry := data.file("backup"):
        path, place = entry.value, entry.place
    return BackupFolder(Path(path), Path(graph.path).stem, place)


def _choose_start(starter: Starter, options: Options) -> Start:
    folder = starter.folder
    folder.remove_leftovers()
    resumed = starter.resume() if options.resume else None
    start = resumed or (
        starter.from_weights(options.weights, options.clear) if options.weights else Start()
    )
    if options.resume and not resumed:
        start.story = f"There is no whole backup in {folder.path} to resume. {start.story}"
    if files := starter.displaced(start, resumed is not None):
        whose = "later backups" if start.continues else "earlier run's backups"
        start.story += f"\nMoved the {whose} to {folder.set_aside(files)}."
    start.warnings = starter.warnings
    return start


def _introduce(
    graph: Graph, backend: Backend, dataset: Dataset, backups: Backups, seed: int, start: Start
) -> None:
    net, report = graph.net, backups.report
    report.say(*describe(backend))
    report.detail(*layer_table(graph, backend))
    for warning in dict.fromkeys(start.warnings):
        report.warn(warning)
    report.say(
        f"seed: {seed}",
        start.story,
        f"Training on {len(dataset)} images with {len(dataset.boxes)} boxes, for "
        f"{net.schedule.max_batches} iterations of {net.batch} images.",
        f"Saving {backups.folder.weights('last')} every {backups.last_every} iterations, and "
        f"numbered weights every {backups.numbered_every}. The log is {backups.folder.log}.",
    )
    if net.batch % net.subdivisions:
        least = net.batch // net.subdivisions
        report.warn(
            f"subdivisions={net.subdivisions} does not divide batch={net.batch}. All {net.batch} "
            f"images are trained, {least} or {least + 1} at a time; Darknet would train "
            f"{counted_batch(net)}."
        )
