"""Putting report.html together."""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from darknetpy.evaluation.assessment import Assessment
from darknetpy.evaluation.counts import ClassCount
from darknetpy.pages.render import write_page
from darknetpy.report import charts
from darknetpy.report.advice import suggestions
from darknetpy.report.galleries import galleries
from darknetpy.report.history import read_figures

SIDES = (0, 8, 16, 32, 64, np.inf)  # in the net's pixels
MOST_MISCOUNTS = 2000
# The folders of an absolute path, which may hold the user's name, and spaces.
FOLDERS = re.compile(r"""(?<![^\s'"(=])(?:[A-Za-z]:)?[/\\](?=\S)(?:.*[/\\])?""")


class ClassRow(NamedTuple):
    name: str
    ap: float | None
    thresh: float
    found: int
    false: int
    training: int | None
    counts: ClassCount


class SizeRow(NamedTuple):
    name: str
    found: int
    boxes: int


def write_report(
    path: Path,
    assessment: Assessment,
    title: str,
    choices: Sequence[tuple[str, str]] = (),
    metrics: Path | None = None,
    *,
    iterations: int | None = None,
    repeat: str | None = None,
    before: Assessment | None = None,
    licence: str | None = None,
) -> None:
    """`choices` are how the model was trained, each with its reason. `metrics` is the run's CSV.

    `iterations` is the length that the run came to, `repeat` the command that repeats it in the
    project's folder, and `before` the model that it replaced.
    """
    run = None if metrics is None else read_figures(metrics)
    headline = assessment.headline
    miscounts = assessment.counts.miscounts[:MOST_MISCOUNTS]
    write_page(
        path,
        "report.html",
        **vars(assessment),
        title=title,
        advice=suggestions(assessment, run),
        classes=_class_rows(assessment),
        sizes=_size_rows(assessment),
        miscounts=[(Path(each.image).name, each) for each in miscounts],
        charts=[
            *(charts.training_charts(run) if run else []),
            charts.precision_chart(headline),
            charts.threshold_chart(headline, assessment.selection.thresh),
        ],
        galleries=galleries(assessment),
        choices=[[FOLDERS.sub("", text) for text in choice] for choice in choices],
        iterations=iterations,
        repeat=repeat,
        before=before and before.headline,
        licence=licence,
    )


def _class_rows(assessment: Assessment) -> list[ClassRow]:
    """The worst first, and last those that have no score."""
    names = assessment.images.names
    training = assessment.lists.training
    trained = training and np.bincount(training.boxes[:, 0].astype(int), minlength=len(names))
    thresholds = assessment.selection.thresh_of(np.arange(len(names))).tolist()
    rows = [
        ClassRow(
            name,
            assessment.headline.classes[label],
            thresholds[label],
            assessment.at_thresh.classes[label].true_positives,
            assessment.at_thresh.classes[label].false_positives,
            int(trained[label]) if isinstance(trained, np.ndarray) else None,
            assessment.counts.classes[label],
        )
        for label, name in enumerate(names)
    ]
    return sorted(rows, key=lambda row: np.inf if row.ap is None else row.ap)


def _size_rows(assessment: Assessment) -> list[SizeRow]:
    objects = assessment.objects
    rows = []
    for low, high in pairwise(SIDES):
        own = objects[(low <= objects["side"]) & (objects["side"] < high)]
        name = f"{low} and over" if high == np.inf else f"{low} to {high}"
        if len(own):
            rows.append(SizeRow(name, int(own["is_found"].sum()), len(own)))
    return rows
