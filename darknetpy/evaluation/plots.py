"""Pictures of a detector's scores and mistakes, and of a dataset's anchors.

Each `names` here is what `class_captions` gives.
"""

import io
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cv2
import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from numpy.typing import NDArray

from darknetpy.drawing.captions import caption, class_captions
from darknetpy.drawing.fonts import USUAL_FAMILY, families_for
from darknetpy.evaluation.mistakes import Review, Verdict
from darknetpy.evaluation.precision import Scores, Tally, precision_at
from darknetpy.evaluation.thresholds import Curve, overall, sweep
from darknetpy.formats.atomic import write_atomically
from darknetpy.formats.depth import PixelRange
from darknetpy.formats.image import Image, read_image
from darknetpy.formats.signature import signed
from darknetpy.inference.found import corners

MOST_CURVES, MOST_CLASSES, MOST_POINTS = 10, 24, 20000
THUMBNAIL = 900
LONGEST_TITLE = 56  # characters
MOST_TAGS = 24  # of each kind of box in an image
# Told apart by their lines too, and by eyes that confuse red with green.
STYLES = {"right": ("#56b4e9", "-"), "false": ("#ff5c1a", "-"), "missed": ("#ffe119", "--")}


@contextmanager
def _figure(path: Path, width: float, height: float, texts: Iterable[str] = ()) -> Iterator[Figure]:
    """With the fonts that `texts` need. pyplot would choose a backend for the whole process."""
    families = [USUAL_FAMILY, *(family for text in texts for family in families_for(text) or ())]
    settings: dict[Any, Any] = {
        "text.parse_math": False,  # a name may hold a $
        "font.family": list(dict.fromkeys(families)),
    }
    with matplotlib.rc_context(settings):
        figure = Figure((width, height), dpi=110, layout="constrained")
        yield figure
        picture = io.BytesIO()
        figure.savefig(picture, format=path.suffix[1:] or "png")
        write_atomically(path, signed(picture.getvalue()))


def _unit_square(axes: Axes, across: str, up: str | None, title: str) -> None:
    axes.set(xlim=(0, 1), ylim=(0, 1.02), xlabel=across, ylabel=up, title=title)
    axes.grid(alpha=0.3)


def draw_all(
    paths: Sequence[Path],
    review: Review,
    tally: Tally,
    scores: Scores,
    pixel_range: PixelRange | None,
) -> None:
    """The four pictures of `detector map -plots`."""
    images = review.images
    names = class_captions(images.names)
    draw_precision_recall(paths[0], tally, scores, names)
    draw_thresholds(paths[1], overall(sweep(tally.counted, images.truths, tally.images)))
    draw_confusion(paths[2], review.confusion, names, scores.scoring.thresh)
    draw_worst(paths[3], review.worst, names, pixel_range)


def draw_precision_recall(path: Path, tally: Tally, scores: Scores, names: Sequence[str]) -> None:
    levels, matches = np.linspace(0, 1, 501), tally.by_class()
    labels = np.flatnonzero(tally.truths).tolist()
    labels.sort(key=lambda label: scores.classes[label].average_precision)
    with _figure(path, 8.5, 5.5, names) as figure:
        axes = figure.subplots()
        for rank, label in enumerate(labels):
            own = matches[label]
            curve = precision_at(own["hit"], tally.truths[label], levels, own["count"])
            title = f"{scores.classes[label].average_precision:.1%}  {names[label]}"
            if rank < MOST_CURVES:
                axes.plot(levels, curve, label=title)
            else:
                axes.plot(levels, curve, color="0.8", linewidth=0.6, zorder=1)
        summary = f"mAP@{scores.scoring.iou_thresh:.2f} = {scores.mean_average_precision:.1%}"
        _unit_square(axes, "recall", "precision", summary)
        if labels:
            heading = f"AP of the {MOST_CURVES} worst" if len(labels) > MOST_CURVES else "AP"
            figure.legend(loc="outside right upper", title=heading)


def draw_thresholds(path: Path, curve: Curve) -> None:
    thresh = curve.peak()
    with _figure(path, 8.5, 5.5) as figure:
        axes = figure.subplots()
        axes.plot(curve.thresholds, curve.precision, label="precision")
        axes.plot(curve.thresholds, curve.recall, label="recall")
        axes.plot(curve.thresholds, curve.f1, label="F1", color="black", linewidth=2)
        axes.axvline(thresh, color="black", linestyle=":")
        _unit_square(axes, "threshold", None, f"F1 peaks at -thresh {thresh:g}")
        figure.legend(loc="outside right upper")


def draw_confusion(
    path: Path, table: NDArray[np.int64], names: Sequence[str], thresh: float
) -> None:
    mistakes = (table.sum(axis=0) + table.sum(axis=1) - 2 * table.diagonal())[:-1]
    kept = [*np.sort(np.argsort(-mistakes, kind="stable")[:MOST_CLASSES]), len(names)]
    shares = (table / np.maximum(table.sum(axis=1, keepdims=True), 1))[np.ix_(kept, kept)]
    title = f"Boxes at -thresh {thresh:g}, shaded by their share of the row"
    if len(names) > MOST_CLASSES:
        title += f"\nThe {MOST_CLASSES} classes with the most mistakes"
    side, own = 5 + 0.3 * len(kept), [names[label] for label in kept[:-1]]
    with _figure(path, side + 0.5, side, own) as figure:
        axes = figure.subplots()
        axes.imshow(shares, cmap="Blues", norm=PowerNorm(0.6, 0, 1))
        axes.set_xticks(range(len(kept)), [*own, "(missed)"], rotation=45, ha="right")
        axes.set_yticks(range(len(kept)), [*own, "(no label)"])
        axes.set(xlabel="detected", ylabel="labelled", title=title)
        for (row, column), count in np.ndenumerate(table[np.ix_(kept, kept)]):
            colour = "white" if shares[row, column] > 0.4 else "black"
            axes.text(column, row, str(count or ""), ha="center", va="center", color=colour)


def draw_worst(
    path: Path, verdicts: Sequence[Verdict], names: Sequence[str], pixel_range: PixelRange | None
) -> None:
    columns = min(max(len(verdicts), 1), 3)
    rows = max(-(-len(verdicts) // columns), 1)
    files = [
        caption(Path(verdict.path).name, f"image {verdict.number + 1} of the list", LONGEST_TITLE)
        for verdict in verdicts
    ]
    with _figure(path, 5.6 * columns, 4.8 * rows + 0.4, [*names, *files]) as figure:
        for place, (verdict, file) in enumerate(zip(verdicts, files, strict=True), start=1):
            axes = figure.add_subplot(rows, columns, place)
            _draw_verdict(axes, read_image(verdict.path, 3, pixel_range), verdict, names)
            lines = [
                file,
                _counted("false", verdict.false.classes, names),
                _counted("missed", verdict.missed[:, 0], names),
            ]
            axes.set_title("\n".join(lines), size=10)
        if not verdicts:
            figure.text(0.5, 0.5, "No image has a mistake.", ha="center")
        handles = [Line2D([], [], color=colour, ls=line, lw=3) for colour, line in STYLES.values()]
        figure.legend(handles, STYLES, loc="outside upper center", ncols=3, facecolor="0.6")


def _counted(kind: str, labels: NDArray[Any], names: Sequence[str]) -> str:
    """As in "5 missed: cat × 3, dog × 2". It names the classes even where boxes crowd."""
    counts = Counter(labels.astype(int).tolist()).most_common()
    text = f"{len(labels)} {kind}"
    for rank, (label, count) in enumerate(counts):
        if rank and len(text) + len(names[label]) > LONGEST_TITLE:
            return f"{text}, ..."
        text += f"{',' if rank else ':'} {names[label]} × {count}"
    return text


def _draw_verdict(axes: Axes, image: Image, verdict: Verdict, names: Sequence[str]) -> None:
    shrink = min(THUMBNAIL / max(image.shape[:2]), 1)
    size = max(round(image.shape[1] * shrink), 1), max(round(image.shape[0] * shrink), 1)
    axes.imshow(cv2.resize(image, size, interpolation=cv2.INTER_AREA))
    right, false, missed = verdict.right, verdict.false, verdict.missed
    surest = false.only(np.argsort(-false.scores)[:100])  # an untrained net has thousands
    pairs = zip(surest.classes, surest.scores, strict=True)
    groups = {
        "right": (right.boxes, [names[label] for label in right.classes]),
        "false": (surest.boxes, [f"{names[label]} {score:.0%}" for label, score in pairs]),
        "missed": (missed[:, 1:], [names[int(label)] for label in missed[:, 0]]),
    }
    for kind, (boxes, texts) in groups.items():
        colour, line = STYLES[kind]
        edges = np.nan_to_num(corners(boxes, size)).clip(0, np.tile(size, 2) - 1)
        for rank, ((left, top, end, bottom), text) in enumerate(zip(edges, texts, strict=True)):
            outline = Rectangle((left, top), end - left, bottom - top, fill=False, ls=line)
            outline.set(color=colour, linewidth=0.8 if kind == "right" else 1.4)
            axes.add_patch(outline)
            if rank < MOST_TAGS:
                # A missed box's tag is at its foot, clear of a false box's on the same object.
                y, side = (bottom, "bottom") if kind == "missed" else (top, "top")
                plate = {"color": colour, "pad": 0.5}
                axes.text(left, y, text, size=7, va=side, bbox=plate, clip_on=True)
    axes.set_axis_off()


def draw_anchors(
    path: Path,
    boxes: NDArray[np.float32],
    clusters: NDArray[np.intp],
    anchors: NDArray[np.float32],
    unit: str,
    mean_iou: float,
) -> None:
    """Boxes and anchors are rows of width and height. `clusters` has each box's anchor."""
    sample = slice(None, None, -(-len(boxes) // MOST_POINTS))
    palette = matplotlib.colormaps["tab10" if len(anchors) <= 10 else "tab20"]
    colours = palette(np.arange(len(anchors)) % palette.N)
    with _figure(path, 12, 6) as figure:
        cloud, shapes = figure.subplots(1, 2)
        cloud.scatter(*boxes[sample].T, s=6, c=colours[clusters[sample]], alpha=0.5, linewidths=0)
        cloud.scatter(*anchors.T, s=90, c=colours, marker="X", edgecolors="black")
        title = f"{len(boxes):,} boxes and {len(anchors)} anchors: mean IoU {mean_iou:.1%}"
        cloud.set(xlabel=f"width in {unit}", ylabel=f"height in {unit}", title=title)
        cloud.set(xlim=(0, None), ylim=(0, None))
        for i, (w, h) in enumerate(anchors):
            label = f"{i}: {w:.3g} x {h:.3g}" if max(w, h) < 32 else f"{i}: {w:.0f} x {h:.0f}"
            outline = Rectangle((-w / 2, -h / 2), w, h, fill=False, color=colours[i], label=label)
            shapes.add_patch(outline)
        shapes.autoscale_view()
        shapes.set(aspect="equal", title=f"The anchors, in {unit}")
        figure.legend(loc="outside right upper")
