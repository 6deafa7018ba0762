"""Anchors for a project's training boxes, and their place in its cfg."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from darknetpy import limits, progress
from darknetpy.api.inputs import PathLike, read_both, read_data
from darknetpy.dataset.files import project_files
from darknetpy.dataset.lists import ImageLists
from darknetpy.errors import FileError, UsageError
from darknetpy.formats.atomic import write_atomically
from darknetpy.formats.outputs import ANCHORS, PICTURE, prepare_output
from darknetpy.graph.cfg import Cfg
from darknetpy.graph.graph import Graph
from darknetpy.graph.heads import Region
from darknetpy.graph.retarget import with_anchors
from darknetpy.recipe import clustering, lines
from darknetpy.recipe.anchors import box_sizes, present_iou

DARKNETS_COUNT = 5
PLOT_SUFFIXES = (
    *("", ".png", ".jpg", ".jpeg", ".webp", ".tif", ".tiff"),
    *(".pdf", ".svg", ".eps", ".ps"),
)
WIDEST_GRID = 32  # a width up to this is taken for [region]'s grid


@dataclass(frozen=True)
class Anchors:
    sizes: list[tuple[float, float]]  # by rising area: in pixels, or for [region] in cells
    text: str  # the same, as a cfg's `anchors` takes them
    mean_iou: float  # of each box with its best anchor
    counters_per_class: list[int]
    masks: list[tuple[int, ...]] | None  # with a cfg: for each of its heads, in order


def calc_anchors(
    data: PathLike,
    cfg: PathLike | None = None,
    *,
    num_of_clusters: int | None = None,
    width: int | None = None,
    height: int | None = None,
    seed: int = 0,
    out: PathLike | None = None,
    plot: PathLike | None = None,
    write: bool = False,
    skip_bad: bool = False,
    verbose: bool = False,
) -> Anchors:
    """Clusters the training boxes, for a cfg's network or for one of `width` and `height`.

    `out` names a folder for Darknet's anchors.txt and counters_per_class.txt, and `plot` a PNG
    file to draw. `write` puts the anchors and masks into the cfg.
    """
    with progress.quiet(not verbose):
        if write and cfg is None:
            raise UsageError("-write needs the cfg to change, as in -cfg yolo.cfg.")
        file, graph = (read_data(data), None) if cfg is None else read_both(data, cfg, None, False)
        count, size = _settings(graph, num_of_clusters, width, height)
        saved = [
            prepare_output(Path(out, name), ANCHORS, itertools.chain([cfg], project_files(file)))
            for name in ("counters_per_class.txt", "anchors.txt")
            if out is not None
        ]
        project = ImageLists(file, graph.last_head.classes if graph else None)
        dataset = project.training(decode=bool(graph and (graph.net.tile or graph.net.letter_box)))
        project.settle(skip_bad)
        if plot is not None:
            _prepare_plot(plot, itertools.chain([cfg], project_files(file)))
        boxes = (
            box_sizes(dataset, graph.net) if graph else dataset.boxes[:, 3:] * np.array(size, "f4")
        )
        if (different := len(np.unique(boxes.view(np.int64)))) < count:
            raise FileError(
                dataset.path,
                f"its images have only {different} different box sizes, too few for {count} "
                "anchors. Label more boxes, or lower -num_of_clusters.",
            )
        progress.say("\n".join(lines.clustering_lines(count, size, len(dataset), len(boxes))))
        fit = clustering.fit_anchors(boxes, count, seed)

        sizes, masks, in_cells = fit.sizes, None, size[0] <= WIDEST_GRID
        if graph:
            masks = clustering.propose_masks(graph, sizes)
            boxes, sizes = (
                clustering.in_cfg_units(graph, boxes),
                clustering.in_cfg_units(graph, sizes),
            )
            in_cells = isinstance(graph.last_head, Region)
        classes = project.classes or min(file.count("classes", 1), limits.CHANNELS)
        counters = np.bincount(dataset.boxes[:, 0].astype(int), minlength=classes).tolist()
        text, pairs = (
            clustering.format_anchors(sizes, in_cells),
            [(w, h) for w, h in sizes.tolist()],
        )
        result = Anchors(pairs, text, fit.mean_iou, counters, masks)
        progress.say("\n".join(lines.anchor_lines(text, fit.mean_iou, counters)))
        if plot is not None:
            from darknetpy.evaluation.plots import draw_anchors

            unit, clusters = "cells" if in_cells else "pixels", clustering.nearest(boxes, sizes)
            draw_anchors(Path(plot), boxes, clusters, sizes, unit, fit.mean_iou)
            progress.aside(f"Drew the boxes and their clusters in {Path(plot)}.")
        if graph:
            _propose(graph, present_iou(graph, box_sizes(dataset, graph.net)), result, write)
        if saved:
            counters_file, anchors_file = saved
            progress.say(f"Saving anchors to the file: {anchors_file} ")
            write_atomically(counters_file, lines.counters_line(counters).encode())
            write_atomically(anchors_file, text.encode())
        return result


def _prepare_plot(plot: PathLike, inputs: Iterable[PathLike | None]) -> None:
    if Path(plot).suffix.lower() not in PLOT_SUFFIXES:
        raise UsageError(f"plot must be a picture's name, such as anchors.png, not {plot}.")
    prepare_output(plot, PICTURE, inputs)


def _settings(
    graph: Graph | None, count: int | None, width: int | None, height: int | None
) -> tuple[int, tuple[int, int]]:
    if any(value is not None and value < 1 for value in (count, width, height)):
        raise UsageError("num_of_clusters, width and height must be 1 or more.")
    if graph is None:
        if width is None or height is None:
            raise UsageError("give the network, as in -cfg yolo.cfg or -width 416 -height 416.")
        return count or DARKNETS_COUNT, (width, height)
    if not graph.last_head.anchors:
        raise UsageError(f"the heads of {graph.path} have no anchors, so there are none to fit.")
    size, count = (graph.net.width, graph.net.height), count or len(graph.last_head.anchors) // 2
    if (width or size[0], height or size[1]) != size:
        raise UsageError(
            f"{graph.path} is {size[0]}x{size[1]}, and its anchors must be for that size. "
            "Leave out -width and -height, or change them in the cfg."
        )
    if count < len(graph.heads):
        raise UsageError(
            f"each head of {graph.path} needs an anchor. "
            f"Raise -num_of_clusters to {len(graph.heads)} or more."
        )
    return count, size


def _propose(graph: Graph, present: float, anchors: Anchors, write: bool) -> None:
    assert anchors.masks is not None
    before = Cfg.read(graph.path)
    after = with_anchors(before, anchors.text.strip(), anchors.masks)
    progress.say("\n".join(lines.proposal_lines(graph.path, present, after.graph())))
    if not after.changes_from(before):
        progress.say(f"{graph.path} has these already.")
    elif not write:
        progress.say("Add -write to put these into the cfg.")
    else:
        path = Path(graph.path)
        copies = (path.with_stem(f"{path.stem}-old{n or ''}") for n in itertools.count())
        copy = next(copy for copy in copies if not copy.exists())
        write_atomically(copy, path.read_bytes())
        write_atomically(path, after.text.encode())
        progress.say(f"Wrote them into {path}. Weights trained so far need its old text: {copy}.")
