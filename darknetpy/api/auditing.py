"""darknetpy.audit and darknetpy.apply_audit"""

import os
from collections import Counter
from typing import TYPE_CHECKING

from darknetpy import progress
from darknetpy.api.inputs import Overrides, PathLike, read_data, read_trained
from darknetpy.curate.audit.findings import (
    COLUMNS,
    Finding,
    accepted_rows,
    plan_corrections,
    write_table,
)
from darknetpy.curate.audit.page import write_audit_page
from darknetpy.curate.audit.ranking import KINDS, rank
from darknetpy.curate.audit.survey import Duplicate, survey
from darknetpy.curate.files import ProjectFiles
from darknetpy.dataset.lists import ImageLists
from darknetpy.errors import UsageError
from darknetpy.formats.outputs import OutputKind, make_folder, prepare_output, starting
from darknetpy.project.trained import data_file_of
from darknetpy.system import shell

if TYPE_CHECKING:
    import torch

OUTPUTS = {
    # With a column of decisions, it is no longer of this kind.
    "findings.csv": OutputKind("an audit's findings", starting(rb"image,line,[a-z,]*,h\n")),
    "duplicates.csv": OutputKind("an audit's duplicates", starting(rb"image,split,other,")),
    "index.html": OutputKind("an audit's page", starting(rb'.*content="darknetpy audit"')),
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

    `data` may be a project's folder, and the model is by default the project's own.
    """
    with progress.quiet(not verbose):
        file, graph, trained = read_trained(data, cfg, weights, overrides)
        project = ImageLists(file, graph.last_head.classes, graph.last_head.classes_place)
        splits = project.splits()
        difficult = project.validation().difficult if "valid" in splits else None
        names = project.names()
        project.settle(skip_bad)
        folder = make_folder(out)
        table, pairs, page = (prepare_output(folder / name, kind) for name, kind in OUTPUTS.items())

        from darknetpy.api.compute import backend_for, parse_hardware, quiet_predictor

        with backend_for(parse_hardware(device, threads, precision, kernels), False) as backend:
            predictor = quiet_predictor(graph, trained, backend)
            seen = survey(predictor, splits, difficult)
        ranked = [(suspect, seen.finding(suspect)) for suspect in rank(seen.labels, seen.found)]
        findings = [finding for _, finding in ranked]
        duplicates = seen.duplicates()
        write_table(table, COLUMNS, map(Finding.cells, findings))
        write_table(pairs, Duplicate._fields, duplicates)
        where = os.path.abspath(file.path)
        write_audit_page(page, where, names, seen, ranked, duplicates, predictor.reader)
        progress.say(
            "\n".join(
                [
                    *_summary(findings, duplicates),
                    f"Wrote {table}, {pairs} and {page}. Open that page, decide, save, and run:",
                    "  darknetpy audit -apply decisions.csv",
                ]
            )
        )
        return findings


def apply_audit(
    decisions: PathLike,
    project: PathLike | None = None,
    *,
    dry_run: bool = False,
    verbose: bool = False,
) -> list[str]:
    """Corrects the labels, as `darknetpy audit -apply` does, and says what changed.

    `decisions` is the file that an audit's page saves, which knows its project, or a findings.csv
    with only the rows to carry out.
    """
    path = os.fspath(decisions)
    with progress.quiet(not verbose):
        rows = [row for _, row in accepted_rows(path)]
        if not rows:
            progress.say(f"{path} accepts no finding, so there is nothing to change.")
            return []
        data = project or rows[0].get("data") or _project_of(rows[0]["image"], path)
        files = ProjectFiles(read_data(data_file_of(data)))
        return plan_corrections(files, path).carry_out(dry_run)


def _project_of(image: str, decisions: str) -> str:
    folder = os.path.dirname(os.path.dirname(image))
    if not os.path.isfile(os.path.join(folder, "obj.data")):
        command = shell.join(["darknetpy", "audit", "obj.data", "-apply", decisions])
        raise UsageError(f"name the project too, as in: {command}")
    return folder


def _summary(findings: list[Finding], duplicates: list[Duplicate]) -> list[str]:
    counts = Counter(finding.kind for finding in findings if finding.score >= 0.5)
    kinds = ", ".join(f"{counts[kind]:,} {kind}" for kind in KINDS)
    across = sum(pair.split != pair.other_split for pair in duplicates)
    return [
        f"Possible errors: {len(findings):,}. With a score of 0.5 or more: {kinds}.",
        f"Pairs of duplicate images: {len(duplicates):,}."
        + (f" Across splits, where they inflate the score: {across:,}." if across else ""),
    ]
