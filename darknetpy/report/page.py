"""Putting report.html together."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from darknetpy.evaluation.assessment import Assessment
from darknetpy.pages.render import write_page
from darknetpy.report import charts
from darknetpy.report.advice import suggestions
from darknetpy.report.galleries import galleries
from darknetpy.report.history import read_figures

SIDES = (0, 8, 16, 32, 64, np.inf)  # in the net's pixels


class ClassRow(NamedTuple):
    name: str
    ap50: float | None
    ap: float | None
    boxes: int
    found: int
    false: int
    training: int | None


class SizeRow(NamedTuple):
    name: str
    recall: float
    boxes: int


def write_report(
    path: Path,
    assessment: Assessment,
    title: str,
    choices: Sequence[tuple[str, str]] = (),
    metrics: Path | None = None,
) -> None:
    """`choices` are how the model was trained, each with its reason. `metrics` is the run's CSV."""
    run = None if metrics is None else read_figures(metrics)
    write_page(
        path,
        "report.html",
        **vars(assessment) | {"images": len(assessment.tally.losses)},
        darknet_thresh=assessment.darknet_thresh,
        title=title,
        list_path=assessment.images.truths.path,
        advice=suggestions(assessment, run),
        classes=_class_rows(assessment),
        sizes=_size_rows(assessment),
        charts=[
            *(charts.training_charts(run) if run else []),
            charts.precision_chart(assessment),
            charts.threshold_chart(assessment.point),
        ],
        galleries=galleries(assessment),
        choices=choices,
    )


def _class_rows(assessment: Assessment) -> list[ClassRow]:
    """The worst first, and last those that have no score."""
    training = assessment.training
    rows = []
    for label, name in enumerate(assessment.images.names):
        boxes = int(assessment.tally.truths[label])
        counts = assessment.at_point.classes[label]
        rows.append(
            ClassRow(
                name,
                assessment.scores.classes[label].average_precision if boxes else None,
                assessment.coco.ap_by_class[label],
                boxes,
                counts.true_positives,
                counts.false_positives,
                None if training is None else int((training.boxes[:, 0] == label).sum()),
            )
        )
    return sorted(rows, key=lambda row: np.inf if row.ap50 is None else row.ap50)


def _size_rows(assessment: Assessment) -> list[SizeRow]:
    objects = assessment.objects
    rows = []
    for low, high in pairwise(SIDES):
        own = objects[(low <= objects["side"]) & (objects["side"] < high)]
        name = f"{low} and over" if high == np.inf else f"{low} to {high}"
        if len(own):
            rows.append(SizeRow(name, float(own["is_found"].mean()), len(own)))
    return rows
