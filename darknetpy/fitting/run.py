"""`fit` in an open project, from top to bottom: plan, train, and then score and report."""

import secrets
import time
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import torch

from darknetpy import progress
from darknetpy.dataset.index import Dataset
from darknetpy.dataset.lists import ImageLists, ValidationSet
from darknetpy.errors import FileError, UsageError
from darknetpy.evaluation.assessment import Assessment, assess_predictor
from darknetpy.evaluation.precision import Scoring
from darknetpy.fitting.closing import next_lines, score_lines
from darknetpy.fitting.onward import plan_onward
from darknetpy.fitting.pace import Pacer
from darknetpy.fitting.plan import FitPlanner
from darknetpy.fitting.record import FitRecord
from darknetpy.fitting.results import PAGE, FitResult, result_of
from darknetpy.formats.atomic import write_atomically
from darknetpy.formats.datafile import DataFile, project_names
from darknetpy.formats.outputs import REPORT, prepare_output
from darknetpy.formats.text import read_text
from darknetpy.formats.weights import read_weights, write_weights
from darknetpy.graph.graph import Graph, load_graph
from darknetpy.inference.network import make_predictor
from darknetpy.model.network import Network
from darknetpy.model.parameters import load_weights
from darknetpy.ops.backend import Backend
from darknetpy.ops.devices import describe
from darknetpy.project.folder import DATA
from darknetpy.project.trained import CFG, START, WEIGHTS, trained_model
from darknetpy.recipe.choices import Wishes
from darknetpy.report.history import metrics_beside
from darknetpy.report.page import write_report
from darknetpy.training.options import TrainOptions
from darknetpy.training.results import Iteration, TrainingResult
from darknetpy.training.setup import run_training
from darknetpy.zoo.retarget import set_net

NOTE_SECONDS = 5  # between notes of the time spent
LINES = 10  # of progress, where there is no bar


class FitRun:
    def __init__(
        self, folder: Path, record: FitRecord, backend: Backend, began: float, skip_bad: bool
    ) -> None:
        """`began` is this call's start, by time.monotonic."""
        self._folder = folder
        self._record = record
        self._backend = backend
        self._origin = began - record.spent
        self._skip_bad = skip_bad
        self._cfg = folder / CFG
        self._lines = 0  # of progress, so far
        self._data = DataFile(str(folder / DATA))
        for warning in self._data.warnings:
            progress.warn(warning)
        self._dataset, self._valid = self._read_lists()

    def run(self, wishes: Wishes, seed: int | None) -> FitResult:
        record = self._record
        prepare_output(self._folder / PAGE, REPORT)
        progress.say("\n".join(describe(self._backend)))
        if record.phase == "imported":
            self._plan(wishes, secrets.randbelow(2**31) if seed is None else seed)
        else:
            progress.say(f"Going on, with {self._seconds_left() / 60:.1f} of the minutes left.")
        progress.say("\n".join(f"  {what}: {why}." for what, why in record.choices))
        trained = self._train()
        return self._finish(trained)

    def _read_lists(self) -> tuple[Dataset, ValidationSet]:
        project = ImageLists(self._data, len(project_names(self._data)))
        lists = project.training(), project.validation()
        project.settle(self._skip_bad)
        return lists

    def _spent(self) -> float:
        return time.monotonic() - self._origin

    def _seconds_left(self) -> float:
        return max(60 * self._record.minutes - self._spent(), 0)

    def _note(self) -> None:
        self._record.spent = self._spent()
        self._record.write(self._folder)

    def _plan(self, wishes: Wishes, seed: int) -> None:
        record = self._record
        lists = self._dataset, self._valid
        model = trained_model(self._data)
        if model is None:
            plan = FitPlanner(*lists, wishes, self._backend, self._seconds_left).plan(seed)
        elif replace(wishes, pretrained=None, keys={}) != Wishes():
            raise UsageError(
                f"{self._folder} has a model, {model.weights}, which fit trains on as it is. To "
                "choose another model, size or recipe, give -out a new folder."
            )
        else:
            plan = plan_onward(model, *lists, wishes, self._backend, self._seconds_left)
        if model is None and self._cfg.is_file() and not record.wishes:
            problem = "fit would write its own cfg here. Rename this one, and give it as -model."
            raise FileError(str(self._cfg), problem)
        record.wishes = asdict(wishes)
        self._note()
        write_weights(self._folder / START, plan.weights)
        write_atomically(self._cfg, plan.text.encode())
        record.phase = "planned"
        record.seed = seed
        record.frozen = plan.frozen
        record.closing = plan.closing
        record.choices = list(plan.choices)
        record.settings = plan.settings
        record.map_epochs = plan.map_epochs
        record.is_exact = True
        self._note()

    def _graph(self) -> Graph:
        return load_graph(str(self._cfg), self._record.settings)

    def _train(self) -> TrainingResult:
        record = self._record
        graph = self._graph()
        options = TrainOptions(
            weights=str(self._folder / START),
            seed=record.seed,
            # Before the first step, any backups are an earlier run's.
            resume=record.phase == "training",
            finetune=bool(record.map_epochs),
            map=bool(record.map_epochs),
            map_epochs=record.map_epochs,
            overrides=record.settings,
            freeze=record.frozen,
            keep=1,
            skip_bad=self._skip_bad,
            threads=torch.get_num_threads(),
        )
        pacer = Pacer(60 * record.minutes, record.closing, graph.net.schedule.cooldown)
        try:
            return run_training(
                self._data, graph, self._backend, options, partial(self._pace, pacer)
            )
        except KeyboardInterrupt:
            self._note()
            raise

    def _pace(self, pacer: Pacer, done: Iteration) -> int:
        record = self._record
        total = done.total
        # At a rate of 0 the learning is over, and the iterations are faster.
        if done.rate and "max_batches" not in record.wishes["keys"]:
            total = pacer.length(done.number, total, self._spent())
        is_due = record.phase != "training" or self._spent() > record.spent + NOTE_SECONDS
        if total != done.total:
            self._set_length(total)
        if total != done.total or is_due:
            record.phase = "training"
            record.is_exact &= pacer.is_exact
            self._note()
        lines = int(LINES * self._spent() / (60 * record.minutes))
        if self._lines < min(lines, LINES) and not progress.on_terminal():
            self._lines = lines
            progress.say(
                f"Iteration {done.number:,} of {total:,}: average loss {done.average_loss:.3f}, "
                f"with {self._seconds_left() / 60:.1f} minutes left."
            )
        return total

    def _set_length(self, iterations: int) -> None:
        if self._record.settings:
            self._record.settings["max_batches"] = str(iterations)
        else:
            self._set_keys({"max_batches": str(iterations)})

    def _set_keys(self, keys: dict[str, str]) -> None:
        text = set_net(read_text(str(self._cfg), "cfg file"), str(self._cfg), keys)
        write_atomically(self._cfg, text.encode())

    def _finish(self, trained: TrainingResult) -> FitResult:
        record = self._record
        weights = self._folder / WEIGHTS
        write_weights(weights, read_weights(str(trained.weights)))
        assessment = self._assess(weights)
        keys = assessment.point.cfg_keys()
        self._set_keys({key: record.wishes["keys"].get(key, keys[key]) for key in keys})
        metrics = metrics_beside(trained.weights, self._cfg)
        write_report(self._folder / PAGE, assessment, WEIGHTS, record.choices, metrics)
        record.phase = "finished"
        record.scores = {
            "map": assessment.scores.mean_average_precision,
            "ap50": assessment.coco.ap50 or 0,
            "ap": assessment.coco.ap or 0,
            "f1": assessment.at_point.f1,
        }
        self._note()
        result = result_of(self._folder, record)
        flags = [*self._device_flags(), *(["-skip_bad"] if self._skip_bad else [])]
        lines = [*score_lines(result, trained, assessment), *next_lines(result, record, flags)]
        progress.say("\n".join(lines))
        return result

    def _assess(self, weights: Path) -> Assessment:
        network = Network(load_graph(str(self._cfg)), seed=None)
        load_weights(network, str(weights), backbone_allowed=False)
        backend = replace(self._backend, dtype=torch.float32)
        predictor = make_predictor(network.to(backend.device), backend)
        return assess_predictor(predictor, self._valid, self._dataset, Scoring())

    def _device_flags(self) -> list[str]:
        backend = self._backend
        flags = ["-i", str(backend.device.index)] if backend.on_gpu else ["-nogpu"]
        flags += ["-precision", backend.precision]
        if backend.kernels is None or (backend.on_gpu and not backend.use_cudnn):
            flags += ["-kernels", "native" if backend.kernels else "torch"]
        return flags
