"""Scores as the commands print them."""

from collections.abc import Sequence

from darknetpy.evaluation.coco import CocoScores
from darknetpy.evaluation.comparison import CONFIDENCE, Comparison, Difference
from darknetpy.evaluation.counts import CountErrors
from darknetpy.evaluation.figures import Evaluation
from darknetpy.evaluation.holdout import FEW_BOXES
from darknetpy.evaluation.precision import Scores

MISCOUNTS_SHOWN = 3


def darknet_lines(scores: Scores, names: Sequence[str]) -> list[str]:
    """Scripts parse these lines, so they keep Darknet's form to the space."""
    scoring, mean = scores.scoring, scores.mean_average_precision
    method = f"{scoring.points} Recall-points"
    at_thresh = f" for conf_thresh = {scoring.thresh:.2f},"
    return [
        f" detections_count = {scores.detections}, unique_truth_count = {scores.truths}  ",
        *(
            f"class_id = {label}, name = {name}, ap = {own.average_precision:.2%}   \t "
            f"(TP = {own.true_positives}, FP = {own.false_positives}) "
            for label, (name, own) in enumerate(zip(names, scores.classes, strict=True))
        ),
        "",
        f"{at_thresh} precision = {scores.precision:.2f}, recall = {scores.recall:.2f}, "
        f"F1-score = {scores.f1:.2f} ",
        f"{at_thresh} TP = {scores.true_positives}, FP = {scores.false_positives}, "
        f"FN = {scores.truths - scores.true_positives}, "
        f"average IoU = {100 * scores.mean_iou:.2f} % ",
        "",
        f" IoU threshold = {100 * scoring.iou_thresh:2.0f} %, "
        f"used {method if scoring.points else 'Area-Under-Curve for each unique Recall'} ",
        f" mean average precision (mAP@{scoring.iou_thresh:.2f}) = {mean:f}, "
        f"or {100 * mean:.2f} % ",
    ]


def unscored_remark(scores: Scores) -> list[str]:
    """A line to follow Darknet's mAP, if some class lowers it only for want of a labelled box."""
    if not scores.unscored or not scores.truths:
        return []
    scored = len(scores.classes) - scores.unscored
    others = "1 class has" if scores.unscored == 1 else f"{scores.unscored} classes have"
    return [
        f" the mean over the {scored} scored class{'es' * (scored > 1)} is "
        f"{100 * scores.scored_mean:.2f} %. {others} no box in this list, which mAP counts as 0."
    ]


def map_remarks(result: Evaluation) -> list[str]:
    """What `detector map` adds to Darknet's lines."""
    return [
        f" the best F1 is {result.held_out_f1:.4f}, cross-validated, "
        f"at -thresh {result.best_thresh:g}",
        *(_count_lines(result.counts) if result.counts else []),
    ]


def speed_line(result: Evaluation, seconds: float) -> str:
    return (
        f"Scored {result.images} images in {seconds:.2f} seconds, at "
        f"{result.images / seconds:.1f} img/s.\nThey are those of {result.image_list}."
    )


def _count_lines(counts: CountErrors) -> list[str]:
    lines = [f" every count is right in {counts.exact:,} of {counts.images:,} images"]
    lines += [
        f"   {own.name}: right in {own.exact:,} of the {own.images:,} with any, and off by "
        f"{own.mean_error:.2f} on average; {own.counted:,} counted, {own.labelled:,} labelled"
        for own in counts.classes
        if own.exact < own.images
    ]
    lines += [
        f"   {each.image}: {each.counted:,} {each.name} counted, {each.labelled:,} labelled"
        for each in counts.miscounts[:MISCOUNTS_SHOWN]
    ]
    if (rest := len(counts.miscounts) - MISCOUNTS_SHOWN) > 0:
        lines.append(f"   and {rest:,} more, which -json and -report list")
    return lines


def coco_lines(scores: CocoScores) -> list[str]:
    figures = (
        ("AP, IoU 0.50:0.95", scores.ap),
        ("AP50", scores.ap50),
        ("AP75", scores.ap75),
        ("AP small, to 32x32 pixels", scores.ap_small),
        ("AP medium, to 96x96", scores.ap_medium),
        ("AP large", scores.ap_large),
    )
    return [
        f" COCO {title:<26}= {'no such boxes' if figure is None else f'{figure:f}'}"
        for title, figure in figures
    ]


def comparison_lines(result: Comparison, models: Sequence[str], iou_thresh: float) -> list[str]:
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
        f"first:  {models[0]}",
        f"second: {models[1]}",
        f"The score (AP{100 * iou_thresh:.0f}, with each model's own NMS), on {result.where}:",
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
