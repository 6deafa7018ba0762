"""The report's curves, as coordinates for its SVG. The browser draws the text, in any script."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.ticker import MaxNLocator

from darknetpy.evaluation.assessment import Assessment
from darknetpy.evaluation.operating_point import OperatingPoint
from darknetpy.evaluation.precision import Doubles, precision_at
from darknetpy.report.history import RunFigures

WIDTH = 460
HEIGHT = 250
COLOURS = 8
MOST_POINTS = 250  # of a line
SHARES = np.linspace(0, 1, 6)
PERCENTS = 100 * SHARES

Series = tuple[str, Doubles, Doubles]  # a name, and the values across and up


class Polyline(NamedTuple):
    name: str
    style: str
    points: str


class LineChart(NamedTuple):
    title: str
    across: str
    lines: list[Polyline]
    across_ticks: list[tuple[float, str]]
    up_ticks: list[tuple[float, str]]
    mark: float | None  # a place across
    width: int = WIDTH
    height: int = HEIGHT


def training_charts(run: RunFigures) -> list[LineChart]:
    if not np.isfinite(run.average_loss).any():
        return []
    across = _ticks(run.iteration.max(), integer=True)
    losses = [("training", run.iteration, run.average_loss)]
    if np.isfinite(run.valid_loss).any():
        losses.append(("validation", run.iteration, run.valid_loss))
    # The first losses are many times the later ones, which would lie flat on the axis.
    top = max(min(np.nanmax(loss), 3 * np.nanmedian(loss)) for _, _, loss in losses)
    charts = [_chart("Loss", "iteration", losses, across, _ticks(top))]
    if np.isfinite(run.map).any():
        scores = [("mAP on the validation list", run.iteration, 100 * run.map)]
        charts.append(_chart("Score during training", "iteration", scores, across, PERCENTS))
    return charts


def precision_chart(assessment: Assessment) -> LineChart:
    tally = assessment.tally
    matches = tally.by_class()
    recalls = np.linspace(0, 1, MOST_POINTS)
    labels = np.flatnonzero(tally.truths).tolist()
    labels.sort(key=lambda label: assessment.scores.classes[label].average_precision)
    series = []
    for label in labels:
        own = matches[label]
        curve = precision_at(own["hit"], tally.truths[label], recalls, own["count"])
        series.append((assessment.images.names[label], 100 * recalls, 100 * curve))
    title = "Precision against recall"
    if len(series) > COLOURS:
        title += f", with the {COLOURS} worst classes named"
    return _chart(title, "recall, %", series, PERCENTS, PERCENTS)


def threshold_chart(point: OperatingPoint) -> LineChart:
    curve = point.curve
    figures = {"F1": curve.f1, "precision": curve.precision, "recall": curve.recall}
    series = [(name, curve.thresholds, 100 * values) for name, values in figures.items()]
    return _chart("F1 against the threshold", "threshold", series, SHARES, PERCENTS, point.thresh)


def _ticks(top: float, integer: bool = False) -> Doubles:
    locator = MaxNLocator(6, steps=[1, 2, 2.5, 5, 10], integer=integer)
    return np.asarray(locator.tick_values(0, top or 1), np.float64)


def _chart(
    title: str,
    across: str,
    series: Sequence[Series],
    across_ticks: Doubles,
    up_ticks: Doubles,
    mark: float | None = None,
) -> LineChart:
    """Both axes run from 0 to their last tick."""

    def left(values: Doubles) -> list[float]:
        return list((WIDTH * values / across_ticks[-1]).round(1).tolist())

    def top(values: Doubles) -> list[float]:
        return list((HEIGHT * (1 - values / up_ticks[-1])).round(1).tolist())

    lines = []
    for rank, (name, x, y) in enumerate(series):
        rows = np.flatnonzero(y <= up_ticks[-1])
        # A lone point is given twice, which draws a dot.
        places = np.linspace(0, len(rows) - 1, min(2 * len(rows), MOST_POINTS))
        rows = rows[places.round().astype(int)]
        points = " ".join(f"{a},{b}" for a, b in zip(left(x[rows]), top(y[rows]), strict=True))
        lines.append(Polyline(name, f"line{rank}" if rank < COLOURS else "rest", points))
    return LineChart(
        title,
        across,
        lines,
        list(zip(left(across_ticks), map("{:,g}".format, across_ticks), strict=True)),
        list(zip(top(up_ticks), map("{:,g}".format, up_ticks), strict=True)),
        None if mark is None else left(np.array([mark]))[0],
    )
