"""Draws a run's metrics.csv. In mid-run it is a process of its own, so no step waits for the GIL:

python -m darknetpy.training.logs.chart METRICS MAX_BATCHES PICTURE...
"""

import io
import math
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from darknetpy.formats.atomic import write_atomically
from darknetpy.training.logs.metrics import read_rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_POINTS = 2000
BLUE, ORANGE, GREEN, GREY = "#1f6fb4", "#e8710a", "#2a8f4b", "#666666"
Series = NDArray[np.float64]  # the iterations, and their values


def draw(metrics: Path, total: int, pictures: Sequence[Path]) -> None:
    from matplotlib.figure import Figure

    cfg, series = _read(metrics)
    # A fixed layout, since working one out draws everything twice.
    figure = Figure(figsize=(9, 7.5), dpi=100)
    margins = {"left": 0.09, "right": 0.97, "top": 0.94, "bottom": 0.07, "hspace": 0.1}
    loss, mean, speed = figure.subplots(
        3, sharex=True, height_ratios=(5, 3, 2), gridspec_kw=margins
    )
    _plot_losses(loss, series)
    _plot_map(mean, series["map"])
    speed.plot(*_thinned(series["images_per_second"]), color=GREY, linewidth=1)
    speed.set(ylabel="img/s", xlabel="iteration", xlim=(0, total * 1.01))
    speed.set_ylim(0, 1.15 * series["images_per_second"][1].max(initial=1))
    speed.locator_params("x", integer=True, nbins=6)  # ticks take most of a drawing's time
    speed.locator_params("y", nbins=3)
    for axes in (loss, mean, speed):
        axes.grid(color="#e4e4e4")
    title = cfg
    if (average := series["average_loss"]).size:
        title += f": iteration {average[0, -1]:.0f} of {total}, average loss {average[1, -1]:.4g}"
    figure.suptitle(title, parse_math=False)
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=100, pil_kwargs={"compress_level": 1})
    for path in pictures:
        write_atomically(path, picture.getbuffer())


def _read(metrics: Path) -> tuple[str, dict[str, Series]]:
    names = ("loss", "average_loss", "valid_loss", "map", "images_per_second")
    points: dict[str, list[tuple[int, float]]] = {name: [] for name in names}
    cfg = ""
    for row, _ in read_rows(metrics):
        cfg = cfg or row["cfg"]
        for name in names:
            with suppress(ValueError):
                if row[name] and math.isfinite(value := float(row[name])):
                    points[name].append((int(row["iteration"]), value))
    return cfg, {name: np.array(pairs, float).reshape(-1, 2).T for name, pairs in points.items()}


def _thinned(series: Series) -> Series:
    return series[:, :: math.ceil(series.shape[1] / MOST_POINTS) or 1]


def _plot_losses(axes: "Axes", series: dict[str, Series]) -> None:
    axes.plot(*_thinned(series["loss"]), color=BLUE, alpha=0.25, linewidth=0.8, label="loss")
    axes.plot(*_thinned(series["average_loss"]), color=BLUE, label="average loss")
    if series["valid_loss"].size:
        axes.plot(*series["valid_loss"], "o-", color=ORANGE, markersize=4, label="validation loss")
    losses = np.concatenate([series[name][1] for name in ("loss", "valid_loss")])
    losses = losses[losses > 0]
    # The first losses are often a thousand times the last, which would then lie flat on the axis.
    if losses.size and (span := losses.max() / losses.min()) > 20:
        from matplotlib.ticker import LogLocator

        axes.set_yscale("log", nonpositive="mask")
        axes.minorticks_off()
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if span < 1e4 else (1,)))
        axes.yaxis.set_major_formatter("{x:g}")
    else:
        axes.locator_params("y", nbins=5)
        axes.margins(y=0.15)
    axes.set_ylabel("loss")
    axes.legend(loc="upper center", ncols=3)


def _plot_map(axes: "Axes", scores: Series) -> None:
    axes.set(ylabel="mAP (%)", ylim=(0, 100))
    if not scores.size:
        note = "no score yet (-map scores the validation list)"
        axes.text(0.5, 0.5, note, color=GREY, ha="center", transform=axes.transAxes)
        return
    axes.plot(scores[0], 100 * scores[1], "o-", color=GREEN, markersize=4, clip_on=False)
    at, best = max(scores.T.tolist(), key=lambda score: (score[1], score[0]))
    label = f"best: {best:.2%} at iteration {at:.0f}"
    axes.plot(at, 100 * best, "*", color=ORANGE, markersize=13, clip_on=False, label=label)
    axes.legend(loc="lower right" if best > 0.5 else "upper left")


if __name__ == "__main__":
    draw(Path(sys.argv[1]), int(sys.argv[2]), [Path(name) for name in sys.argv[3:]])
