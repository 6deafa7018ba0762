"""The report's curves, as coordinates for its SVG. The browser draws the text, in any script."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.ticker import MaxNLocator

from darknetpy.evaluation.headline import Headline
from darknetpy.evaluation.precision import Doubles, precision_at
from darknetpy.evaluation.thresholds import overall, sweep
from darknetpy.report.history import RunFigures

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
    """Places are in percent of the plot, so that it can stretch while its text does not."""

    title: str
    across: str
    lines: list[Polyline]
    across_ticks: list[tuple[float, str]]
    up_ticks: list[tuple[float, str]]
    mark: float | None  # a place across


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
        scores = [("Darknet's mAP on the validation list", run.iteration, 100 * run.map)]
        charts.append(_chart("mAP during training", "iteration", scores, across, PERCENTS))
    return charts


def precision_chart(headline: Headline) -> LineChart:
    recalls = np.linspace(0, 1, MOST_POINTS)
    boxes = headline.boxes
    series = []
    for label in headline.worst_first():
        curve = precision_at(headline.by_class[label]["hit"], boxes[label], recalls)
        series.append((headline.scored.images.names[label], 100 * recalls, 100 * curve))
    title = "Precision against recall"
    if len(series) > COLOURS:
        title += f", with the {COLOURS} worst classes named"
    return _chart(title, "recall, %", series, PERCENTS, PERCENTS)


def threshold_chart(headline: Headline, thresh: float) -> LineChart:
    matches = np.concatenate(headline.by_class)
    curve = overall(sweep(matches, headline.scored.images.truths, headline.places))
    figures = {"F1": curve.f1, "precision": curve.precision, "recall": curve.recall}
    series = [(name, curve.thresholds, 100 * values) for name, values in figures.items()]
    return _chart(
        "F1 against one threshold for all classes", "threshold", series, SHARES, PERCENTS, thresh
    )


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
        return list((100 * values / across_ticks[-1]).round(2).tolist())

    def top(values: Doubles) -> list[float]:
        return list((100 * (1 - values / up_ticks[-1])).round(2).tolist())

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
