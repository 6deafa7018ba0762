"""darknetpy.compare"""

import os
from typing import TYPE_CHECKING

from darknetpy import progress
from darknetpy.api.inputs import Overrides, PathLike, check_shares, read_data
from darknetpy.api.models import ModelName, StoredModel, read_model
from darknetpy.dataset.lists import ImageLists
from darknetpy.errors import FileError, UsageError
from darknetpy.evaluation.comparison import Comparison, compare_headlines
from darknetpy.evaluation.headline import Headline
from darknetpy.evaluation.holdout import holdout_of
from darknetpy.evaluation.lines import comparison_lines
from darknetpy.evaluation.shortlist import Shortlist
from darknetpy.formats.datafile import DataFile, project_names
from darknetpy.inference.classes import ClassMap, class_map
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
        file = read_data(data)
        named = first or _former_model(data), second or data
        models = [read_model(model, None, overrides, threads) for model in named]
        names = project_names(file)
        class_maps = [_class_map(model, file, names) for model in models]
        chosen = None if split is None else os.fspath(split)
        scored = holdout_of(ImageLists(file, len(names)), skip_bad, split=chosen).leading

        headlines = []
        known = []
        for model, classes in zip(models, class_maps, strict=True):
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


def _class_map(model: StoredModel, data: DataFile, names: list[str]) -> ClassMap | None:
    """Weights may be from before the classes changed, which the names beside them show."""
    if model.weights is None or model.data or model.own_names is None:
        return model.naming(data)[1]
    classes = class_map(model.own_names, names, model.weights, may_rename=True)
    if not classes.changes_nothing:
        progress.notice(f"the classes of {model.weights} are matched by the names beside it.")
    return classes


def _former_model(project: PathLike) -> ModelName:
    models = Project(project).models()
    if len(models) < 2:
        raise UsageError(
            f"{os.fspath(project)} has {'only one model' if models else 'no model'}. Run "
            "`darknetpy fit` on it, or name the models to compare."
        )
    return models[-2]
