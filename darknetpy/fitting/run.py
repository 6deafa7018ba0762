"""`fit` in an open project, from top to bottom: plan, train, and then score and report."""

import secrets
import time
from dataclasses import replace
from functools import partial

import torch

from darknetpy import progress
from darknetpy.evaluation.assessment import Assessment, assess, beats
from darknetpy.evaluation.holdout import read_holdout
from darknetpy.fitting import runs
from darknetpy.fitting.pace import Pacer
from darknetpy.fitting.plan import plan_fit
from darknetpy.fitting.record import FitRecord
from darknetpy.fitting.results import FitResult, result_of
from darknetpy.formats.atomic import write_atomically
from darknetpy.formats.licence import licence_of
from darknetpy.formats.outputs import make_folder
from darknetpy.formats.weights import read_weights, write_weights
from darknetpy.graph.cfg import Cfg
from darknetpy.graph.graph import load_graph
from darknetpy.inference.network import make_predictor
from darknetpy.inference.predictor import Predictor
from darknetpy.model.parameters import load_network
from darknetpy.ops.backend import Backend
from darknetpy.ops.devices import describe
from darknetpy.project.layout import CFG, DATA, REPORT, START, WEIGHTS
from darknetpy.project.project import Project, TrainedModel
from darknetpy.report.history import metrics_beside
from darknetpy.report.page import write_report
from darknetpy.system import shell
from darknetpy.training.checkpoint.folder import backup_folder
from darknetpy.training.initial.heads import unlearnt_classes
from darknetpy.training.options import TrainOptions
from darknetpy.training.results import Iteration, TrainingResult
from darknetpy.training.setup import run_training

NOTE_SECONDS = 5  # between notes of the time spent
LINES = 10  # of progress, where there is no bar


class FitRun:
    def __init__(
        self, project: Project, record: FitRecord, backend: Backend, began: float, skip_bad: bool
    ) -> None:
        """`began` is this call's start, by time.monotonic."""
        self._project = project
        self._record = record
        self._backend = backend
        self._origin = began - record.spent
        self._skip_bad = skip_bad
        self._folder = runs.run_folder(project, record)
        self._cfg = self._folder / CFG
        self._lines = 0  # of progress, so far
        for warning in project.data.warnings:
            progress.warn(warning)
        self._lists = read_holdout(project.data, skip_bad)

    def run(self, seed: int | None) -> FitResult:
        record = self._record
        progress.say("\n".join(describe(self._backend)))
        if record.phase == "imported":
            self._plan(secrets.randbelow(2**31) if seed is None else seed)
        else:
            progress.say(f"Going on, with {self._seconds_left() / 60:.1f} of the minutes left.")
        progress.say("\n".join(f"  {what}: {why}." for what, why in record.choices))
        return self._finish(self._train())

    def _spent(self) -> float:
        return time.monotonic() - self._origin

    def _seconds_left(self) -> float:
        return max(60 * self._record.minutes - self._spent(), 0)

    def _note(self) -> None:
        self._record.spent = self._spent()
        self._record.write(self._folder)

    def _plan(self, seed: int) -> None:
        record = self._record
        project = self._project
        lists = self._lists
        assert lists.training is not None
        model = project.model()
        record.state = runs.state_of(project, model)
        options = runs.options_to_plan(project, record)
        plan = plan_fit(
            options, lists.training, lists.valid, model, self._backend, self._seconds_left, seed
        )
        make_folder(self._folder)
        write_weights(self._folder / START, plan.weights)
        write_atomically(self._cfg, plan.text.encode())
        record.phase = "planned"
        record.seed = seed
        record.frozen = plan.frozen
        record.closing = plan.closing
        record.choices = list(plan.choices)
        record.settings = plan.settings
        self._note()

    def _train(self) -> TrainingResult:
        """No score picks a checkpoint, so the validation images stay fit to judge the result."""
        record = self._record
        graph = load_graph(str(self._cfg), record.settings)
        options = TrainOptions(
            weights=str(self._folder / START),
            seed=record.seed,
            resume=record.phase == "training",
            finetune=record.trains_on,
            overrides=record.settings,
            freeze=record.frozen,
            backup=str(self._folder),
            keep=1,
            skip_bad=self._skip_bad,
            threads=torch.get_num_threads(),
        )
        pacer = Pacer(60 * record.minutes, record.closing, graph.net.schedule.cooldown)
        pace = partial(self._pace, pacer)
        try:
            return run_training(self._project.data, graph, self._backend, options, pace)
        except KeyboardInterrupt:
            self._note()
            raise

    def _pace(self, pacer: Pacer, done: Iteration) -> int:
        record = self._record
        total = done.total
        # At a rate of 0 the learning is over, and the iterations are faster.
        if done.rate and "max_batches" not in record.options.keys:
            total = pacer.length(done.number, total, self._spent())
        is_due = record.phase != "training" or self._spent() > record.spent + NOTE_SECONDS
        if total != done.total and record.trains_on:
            record.settings["max_batches"] = str(total)
        elif total != done.total:
            self._write_cfg(self._read_cfg().with_net({"max_batches": total}))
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

    def _read_cfg(self) -> Cfg:
        return Cfg.read(str(self._cfg))

    def _write_cfg(self, cfg: Cfg) -> None:
        write_atomically(self._cfg, cfg.text.encode())

    def _finish(self, trained: TrainingResult) -> FitResult:
        record = self._record
        project = self._project
        predictor = self._predictor(TrainedModel(self._cfg, trained.weights))
        new = assess(predictor, self._lists, tune=True, fixed=record.options.keys)
        self._write_cfg(self._read_cfg().with_net(new.selection.cfg_keys()))
        former = project.model() if record.trains_on else None
        old = assess(self._predictor(former), self._lists) if former else None
        kept = old if former and old and not beats(new, old, _unlearnt(former)) else new
        record.is_taken = kept is new
        record.scores = kept.figures()
        record.command = self._command()
        self._write_report(kept, old, trained)
        record.phase = "finished"
        record.source_state = runs.source_state(project)
        record.spent = self._spent()
        if record.is_taken:
            record.state = runs.state_of(project, TrainedModel(self._cfg, trained.weights))
            runs.take_model(project, record, trained.weights)
        record.write(self._folder)
        self._remove_checkpoints()
        result = result_of(project, record)
        progress.say("\n".join(self._closing_lines(result, new, old, trained)))
        return result

    def _predictor(self, model: TrainedModel) -> Predictor:
        network = load_network(load_graph(str(model.cfg)), str(model.weights))
        backend = replace(self._backend, dtype=torch.float32)
        return make_predictor(network.to(backend.device), backend)

    def _write_report(
        self, kept: Assessment, old: Assessment | None, trained: TrainingResult
    ) -> None:
        """Of the model that the project is left with."""
        record = self._record
        page = self._folder / REPORT
        licence = licence_of(self._read_cfg().text)
        if not record.is_taken:
            write_report(page, kept, "the model from before this run", licence=licence)
            return
        remark = "" if record.is_exact else "  # not bit for bit, since its length changed late"
        write_report(
            page,
            kept,
            WEIGHTS,
            record.choices,
            metrics_beside(trained.weights, self._cfg),
            iterations=trained.iterations,
            repeat=record.command + remark,
            before=old,
            licence=licence,
        )

    def _remove_checkpoints(self) -> None:
        backups = backup_folder(self._project.data, load_graph(str(self._cfg)), str(self._folder))
        spent = [path for name, path in backups.saved().items() if name != "final"]
        spent += [backups.side_file, backups.fallback]
        if self._record.is_taken:
            spent.append(self._folder / START)  # which the project now has
        for path in spent:
            path.unlink(missing_ok=True)

    def _command(self) -> str:
        """It repeats the run, in the project's folder."""
        record = self._record
        backend = self._backend
        words = ["darknetpy", "detector", "train", DATA, CFG, START, "-seed", str(record.seed)]
        if record.frozen:
            words += ["-freeze", str(record.frozen)]
        if record.trains_on:
            words.append("-finetune")
        for key, value in record.settings.items():
            words += ["-set", f"{key}={value}"]
        words += ["-threads", str(torch.get_num_threads()), "-precision", backend.precision]
        words += ["-i", str(backend.device.index)] if backend.on_gpu else ["-nogpu"]
        if backend.kernels is None or (backend.on_gpu and not backend.use_cudnn):
            words += ["-kernels", "native" if backend.kernels else "torch"]
        if self._skip_bad:
            words.append("-skip_bad")
        return shell.join(words)

    def _closing_lines(
        self, result: FitResult, new: Assessment, old: Assessment | None, trained: TrainingResult
    ) -> list[str]:
        if old is None:
            lines = [new.headline.line()]
        elif self._record.is_taken:
            lines = [f"{new.headline.line()} It was {old.headline.score or 0:.1%}."]
        else:
            lines = [
                f"Nothing beat the project's model, so it stays. This run's is {trained.weights}.",
                old.headline.line(),
            ]
        command = shell.join(["darknetpy", "detect", str(self._project.folder), "photo.jpg"])
        return [*lines, f"Open {result.report} to see its mistakes. To use it:", f"  {command}"]


def _unlearnt(model: TrainedModel) -> list[int]:
    return unlearnt_classes(read_weights(str(model.weights)).values, load_graph(str(model.cfg)))
