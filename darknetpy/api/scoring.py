"""Scoring weights on a project's validation list."""

import os
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from darknetpy import progress
from darknetpy.api.inputs import Overrides, PathLike, check_shares, read_both
from darknetpy.dataset.files import project_files
from darknetpy.dataset.project import Project, ValidationSet
from darknetpy.errors import UsageError
from darknetpy.evaluation import mistakes
from darknetpy.evaluation.coco import CocoScores, coco_report, coco_scores
from darknetpy.evaluation.precision import (
    Scores,
    Scoring,
    Tally,
    match_all,
    summarise,
    threshold_curve,
)
from darknetpy.formats.coco_ids import category_ids_for
from darknetpy.formats.outputs import PICTURE, make_folder, prepare_outputs
from darknetpy.inference.found import Found

if TYPE_CHECKING:
    import torch

WORST_IMAGES = 9
PLOTS = ("precision_recall.png", "thresholds.png", "confusion.png", "worst_images.png")


@dataclass(frozen=True)
class ClassEvaluation:
    name: str
    ap: float
    true_positives: int
    false_positives: int
    false_negatives: int


@dataclass(frozen=True)
class Evaluation:
    """Shares run from 0 to 1. `dataclasses.asdict` of this is what `detector map -json` saves."""

    map: float
    classes: list[ClassEvaluation]
    # These are of the detections above `thresh`.
    precision: float
    recall: float
    f1: float
    mean_iou: float
    true_positives: int
    false_positives: int
    false_negatives: int
    # The threshold with the best F1, and that F1.
    best_thresh: float
    best_f1: float
    images: int
    detections: int
    iou_thresh: float
    thresh: float
    points: int
    coco: CocoScores | None = None
    # These two come with the plots.
    confusion: list[list[int]] | None = None  # labelled x detected class, and last, nothing
    worst_images: list[str] | None = None


def evaluate(
    data: PathLike,
    cfg: PathLike,
    weights: PathLike,
    *,
    valid: PathLike | None = None,
    iou_thresh: float = 0.5,
    thresh: float = 0.25,
    points: int = 0,
    coco: bool = False,
    plots: PathLike | None = None,
    skip_bad: bool = False,
    device: "str | torch.device | None" = None,
    threads: int | None = None,
    precision: str = "auto",
    kernels: str = "auto",
    overrides: Overrides | None = None,
    verbose: bool = False,
) -> Evaluation:
    """Darknet's mAP on the .data file's validation list, as `detector map` gives it.

    `valid` names another list to score. `coco` adds COCO's figures, and `plots` names a folder for
    pictures of the mistakes.
    """
    check_shares(iou_thresh=iou_thresh, thresh=thresh)
    if points < 0 or points == 1:
        raise UsageError(f"points must be 0, 11 or 101, not {points!r}.")
    with progress.quiet(not verbose):
        file, graph = read_both(data, cfg, overrides, training=False)
        if valid is not None:
            file.use_valid(os.fspath(valid))
        project = Project(file, graph.last_head.classes, graph.last_head.classes_place)
        images = project.validation()
        project.settle(skip_bad)
        sources = file.coco_ids(len(images.names)) if coco else []
        category_ids = category_ids_for(images.truths.images[0], sources)
        folder = None if plots is None else make_folder(plots)
        if folder:
            prepare_outputs([folder / name for name in PLOTS], PICTURE, project_files(file))

        from darknetpy.api.compute import backend_for, load_predictor, parse_hardware
        from darknetpy.evaluation.validation import detect_list, report

        with backend_for(parse_hardware(device, threads, precision, kernels), False) as backend:
            predictor = load_predictor(graph, weights, backend)
            start = time.perf_counter()
            found = list(detect_list(predictor, images.truths))
        tally = match_all(found, images.truths, images.difficult, len(images.names), iou_thresh)
        scores = summarise([tally], Scoring(iou_thresh, thresh, points))
        result, seconds = _figures(scores, tally, images, len(found)), time.perf_counter() - start
        progress.say("\n".join(["", *report(scores, images.names)]))
        progress.aside(f" the best F1 is {result.best_f1:.4f}, at -thresh {result.best_thresh:g}")
        if coco:
            figures = replace(coco_scores(found, images), category_ids=category_ids)
            result = replace(result, coco=figures)
            progress.say("\n".join(["", *coco_report(figures), ""]))
        speed = len(found) / seconds
        progress.aside(
            f"Scored {len(found)} images in {seconds:.2f} seconds, at {speed:.1f} img/s."
        )
        return _plotted(result, folder, found, images, tally, scores) if folder else result


def _figures(scores: Scores, tally: Tally, images: ValidationSet, count: int) -> Evaluation:
    best_thresh, best_f1 = threshold_curve(tally).best()
    classes = [
        ClassEvaluation(
            name,
            own.average_precision,
            own.true_positives,
            own.false_positives,
            truths - own.true_positives,
        )
        for name, own, truths in zip(
            images.names, scores.classes, tally.truths.tolist(), strict=True
        )
    ]
    return Evaluation(
        map=scores.mean_average_precision,
        classes=classes,
        precision=scores.precision,
        recall=scores.recall,
        f1=scores.f1,
        mean_iou=scores.mean_iou,
        true_positives=scores.true_positives,
        false_positives=scores.false_positives,
        false_negatives=scores.truths - scores.true_positives,
        best_thresh=best_thresh,
        best_f1=best_f1,
        images=count,
        detections=scores.detections,
        **vars(scores.scoring),
    )


def _plotted(
    result: Evaluation,
    folder: Path,
    found: list[tuple[int, Found]],
    images: ValidationSet,
    tally: Tally,
    scores: Scores,
) -> Evaluation:
    from darknetpy.evaluation import plots

    names, verdicts = images.names, mistakes.judge(found, images, scores.scoring)
    table = mistakes.confusion(verdicts, len(names), result.iou_thresh)
    worst = mistakes.worst(verdicts, WORST_IMAGES)
    paths = [folder / name for name in PLOTS]
    plots.draw_precision_recall(paths[0], tally, scores, names)
    plots.draw_thresholds(paths[1], threshold_curve(tally))
    plots.draw_confusion(paths[2], table, names, result.thresh)
    plots.draw_worst(paths[3], worst, names)
    progress.aside(f"Drew {', '.join(path.name for path in paths)} in {folder}.")
    return replace(result, confusion=table.tolist(), worst_images=[each.path for each in worst])
