"""Everything before the first step. Every file is checked here, so that no mistake waits.

Of several ranks, only the first touches the backup folder, which other machines may not have.
"""

import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from darknetpy import distributed, machine
from darknetpy.dataset.index import Dataset
from darknetpy.dataset.project import Project, ValidationSet
from darknetpy.errors import FileError, Place
from darknetpy.formats.datafile import DataFile
from darknetpy.formats.image import write_image
from darknetpy.formats.resume import Progress
from darknetpy.graph.graph import Graph
from darknetpy.loader.batches import Loader
from darknetpy.loader.plan import Planner
from darknetpy.loader.sheet import draw_sheet
from darknetpy.loader.windows import epoch_size
from darknetpy.model.network import Network
from darknetpy.ops.backend import Backend
from darknetpy.selfcheck import ensure_kernels_work
from darknetpy.training import recipe
from darknetpy.training.backups import Backups
from darknetpy.training.ending import conclude
from darknetpy.training.folder import BackupFolder
from darknetpy.training.freezing import freeze
from darknetpy.training.history import History, claim_names, require_tensorboard
from darknetpy.training.keeper import Keeper
from darknetpy.training.lock import exclusive
from darknetpy.training.loop import Training
from darknetpy.training.opening import introduce
from darknetpy.training.options import Options
from darknetpy.training.plan import plan_of, with_epochs
from darknetpy.training.report import Report
from darknetpy.training.results import TrainingResult
from darknetpy.training.scorer import Scorer
from darknetpy.training.start import Start, Starter
from darknetpy.training.step import Stepper

SHEET = Path("augmented.jpg")


@contextmanager
def prepare(
    data: DataFile, graph: Graph, backend: Backend, options: Options
) -> Iterator[Training | TrainingResult]:
    """Holds the backup folder's lock while it is open. A finished run gives its result instead."""
    if options.tensorboard:
        require_tensorboard()
    check_sizes(graph)
    setup = _Setup(data, graph, backend, options)
    with ExitStack() as held:
        start = setup.choose_start(held)
        prepared = setup.recall_result(start) if start.is_finished else setup.build(start, held)
        del start  # and its copy of the weights
        yield prepared


class _Setup:
    def __init__(self, data: DataFile, graph: Graph, backend: Backend, options: Options) -> None:
        self.data, self.backend, self.options = data, backend, options
        self.dataset, self.validation = _read_project(data, graph, options)
        if options.epochs:
            samples = epoch_size(self.dataset, graph.net)
            graph = with_epochs(graph, options.epochs, samples, options.overridden)
        self.graph, self.plan = graph, plan_of(data, graph, self.dataset)
        self.folder = backup_folder(data, graph, options)
        self.report = Report(self.folder.log if distributed.is_leader() else None, options.quiet)
        seed = secrets.randbelow(2**31) if options.seed is None else options.seed
        self.seed = distributed.broadcast(seed)
        self.network = Network(graph, self.seed)
        self.starter = Starter(self.network, self.folder, self.plan.last_every, options)

    def choose_start(self, held: ExitStack) -> Start:
        if not distributed.is_leader():
            return distributed.broadcast(Start("rank 0's"))
        self.folder.create()
        held.enter_context(exclusive(self.folder.lock))
        self.folder.remove_leftovers()
        return distributed.broadcast(self.starter.choose())

    def recall_result(self, start: Start) -> TrainingResult:
        self.report.say("This run has already finished.")
        return conclude(self.folder, self.graph.net, start.progress(self.seed), True, self.report)

    def build(self, start: Start, held: ExitStack) -> Training:
        """What can still fail comes first, so that a mistake leaves earlier backups in place."""
        options, before = self.options, start.progress(self.seed)
        frozen, freezing = freeze(self.network, options.freeze, start)
        done = replace(before, recipe=self._recipe(frozen))
        ensure_kernels_work(self.graph, self.backend)
        stepper = self._stepper(start, done)
        loader, scorer = self._loader(stepper, done), self._scorer()
        keeper = sheet = None
        if distributed.is_leader():
            sheet = self._draw_sheet(done) if options.show_imgs else None
            keeper = self._keeper(start, stepper, held)
        best = self._recall_best(scorer, before, done)
        done = distributed.broadcast(done)
        training = Training(
            self.plan, options, self.folder, done, stepper, loader, scorer, keeper, self.report
        )
        story = [line for line in (start.story, freezing, best, sheet) if line]
        introduce(training, story, before, self.starter.warnings)
        return training

    def _recipe(self, frozen: int) -> dict[str, str]:
        parts = recipe.recipe_of(self.graph, self.dataset, self.backend) | {"-freeze": str(frozen)}
        if self.validation:
            parts["valid"] = recipe.dataset_digest(self.validation.truths)
            parts["-iou_thresh"] = str(self.options.scoring.iou_thresh)
        recipe.check_ranks(parts)
        return parts

    def _stepper(self, start: Start, done: Progress) -> Stepper:
        labels, classes = self.dataset.boxes[:, 0].astype(int), self.graph.last_head.classes
        self.network.balance_classes(np.bincount(labels, minlength=classes).tolist())
        network = self.network.to(self.backend.device)
        stepper = Stepper(network, self.backend, done.seed, self.options.launching, done.step)
        if start.state:
            stepper.optimiser.load_state(start.state.arrays)
        return stepper

    def _loader(self, stepper: Stepper, done: Progress) -> Loader:
        options, cache = self.options, self.options.cache_bytes
        cache = stepper.cache_limit() if cache is None else cache // distributed.local_size()
        threads = options.threads or machine.cores()
        return Loader(self.graph, self.dataset, done.seed, threads, cache, options.augment)

    def _scorer(self) -> Scorer | None:
        if self.validation is None or self.options.map_epochs is None:
            return None
        interval = int(self.options.map_epochs * self.plan.samples / self.plan.batch)
        return Scorer(self.graph, self.backend, self.validation, self.options.scoring, interval)

    def _draw_sheet(self, done: Progress) -> str:
        head, entry = self.graph.last_head, self.data.file("names")
        has_names = entry and Path(entry.value).is_file()
        names = self.data.names(head.classes, head.classes_place) if has_names else None
        sheet = draw_sheet(self.graph, self.dataset, names, done.seed, self.options.augment)
        write_image(SHEET, sheet)
        return f"{SHEET} shows the run's first images, augmented, with their boxes."

    def _keeper(self, start: Start, stepper: Stepper, held: ExitStack) -> Keeper:
        folder, report = self.folder, self.report
        files = held.enter_context(claim_names(folder, self.starter.warnings.append))
        self.starter.make_room(start, files)
        history = History(files, folder.stem, start.iteration, self.plan.iterations, report.warn)
        if self.options.tensorboard:
            history.open_tensorboard(folder.tensorboard, start.iteration)
        return Keeper(Backups(folder, self.options.keep, report), history, stepper)

    def _recall_best(self, scorer: Scorer | None, before: Progress, done: Progress) -> str | None:
        """Earlier scores count only if they were made in the same way."""
        keys = "valid", "-iou_thresh"
        is_same = all(before.recipe.get(key) == done.recipe.get(key) for key in keys)
        if not is_same:
            done.peak_map, done.stale_scores = None, 0
        if scorer and distributed.is_leader():
            return scorer.recall_best(self.folder.weights("best"), done, is_same)
        done.best_map = None
        return None


def check_sizes(graph: Graph) -> None:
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


def backup_folder(data: DataFile, graph: Graph, options: Options) -> BackupFolder:
    path, place = data.base.apply("backup"), Place(data.path)
    if options.backup:
        path, place = options.backup, Place("-backup")
    elif entry := data.file("backup"):
        path, place = entry.value, entry.place
    return BackupFolder(Path(path), Path(graph.path).stem, place)
