"""Scoring weights on a project's validation list."""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from darknetpy import progress
from darknetpy.api.inputs import (
    ModelFacts,
    Overrides,
    PathLike,
    check_shares,
    open_export,
    read_both,
    read_data,
)
from darknetpy.dataset.files import project_files
from darknetpy.dataset.index import Dataset
from darknetpy.dataset.lists import ImageLists, ValidationSet
from darknetpy.drawing.captions import class_captions
from darknetpy.errors import UsageError
from darknetpy.evaluation import validation
from darknetpy.evaluation.assessment import Assessment, assess_predictor
from darknetpy.evaluation.coco import CocoScores, CocoTally, coco_report
from darknetpy.evaluation.mistakes import Review
from darknetpy.evaluation.precision import (
    Scores,
    Scoring,
    Tally,
    match_all,
    summarise,
    threshold_curve,
)
from darknetpy.formats.coco_ids import category_ids_for
from darknetpy.formats.depth import PixelRange
from darknetpy.formats.outputs import PICTURE, REPORT, make_folder, prepare_output, prepare_outputs
from darknetpy.inference.found import Found
from darknetpy.inference.predictor import Predictor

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
    scored_map: float | None = None  # the mean over the classes that have a box, if any has
    image_list: str = ""  # the list that was scored


def evaluate(
    data: PathLike,
    cfg: PathLike,
    weights: PathLike | None = None,
    *,
    valid: PathLike | None = None,
    split: PathLike | None = None,
    iou_thresh: float = 0.5,
    thresh: float | None = None,
    points: int = 0,
    coco: bool = False,
    plots: PathLike | None = None,
    report: PathLike | None = None,
    skip_bad: bool = False,
    device: "str | torch.device | None" = None,
    threads: int | None = None,
    precision: str = "auto",
    kernels: str = "auto",
    overrides: Overrides | None = None,
    verbose: bool = False,
) -> Evaluation:
    """Darknet's mAP on the .data file's validation list, as `detector map` gives it.

    An exported model may stand for `cfg` and `weights`.

    `split` is "train", "valid" or "test", and it or `valid` may name another list to score.
    `coco` adds COCO's figures, `plots` names a folder for pictures
    of the mistakes, and `report` an HTML file. The counts are at the model's own NMS, and
    by default at its own `thresh`, but AP is always at Darknet's.
    """
    check_shares(iou_thresh=iou_thresh, thresh=thresh)
    if valid is not None and split is not None:
        raise UsageError("-valid and -split both name the list to score. Leave one out.")
    if points < 0 or points == 1:
        raise UsageError(f"points must be 0, 11 or 101, not {points!r}.")
    with progress.quiet(not verbose):
        export = open_export(
            cfg, weights, overrides, threads, device=device, precision=precision, kernels=kernels
        )
        if export:
            file = read_data(data)
            facts = ModelFacts.of_export(export, cfg)
        else:
            file, graph = read_both(data, cfg, overrides, training=False)
            facts = ModelFacts.of(graph)
        if valid is not None:
            file.use_valid(os.fspath(valid))
        if split is not None:
            file.use_split(os.fspath(split))
        project = ImageLists(file, len(facts.names), facts.place)
        images = project.validation()
        training = None if report is None else _training_if_any(project)
        project.settle(skip_bad)
        sources = file.coco_ids(len(images.names)) if coco else []
        category_ids = category_ids_for(images.truths.images[0], sources)
        folder = None if plots is None else make_folder(plots)
        if folder:
            prepare_outputs([folder / name for name in PLOTS], PICTURE, project_files(file))
        page = None if report is None else prepare_output(report, REPORT, project_files(file))

        scoring = Scoring(iou_thresh, facts.thresh if thresh is None else thresh, points)
        coco_tally = CocoTally(images) if coco and not page else None
        review = Review(images, scoring, WORST_IMAGES) if folder else None
        with ExitStack() as stack:
            if export:
                predictor = Predictor(export)
            else:
                from darknetpy.api.compute import backend_for, load_predictor, parse_hardware

                assert weights is not None
                hardware = parse_hardware(device, threads, precision, kernels)
                backend = stack.enter_context(backend_for(hardware, training=False))
                predictor = load_predictor(graph, weights, backend)
            start = time.perf_counter()
            if page:
                assessment = assess_predictor(predictor, images, training, scoring, review)
                tally = assessment.tally
            else:
                results = validation.detect_list(predictor, images.truths, for_coco=coco)
                found = _shown_to(results, coco_tally, review)
                classes = len(images.names)
                tally = match_all(found, images.truths, images.difficult, classes, scoring)
        scores = summarise([tally], scoring)
        count = len(tally.losses)
        result = _figures(scores, tally, images, count)
        seconds = time.perf_counter() - start
        progress.say("\n".join(["", *validation.report(scores, images.names)]))
        for line in validation.unscored_remark(scores):
            progress.aside(line)
        progress.aside(f" the best F1 is {result.best_f1:.4f}, at -thresh {result.best_thresh:g}")
        if coco:
            figures = coco_tally.scores() if coco_tally else assessment.coco
            figures = replace(figures, category_ids=category_ids)
            result = replace(result, coco=figures)
            progress.say("\n".join(["", *coco_report(figures), ""]))
        speed = count / seconds
        progress.aside(f"Scored {count} images in {seconds:.2f} seconds, at {speed:.1f} img/s.")
        progress.aside(f"They are those of {images.truths.path}.")
        if page:
            _write_page(page, assessment, Path(cfg), Path(weights or cfg))
        if folder and review:
            return _plotted(
                result, folder, review, images, tally, scores, facts.framing.pixel_range
            )
        return result


def _training_if_any(project: ImageLists) -> Dataset | None:
    entry = project.data.file("train")
    if entry is None or not os.path.isfile(entry.value):
        progress.notice("there is no training list, so the report cannot judge the training data.")
        return None
    return project.training(decode=False)


def _write_page(path: Path, assessment: Assessment, cfg: Path, weights: Path) -> None:
    from darknetpy.report.history import metrics_beside
    from darknetpy.report.page import write_report

    write_report(path, assessment, weights.name, metrics=metrics_beside(weights, cfg))
    progress.aside(f"Wrote {path}.")


def _shown_to(
    detections: Iterable[tuple[int, Found]], *watchers: CocoTally | Review | None
) -> Iterator[tuple[int, Found]]:
    """Each image's detections pass by once and are dropped, since they can take 40 MB."""
    for image, found in detections:
        for watcher in filter(None, watchers):
            watcher.add(image, found)
        yield image, found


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
        image_list=images.truths.path,
        detections=scores.detections,
        scored_map=scores.scored_mean if scores.truths else None,
        **vars(scores.scoring),
    )


def _plotted(
    result: Evaluation,
    folder: Path,
    review: Review,
    images: ValidationSet,
    tally: Tally,
    scores: Scores,
    pixel_range: PixelRange | None,
) -> Evaluation:
    from darknetpy.evaluation import plots

    names = class_captions(images.names)
    table = review.confusion
    worst = review.worst
    paths = [folder / name for name in PLOTS]
    plots.draw_precision_recall(paths[0], tally, scores, names)
    plots.draw_thresholds(paths[1], threshold_curve(tally))
    plots.draw_confusion(paths[2], table, names, result.thresh)
    plots.draw_worst(paths[3], worst, names, pixel_range)
    progress.aside(f"Drew {', '.join(path.name for path in paths)} in {folder}.")
    return replace(result, confusion=table.tolist(), worst_images=[each.path for each in worst])
