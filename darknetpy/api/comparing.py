"""darknetpy.compare"""

import os
from typing import TYPE_CHECKING

from darknetpy import progress
from darknetpy.api.inputs import Overrides, PathLike, check_shares, read_data, read_graph
from darknetpy.dataset.lists import ImageLists
from darknetpy.errors import FileError
from darknetpy.evaluation.comparison import (
    CONFIDENCE,
    Comparison,
    Difference,
    Renumbered,
    compare_rankings,
    rank_detections,
)
from darknetpy.formats.datafile import listed_names, project_names
from darknetpy.formats.run_record import RunRecord
from darknetpy.graph.graph import Graph
from darknetpy.project.trained import data_file_of

if TYPE_CHECKING:
    import torch

FEW_BOXES = 10  # resamples of fewer say little


def compare(
    data: PathLike,
    first: tuple[PathLike, PathLike],
    second: tuple[PathLike, PathLike],
    *,
    split: PathLike = "valid",
    iou_thresh: float = 0.5,
    skip_bad: bool = False,
    device: "str | torch.device | None" = None,
    threads: int | None = None,
    precision: str = "auto",
    kernels: str = "auto",
    overrides: Overrides | None = None,
    verbose: bool = False,
) -> Comparison:
    """Sets two models side by side, as `darknetpy compare` does. Each is a cfg and its weights."""
    check_shares(iou_thresh=iou_thresh)
    with progress.quiet(not verbose):
        file = read_data(data_file_of(data))
        file.use_split(os.fspath(split))
        models = [
            (read_graph(cfg, overrides, training=False), os.fspath(weights))
            for cfg, weights in (first, second)
        ]
        names = project_names(file)
        own_names = [_names_of(graph, weights, names) for graph, weights in models]
        project = ImageLists(file, len(names))
        images = project.validation()
        project.settle(skip_bad)

        from darknetpy.api.compute import backend_for, parse_hardware, quiet_predictor

        with backend_for(parse_hardware(device, threads, precision, kernels), False) as backend:
            predictors = [
                Renumbered(quiet_predictor(graph, weights, backend), own, names)
                for (graph, weights), own in zip(models, own_names, strict=True)
            ]
            rankings = [rank_detections(each, images, iou_thresh) for each in predictors]
        result = compare_rankings(rankings[0], rankings[1], images)
        if result.mean.interval is None:
            problem = "no box here is of a class that both models have. Compare on another list."
            raise FileError(result.image_list, problem)
        for title, (graph, weights) in zip(("first: ", "second:"), models, strict=True):
            progress.say(f"{title} {weights}, with {graph.path}")
        progress.say("\n".join(_report(result, iou_thresh)))
        return result


def _names_of(graph: Graph, weights: str, names: list[str]) -> list[str]:
    """The project's, unless its classes have been added to, dropped or reordered since the run."""
    classes = graph.last_head.classes
    record = RunRecord.beside(weights).names
    recorded = listed_names(str(record), classes) if record.is_file() else []
    is_moved = any(
        name in names and names[label : label + 1] != [name] for label, name in enumerate(recorded)
    )
    if len(recorded) == classes and (classes != len(names) or is_moved):
        progress.notice(f"the classes of {weights} are matched by their names in {record}.")
        return recorded
    if classes != len(names):
        raise FileError(
            graph.last_head.classes_place,
            f"this model has {classes} classes, and the project {len(names)}. "
            f"List the model's names in {record}.",
        )
    return names


def _report(result: Comparison, iou_thresh: float) -> list[str]:
    mean = result.mean
    assert mean.interval is not None
    low, high = (100 * bound for bound in mean.interval)
    if mean.is_clear:
        least, most = sorted((abs(low), abs(high)))
        better = "second" if low > 0 else "first"
        verdict = f"The {better} is better, by {least:.1f} to {most:.1f} points."
    else:
        verdict = (
            f"These images cannot tell them apart: the change is {low:+.1f} to {high:+.1f} points."
        )
    return [
        f"AP at an IoU of {iou_thresh:g}, on the {result.images:,} images of {result.image_list}",
        "",
        f"  boxes   first  second  change   {CONFIDENCE:.0%} interval{'':<15}class",
        *map(_row, [*result.classes, mean]),
        "",
        verdict,
        "The interval covers the luck of these images. Another seed moves a score too.",
    ]


def _row(row: Difference) -> str:
    first, second = ("-" if ap is None else f"{100 * ap:.1f}" for ap in (row.first, row.second))
    change = interval = verdict = ""
    if row.interval and row.first is not None and row.second is not None:
        change = f"{100 * (row.second - row.first):+.1f}"
        interval = "{:+.1f} to {:+.1f}".format(*(100 * bound for bound in row.interval))
        if row.boxes < FEW_BOXES:
            verdict = "too few"
        elif row.is_clear:
            verdict = "better" if row.interval[0] > 0 else "worse"
    return f"{row.boxes:>7,}{first:>8}{second:>8}{change:>8}   {interval:<18}{verdict:<9}{row.name}"
