"""darknetpy.compare"""

import os
from typing import TYPE_CHECKING

from darknetpy import progress
from darknetpy.api.inputs import Overrides, PathLike, check_shares, read_data
from darknetpy.api.models import ModelName, read_model
from darknetpy.api.scoring import lists_for
from darknetpy.errors import FileError, UsageError
from darknetpy.evaluation.comparison import Comparison, compare_headlines
from darknetpy.evaluation.headline import Headline
from darknetpy.evaluation.holdout import holdout_of
from darknetpy.evaluation.lines import comparison_lines
from darknetpy.evaluation.shortlist import Shortlist
from darknetpy.project.layout import data_file_of
from darknetpy.project.project import Project

if TYPE_CHECKING:
    import torch


def compare(
    data: PathLike,
    first: ModelName | None = None,
    second: ModelName | None = None,
    *,
    split: PathLike | None = None,
    iou_thresh: float = 0.5,
    skip_bad: bool = False,
    device: "str | torch.device | None" = None,
    threads: int | None = None,
    precision: str = "auto",
    kernels: str = "auto",
    overrides: Overrides | None = None,
    verbose: bool = False,
) -> Comparison:
    """Sets two models' scores side by side, as `darknetpy compare` does.

    Each is a project, an export, or a pair of a cfg and its weights. By default the second is the
    project's own model, and the first is the one that it replaced.
    """
    check_shares(iou_thresh=iou_thresh)
    with progress.quiet(not verbose):
        file = read_data(data_file_of(data))
        named = first or _former_model(data), second or data
        models = [read_model(model, None, overrides, threads) for model in named]
        matched = [lists_for(file, model) for model in models]
        for lists, _ in matched:
            lists.names()  # a model that goes by number must have as many classes as the project
            lists.settle(skip_bad=False)
        chosen = None if split is None else os.fspath(split)
        scored = holdout_of(matched[0][0], skip_bad, split=chosen).leading

        headlines = []
        known = []
        for model, (_, classes) in zip(models, matched, strict=True):
            with model.running(
                device, threads, precision, kernels, describe=False, classes=classes
            ) as predictor:
                shortlist = Shortlist.of(predictor, scored.images, scored.places)
                headlines.append(Headline.of(shortlist, scored, predictor.selection, iou_thresh))
            known.append(classes.numbers.tolist() if classes else range(model.classes))
        result = compare_headlines(headlines[0], headlines[1], known)
        if result.mean.interval is None:
            problem = "no box here is of a class that both models have. Compare on another list."
            raise FileError(result.image_list, problem)
        titles = [model.weights or model.path for model in models]
        progress.say("\n".join(comparison_lines(result, titles, iou_thresh)))
        return result


def _former_model(project: PathLike) -> ModelName:
    models = Project(project).models()
    if len(models) < 2:
        raise UsageError(
            f"{os.fspath(project)} has {'only one model' if models else 'no model'}. Run "
            "`darknetpy fit` on it, or name the models to compare."
        )
    return models[-2]
