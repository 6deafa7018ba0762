"""What `fit` says at its end."""

import torch

from darknetpy.evaluation.assessment import Assessment
from darknetpy.evaluation.validation import unscored_remark
from darknetpy.fitting.record import FitRecord
from darknetpy.fitting.results import FitResult
from darknetpy.project.trained import START
from darknetpy.system import shell
from darknetpy.training.results import TrainingResult


def score_lines(result: FitResult, trained: TrainingResult, assessment: Assessment) -> list[str]:
    truths = assessment.images.truths
    lines = [
        f"Done: {trained.iterations:,} iterations, and {result.seconds / 60:.1f} minutes in all.",
        f"On the {len(truths):,} images of {truths.path}, mAP@0.5 is {result.map:.1%}. "
        f"COCO's AP50 is {result.ap50:.1%}, and its AP {result.ap:.1%}.",
        *unscored_remark(assessment.scores),
    ]
    if trained.starting_map is not None:
        lines.append(f"The model had a mAP of {trained.starting_map:.1%} before.")
        if (trained.best_map or 0) < trained.starting_map + 1e-9:
            final = trained.weights.with_name(f"{result.cfg.stem}_final.weights")
            lines[-1] += f" Nothing beat that. This run's own weights are {final}."
    settings = ", ".join(assessment.point.cfg_lines())
    return [
        *lines,
        f"The best F1, {result.f1:.2f}, is at {settings}.",
        f"Darknet passes over those keys. Give it -thresh {assessment.darknet_thresh:g}.",
    ]


def next_lines(result: FitResult, record: FitRecord, flags: list[str]) -> list[str]:
    """`flags` are those of `detector train` that the record does not hold."""
    files = [str(result.data), str(result.cfg)]
    train = [*files, str(result.cfg.with_name(START)), "-seed", str(record.seed)]
    if record.frozen:
        train += ["-freeze", str(record.frozen)]
    if record.map_epochs:
        train += ["-finetune", "-mAP_epochs", repr(record.map_epochs)]
    for key, value in record.settings.items():
        train += ["-set", f"{key}={value}"]
    train += ["-threads", str(torch.get_num_threads()), *flags]
    nearly = "" if record.is_exact else ", though not bit for bit, since its length changed late"
    return [
        f"The model is {result.cfg} with {result.weights}. {result.report} shows its mistakes.",
        "To use it:",
        f"  darknetpy detector test {shell.join([*files, str(result.weights)])} photo.jpg",
        f"To repeat the run{nearly}:",
        f"  darknetpy detector train {shell.join(train)}",
    ]
