"""Scoring weights on a project's validation list."""

import os
import time
from dataclasses import asdict, replace
from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING

from darknetpy import progress
from darknetpy.api.inputs import Overrides, PathLike, check_shares, read_data
from darknetpy.api.models import ModelName, StoredModel, read_model
from darknetpy.dataset.files import project_files
from darknetpy.dataset.index import Dataset
from darknetpy.dataset.lists import ImageLists, ValidationSet
from darknetpy.errors import UsageError
from darknetpy.evaluation import lines
from darknetpy.evaluation.assessment import Assessment, assess, tally_of
from darknetpy.evaluation.coco import CocoScores, CocoTally
from darknetpy.evaluation.figures import Evaluation as Evaluation
from darknetpy.evaluation.figures import evaluation_of
from darknetpy.evaluation.holdout import has_list, holdout_of
from darknetpy.evaluation.mistakes import Review
from darknetpy.evaluation.precision import Scoring, summarise
from darknetpy.evaluation.validation import detect_list
from darknetpy.formats.atomic import write_atomically
from darknetpy.formats.coco_ids import category_ids_for
from darknetpy.formats.datafile import SPLITS
from darknetpy.formats.licence import licence_of
from darknetpy.formats.outputs import (
    PICTURE,
    REPORT,
    SCORES,
    make_folder,
    prepare_output,
    prepare_outputs,
)
from darknetpy.formats.text import read_text

if TYPE_CHECKING:
    import torch

WORST_IMAGES = 9
PLOTS = ("precision_recall.png", "thresholds.png", "confusion.png", "worst_images.png")


def evaluate(
    data: PathLike,
    cfg: ModelName | None = None,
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
    json: PathLike | None = None,
    skip_bad: bool = False,
    device: "str | torch.device | None" = None,
    threads: int | None = None,
    precision: str = "auto",
    kernels: str = "auto",
    overrides: Overrides | None = None,
    verbose: bool = False,
) -> Evaluation:
    """Darknet's mAP on the .data file's validation list, as `detector map` gives it.

    A project or an export may stand for `cfg` and `weights`. Without any, it is the project's own.

    `split` is "train", "valid" or "test", and it or `valid` may name another list to score.
    `coco` adds COCO's figures. `plots` names a folder for pictures of the mistakes, `report` an
    HTML file, and `json` a file for the figures. The counts are at the model's own NMS, and by
    default at its own `thresh`, but AP is always at Darknet's.
    """
    check_shares(iou_thresh=iou_thresh, thresh=thresh)
    if valid is not None and split is not None:
        raise UsageError("-valid and -split both name the list to score. Leave one out.")
    if points < 0 or points == 1:
        raise UsageError(f"points must be 0, 11 or 101, not {points!r}.")
    with progress.quiet(not verbose):
        model = read_model(cfg or data, weights, overrides, threads)
        file = model.data if cfg is None and model.data else read_data(data)
        names, classes = model.naming(file)
        lists = ImageLists(file, len(names))
        if valid is not None:
            split = os.path.join(os.curdir, valid) if valid in SPLITS else valid
        chosen = None if split is None else os.fspath(split)
        holdout = holdout_of(lists, skip_bad, _training_if_any(lists), chosen) if report else None
        images = holdout.valid if holdout else _listed(lists, skip_bad, chosen)
        sources = file.coco_ids(len(images.names)) if coco else []
        category_ids = category_ids_for(images.truths.images[0], sources)

        inputs = [model.path, model.weights or model.path, *project_files(file)]
        pictures = [make_folder(plots) / name for name in PLOTS] if plots else []
        prepare_outputs(pictures, PICTURE, inputs)
        page = prepare_output(report, REPORT, inputs) if report else None
        saved = prepare_output(json, SCORES, inputs) if json else None

        scoring = Scoring(iou_thresh, model.selection.thresh if thresh is None else thresh, points)
        review = Review(images, scoring, WORST_IMAGES) if plots else None
        with model.running(device, threads, precision, kernels, classes=classes) as predictor:
            predictor.selection = predictor.selection.overruled(thresh, None, None)
            start = time.perf_counter()
            figures: CocoScores | None
            if holdout:
                assessment = assess(predictor, holdout, scoring, review=review)
                tally, figures = assessment.standard.tally, assessment.standard.coco
            else:
                coco_tally = CocoTally(images) if coco else None
                found = detect_list(predictor, images.truths, for_coco=coco)
                tally = tally_of(found, images, scoring, coco_tally, review)
                figures = coco_tally.scores() if coco_tally else None
        seconds = time.perf_counter() - start
        scores = summarise([tally], scoring)
        result = evaluation_of(scores, tally, images, predictor.selection)
        progress.say("\n".join(["", *lines.darknet_lines(scores, images.names)]))
        progress.aside("\n".join([*lines.unscored_remark(scores), *lines.map_remarks(result)]))
        if coco and figures:
            result = replace(result, coco=replace(figures, category_ids=category_ids))
            progress.say("\n".join(["", *lines.coco_lines(figures), ""]))
        progress.aside(lines.speed_line(result, seconds))
        if page:
            result = replace(result, score=assessment.headline.score)
            _write_page(page, assessment, model)
        if review:
            from darknetpy.evaluation.plots import draw_all

            draw_all(pictures, review, tally, scores, model.framing.pixel_range)
            progress.aside(f"Drew {', '.join(PLOTS)} in {pictures[0].parent}.")
            worst = [each.path for each in review.worst]
            result = replace(result, confusion=review.confusion.tolist(), worst_images=worst)
        if saved:
            write_atomically(saved, f"{dumps(asdict(result), indent=1)}\n".encode())
            progress.aside(f"Wrote {saved}.")
        return result


def _listed(lists: ImageLists, skip_bad: bool, split: str | None) -> ValidationSet:
    lists.data.use_split(split or "valid")
    images = lists.validation()
    lists.settle(skip_bad)
    return images


def _training_if_any(lists: ImageLists) -> Dataset | None:
    if has_list(lists.data, "train"):
        return lists.training(decode=False)
    progress.notice("there is no training list, so the report cannot judge the training data.")
    return None


def _write_page(path: Path, assessment: Assessment, model: StoredModel) -> None:
    from darknetpy.report.history import metrics_beside
    from darknetpy.report.page import write_report

    weights = Path(model.weights or model.path)
    metrics = metrics_beside(weights, Path(model.path))
    licence = licence_of(read_text(model.path, "cfg file")) if model.graph else None
    write_report(path, assessment, weights.name, metrics=metrics, licence=licence)
    progress.aside(f"{assessment.headline.line()}\nWrote {path}.")
