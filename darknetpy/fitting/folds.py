"""Models for `audit`, each trained on half of the training images so as to judge the other half.

A model that has seen an image many times repeats its labels, the wrong ones too.
"""

import hashlib
import os
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from darknetpy import progress
from darknetpy.dataset.index import Dataset
from darknetpy.dataset.twins import Twins
from darknetpy.fitting import runs
from darknetpy.fitting.pace import Pacer
from darknetpy.fitting.record import FitRecord
from darknetpy.formats.atomic import write_atomically
from darknetpy.formats.datafile import DataFile
from darknetpy.formats.outputs import make_folder
from darknetpy.graph.graph import load_graph
from darknetpy.project import layout
from darknetpy.project.project import Project, TrainedModel
from darknetpy.recipe.schedule import LEAST_ITERATIONS, cooldown_keys, whole_epochs

if TYPE_CHECKING:
    from darknetpy.ops.backend import Backend
    from darknetpy.training.results import Iteration

MEMORISING_EPOCHS = 12  # with fewer, the project's own model is the better judge
SHARE = 0.4  # of the fits' time and iterations, for each fold. The rest is for detecting


class Fold(NamedTuple):
    weights: Path
    trained: list[str]
    judged: list[str]


@dataclass(frozen=True)
class FoldPlan:
    model: TrainedModel
    start: Path  # weights that have seen none of the project's images
    record: FitRecord  # of the first fit that led to the model
    iterations: int  # for each fold
    seconds: float


def plan_folds(project: Project, dataset: Dataset) -> FoldPlan | None:
    """None if the project's model is to judge its own training images."""
    model = project.model()
    latest = FitRecord.read(project.folder)
    assert model is not None
    start = project.folder / (layout.FIRST_START if latest and latest.trains_on else layout.START)
    if latest is None or latest.phase != "finished" or not start.is_file():
        progress.notice(
            "this model did not begin with fit, so it judges its own training images. It will "
            "miss the errors that it has learnt."
        )
        return None
    taken = [x for x in runs.history(project) if x.phase == "finished" and x.is_taken]
    first = max((place for place, x in enumerate(taken) if not x.trains_on), default=0)
    records = [x for x in taken[first:] if x.run <= latest.run] or [latest]
    net = load_graph(str(model.cfg)).net
    further = sum(int(x.settings["max_batches"]) for x in records if x.trains_on)
    iterations = net.schedule.max_batches + further
    if len(dataset) < 2 or whole_epochs(dataset, net, iterations * net.batch) < MEMORISING_EPOCHS:
        return None
    own = max(round(SHARE * iterations), LEAST_ITERATIONS)
    return FoldPlan(model, start, records[0], own, SHARE * sum(x.spent for x in records))


def name_folds(project: Project, plan: FoldPlan, dataset: Dataset, folder: Path) -> list[Fold]:
    """Their weights may be there already. Those last until the model or a list changes."""
    halves = _halves(list(dict.fromkeys(dataset.images)))
    places = {image: row for row, image in enumerate(dataset.images)}
    state = runs.state_of(project, plan.model) + str([places[x] for x in halves[0]])
    stem = hashlib.sha256(state.encode()).hexdigest()[:16]
    return [Fold(folder / f"fold_{stem}_{i}.weights", halves[i], halves[1 - i]) for i in (0, 1)]


def train_folds(
    project: Project, plan: FoldPlan, folds: list[Fold], backend: "Backend", skip_bad: bool
) -> None:
    progress.say(
        "The model knows its training labels by heart, so two others each learn half, and judge "
        f"the rest. That takes up to {2 * plan.seconds / 60:.1f} minutes."
    )
    folder = make_folder(folds[0].weights.parent)
    for stale in set(folder.glob("fold_*_[01].weights")) - {fold.weights for fold in folds}:
        stale.unlink()
    for fold in folds:
        if not fold.weights.is_file():
            with tempfile.TemporaryDirectory(prefix="darknetpy-") as scratch:
                data = _data_file(project, fold.trained, Path(scratch))
                write_atomically(fold.weights, _train(data, plan, backend, skip_bad).read_bytes())


def _halves(images: list[str]) -> tuple[list[str], list[str]]:
    """Twins stay together, except in a group so large that it must be cut."""
    halves: tuple[list[str], list[str]] = [], []
    most = max(len(images) // 2, 1)
    for group in sorted(Twins(images).groups(), key=len, reverse=True):
        for start in range(0, len(group), most):
            min(halves, key=len).extend(images[row] for row in group[start : start + most])
    return halves


def _data_file(project: Project, images: list[str], folder: Path) -> DataFile:
    keys = {"train": str(folder / "train.txt"), "backup": str(folder)}
    for key in "names", "unlabelled":
        if entry := project.data.file(key):
            keys[key] = os.path.abspath(entry.value)
    Path(keys["train"]).write_bytes(os.fsencode("\n".join(map(os.path.abspath, images))))
    path = folder / layout.DATA
    path.write_bytes(os.fsencode("\n".join(f"{key} = {value}" for key, value in keys.items())))
    return DataFile(str(path))


def _train(data: DataFile, plan: FoldPlan, backend: "Backend", skip_bad: bool) -> Path:
    import torch

    from darknetpy.training.options import TrainOptions
    from darknetpy.training.setup import run_training

    keys = {"max_batches": plan.iterations, **cooldown_keys(plan.iterations)}
    settings = {key: str(value) for key, value in keys.items() if value is not None}
    graph = load_graph(str(plan.model.cfg), settings)
    options = TrainOptions(
        weights=str(plan.start),
        seed=plan.record.seed,
        overrides=settings,
        freeze=plan.record.frozen,
        keep=1,
        skip_bad=skip_bad,
        threads=torch.get_num_threads(),
    )
    pacer = Pacer(plan.seconds, 0, graph.net.schedule.cooldown)
    began = time.monotonic()

    def pace(done: "Iteration") -> int:
        bar.set_total(done.total)
        bar.advance()
        return min(pacer.length(done.number, done.total, time.monotonic() - began), plan.iterations)

    with torch.inference_mode(False), progress.bar("training", plan.iterations, unit="it") as bar:
        return run_training(data, graph, backend, options, pace).weights
