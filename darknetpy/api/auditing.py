"""darknetpy.audit and darknetpy.apply_audit"""

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from darknetpy import progress
from darknetpy.api.inputs import Overrides, PathLike
from darknetpy.api.models import StoredModel
from darknetpy.api.project_model import read_project_model
from darknetpy.curate.audit.corrections import plan_corrections
from darknetpy.curate.audit.decisions import nearby_path, project_of, read_decisions
from darknetpy.curate.audit.duplicates import Duplicate, find_duplicates
from darknetpy.curate.audit.findings import COLUMNS, Finding, rows_of
from darknetpy.curate.audit.judges import judged
from darknetpy.curate.audit.survey import survey
from darknetpy.curate.lines import audit_lines
from darknetpy.curate.rejections import not_rejected
from darknetpy.dataset.index import Dataset
from darknetpy.dataset.lists import ImageLists
from darknetpy.fitting.folds import Fold, name_folds, plan_folds, train_folds
from darknetpy.formats.atomic import write_atomically
from darknetpy.formats.outputs import OutputKind, make_folder, prepare_output, starting
from darknetpy.formats.spreadsheet import csv_bytes
from darknetpy.project.project import Project

if TYPE_CHECKING:
    import torch

    HardwareWords = tuple[str | torch.device | None, int | None, str, str]

OUTPUTS = {
    # With a column of decisions, it is no longer of this kind.
    "findings.csv": OutputKind(
        "an audit's findings", starting(rb"image,line,[a-z_,]*,(h|check)\n")
    ),
    "duplicates.csv": OutputKind("an audit's duplicates", starting(rb"image,split,other,")),
}


def audit(
    data: PathLike,
    cfg: PathLike | None = None,
    weights: PathLike | None = None,
    *,
    out: PathLike = "audit",
    skip_bad: bool = False,
    device: "str | torch.device | None" = None,
    threads: int | None = None,
    precision: str = "auto",
    kernels: str = "auto",
    overrides: Overrides | None = None,
    verbose: bool = False,
) -> list[Finding]:
    """Likely label errors, the likeliest first, as `darknetpy audit` finds and writes them.

    `data` may be a project's folder, and the model is by default the project's own. If that has
    memorised its training images, they are also judged by two others, which are trained first.
    """
    with progress.quiet(not verbose):
        project, model = read_project_model(data, cfg, weights, overrides)
        model.network()  # an export may lack classes, whose every label would be suspected
        names, classes = model.naming(project.data)
        lists = ImageLists(project.data, len(names), model.place)
        splits = lists.splits()
        difficult = lists.validation().difficult if "valid" in splits else None
        lists.settle(skip_bad)
        folder = make_folder(out)
        table, pairs = (prepare_output(folder / name, kind) for name, kind in OUTPUTS.items())
        hardware = device, threads, precision, kernels
        folds = []
        if "train" in splits and _is_own(model, project):
            folds = _folds(project, splits["train"], folder, hardware, skip_bad)
        every = {image for dataset in splits.values() for image in dataset.images}
        judges = [(replace(model, weights=str(x.weights)), set(x.judged)) for x in folds]
        judges.append((model, every))
        surveys = []
        for judge, images in judges:
            with judge.running(*hardware, False, classes) as predictor:
                surveys.append(survey(predictor, splits, difficult, images))
        findings = not_rejected(judged(surveys[-1], surveys[:-1]), project.folder)
        listed = [(x, side) for side in splits for x in dict.fromkeys(splits[side].images)]
        duplicates = find_duplicates([x for x, _ in listed], [side for _, side in listed])
        where = nearby_path(project.data.path)
        rows = rows_of(findings, names, where)
        write_atomically(table, csv_bytes([COLUMNS, *rows]))
        write_atomically(pairs, csv_bytes([Duplicate._fields, *duplicates]))
        progress.say("\n".join(audit_lines(findings, duplicates, os.fspath(data), table, pairs)))
        return findings


def apply_audit(
    decisions: PathLike,
    project: PathLike | None = None,
    *,
    dry_run: bool = False,
    verbose: bool = False,
) -> list[str]:
    """Corrects the labels, as `darknetpy audit -apply` does, and says what changed.

    `decisions` is a findings.csv with a column `decision`, or with only the rows to carry out.
    """
    path = os.fspath(decisions)
    with progress.quiet(not verbose):
        rows = read_decisions(path)
        if not rows:
            progress.say(f"{path} accepts no finding, so there is nothing to change.")
            return []
        opened = Project(project or project_of(path, rows[0].cells.get("data", "")))
        return plan_corrections(opened, rows, f"the corrections of {path}").commit(dry_run)


def _is_own(model: StoredModel, project: Project) -> bool:
    own = project.model()
    return own is not None and own.weights.samefile(model.network()[1])


def _folds(
    project: Project, training: Dataset, out: Path, hardware: "HardwareWords", skip_bad: bool
) -> list[Fold]:
    """None are needed for a model that has not memorised its images."""
    plan = plan_folds(project, training)
    folds = name_folds(project, plan, training, out) if plan else []
    if plan and not all(fold.weights.is_file() for fold in folds):
        from darknetpy.api.compute import backend_for, parse_hardware

        with backend_for(parse_hardware(*hardware), True) as backend:
            train_folds(project, plan, folds, backend, skip_bad)
    return folds
