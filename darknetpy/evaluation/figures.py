"""What `evaluate` returns, and `detector map -json` saves."""

from dataclasses import dataclass

from darknetpy.dataset.lists import ValidationSet
from darknetpy.evaluation.coco import CocoScores
from darknetpy.evaluation.counts import CountErrors, count_errors
from darknetpy.evaluation.matching import LUMPED
from darknetpy.evaluation.precision import Scores, Tally
from darknetpy.evaluation.thresholds import held_out_f1, overall, sweep
from darknetpy.inference.selection import Selection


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
    # The threshold with the best F1, and that F1 on these same images.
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
    held_out_f1: float = 0  # what the best threshold gives on images that did not choose it
    counts: CountErrors | None = None  # at the model's own thresholds, or at a given one
    score: float | None = None  # the one that a report leads with, if there is a report


def evaluation_of(
    scores: Scores, tally: Tally, images: ValidationSet, selection: Selection
) -> Evaluation:
    """`selection` has the thresholds at which objects are counted."""
    matches = tally.counted
    table = sweep(matches, images.truths, tally.images)
    curve = overall(table)
    kept = matches[matches["score"] > selection.thresh_of(matches["label"])]
    is_flood = (kept["image"] == LUMPED).any()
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
        best_thresh=curve.peak(),
        best_f1=float(curve.f1.max()),
        held_out_f1=held_out_f1(table, lambda folds: overall(folds).peak()),
        counts=None if is_flood else count_errors(kept, images, tally.images),
        images=len(tally.images),
        image_list=images.truths.path,
        detections=scores.detections,
        scored_map=scores.scored_mean if scores.truths else None,
        **vars(scores.scoring),
    )
