"""Carrying out a plan: building a Trainer's parts, running it, and closing them."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from darknetpy.dataset.files import project_files
from darknetpy.errors import FileError
from darknetpy.evaluation.precision import Scoring
from darknetpy.formats.datafile import DataFile
from darknetpy.formats.image import write_image
from darknetpy.formats.outputs import PICTURE, prepare_output
from darknetpy.graph.graph import Graph, load_graph
from darknetpy.loader.batches import Loader
from darknetpy.loader.sheet import draw_sheet
from darknetpy.ops.backend import Backend
from darknetpy.selfcheck import ensure_kernels_work
from darknetpy.training.checkpoint.checkpointer import Checkpointer
from darknetpy.training.checkpoint.fingerprint import check_ranks, fingerprint_of
from darknetpy.training.checkpoint.folder import backup_folder
from darknetpy.training.conclusion import conclude_again
from darknetpy.training.initial.batch_norm import first_images, remeasure
from darknetpy.training.logs import tensorboard
from darknetpy.training.logs.console import Console
from darknetpy.training.logs.history import History
from darknetpy.training.logs.record import write_record
from darknetpy.training.options import TrainOptions
from darknetpy.training.plan import RunPlan, plan_run
from darknetpy.training.results import Pace, TrainingResult
from darknetpy.training.step.cuda_graph_check import choose_cuda_graphs
from darknetpy.training.step.partial_labels import PartialLabels
from darknetpy.training.step.stepper import Stepper
from darknetpy.training.trainer import Trainer
from darknetpy.training.validation import Validator

SHEET = Path("augmented.jpg")


def run_training(
    data: DataFile, graph: Graph, backend: Backend, options: TrainOptions, pace: Pace | None = None
) -> TrainingResult:
    """Whoever paces a run also tells the user of it, so then only warnings are shown."""
    if options.tensorboard:
        tensorboard.require()
    folder = backup_folder(data, graph, options.backup)
    console = Console(folder.log, quiet=options.verbose == "brief", silent=pace is not None)
    if options.cudnn_benchmark:
        backend = _with_cudnn_benchmark(backend, console)
    needs_tile = graph.net.tile and not load_graph(graph.path).net.tile
    # The folder is locked before its checkpoints are read.
    with closing(Checkpointer(folder, options.keep, console, needs_tile)) as checkpointer:
        plan = plan_run(data, graph, backend, options)
        fingerprint = fingerprint_of(plan)
        validator = _make_validator(plan)
        if plan.start.is_finished:
            return conclude_again(plan, fingerprint, validator, checkpointer, console)

        # What can still fail comes first, so that a mistake leaves earlier backups in place.
        check_ranks(fingerprint)
        ensure_kernels_work(plan.graph, backend)
        cuda_graphs, graphs_story = choose_cuda_graphs(
            plan.network.graph, backend, options.cuda_graphs
        )
        loader = _make_loader(plan)
        stepper = _make_stepper(plan, loader, cuda_graphs)
        cache_limit = None if options.cache_gb is None else plan.cache_bytes
        augmentation_story = stepper.augment_for(loader, cache_limit)
        story = [plan.start.story, plan.frozen.story, graphs_story, augmentation_story]
        if options.show_imgs and checkpointer.is_active:
            prepare_output(SHEET, PICTURE, project_files(data))
            story.append(_draw_sheet(plan))

        with closing(History(folder, console.warn, chart_here=pace is None)) as history:
            story.insert(1, checkpointer.make_room(plan.start, history.files))
            if checkpointer.is_active:
                _keep_record(data, plan, console)
            history.begin(plan.start.state.iteration, plan.iterations, options.tensorboard)
            trainer = Trainer(
                plan, loader, stepper, validator, checkpointer, history, console, pace
            )
            return trainer.run(fingerprint, story)


def _keep_record(data: DataFile, plan: RunPlan, console: Console) -> None:
    seed = plan.start.state.seed
    try:
        write_record(plan.folder.record, data.path, plan.graph.path, plan.names, plan.options, seed)
    except FileError as error:
        console.warn(f"{error} The run goes on without a record of its cfg and command line.")


def _with_cudnn_benchmark(backend: Backend, console: Console) -> Backend:
    if not backend.on_gpu or (backend.kernels and not backend.use_cudnn):
        console.warn("-cudnn_benchmark has no effect: this run does not use cuDNN.")
        return backend
    console.warn(
        "with -cudnn_benchmark, neither a seeded run nor a resumed one repeats bit for bit, and "
        "the first step at each size is slow."
    )
    return replace(backend, cudnn_benchmark=True)


def _make_stepper(plan: RunPlan, loader: Loader, cuda_graphs: bool) -> Stepper:
    labels = plan.dataset.boxes[:, 0].astype(int)
    counts = np.bincount(labels, minlength=plan.graph.last_head.classes)
    plan.network.balance_classes(counts.tolist())
    network = plan.network.to(plan.backend.device)
    state = plan.start.state
    if (count := plan.graph.net.remeasure_bn) and state.iteration == 0 and not plan.start.is_exact:
        remeasure(network, first_images(loader, count))
    labelled = plan.dataset.labelled
    partial = None if labelled is None else PartialLabels(labelled, loader.planner)
    stepper = Stepper(
        network, plan.backend, state.seed, plan.memory, cuda_graphs, state.step, partial
    )
    stepper.load_optimiser_state(plan.start.optimiser_state)
    plan.start.optimiser_state.clear()  # which is as large as the weights
    return stepper


def _make_loader(plan: RunPlan) -> Loader:
    seed = plan.start.state.seed
    augment = plan.options.augment
    return Loader(plan.graph, plan.dataset, seed, plan.loader_threads, plan.cache_bytes, augment)


def _make_validator(plan: RunPlan) -> Validator | None:
    if plan.validation is None:
        return None
    thresh = plan.graph.net.detect_thresh if plan.options.thresh is None else plan.options.thresh
    scoring = Scoring(plan.options.iou_thresh, thresh)
    return Validator(plan.graph, plan.backend, plan.validation, scoring)


def _draw_sheet(plan: RunPlan) -> str:
    seed = plan.start.state.seed
    write_image(SHEET, draw_sheet(plan.graph, plan.dataset, plan.names, seed, plan.options.augment))
    return f"{SHEET} shows the run's first images, augmented, with their boxes."
