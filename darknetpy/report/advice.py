"""What would most likely help next. Each fault is ranked by the F1 that its cure would add."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from darknetpy.evaluation.assessment import Assessment
from darknetpy.evaluation.diagnosis import Cause, Mistake
from darknetpy.evaluation.precision import Scores
from darknetpy.report.history import RunFigures

MOST_STEPS = 5
LEAST_GAIN = 0.005
CLEAR_GAP = 0.03  # between the training and validation F1: a sample's luck gives less
WELL_LEARNT = 0.95  # F1
SMALL_SIDES = (16, 24, 32)  # in the net's pixels
FEW_BOXES = 10  # for a class's score to mean anything
SURE = 0.5  # no lower score counts as sure


class Suggestion(NamedTuple):
    gain: float | None  # None if it mends the measure, and not the model
    title: str
    evidence: str
    action: str


def suggestions(assessment: Assessment, run: RunFigures | None) -> list[Suggestion]:
    found = [
        *_fit_and_data(assessment, run),
        *_small_objects(assessment),
        *_weak_classes(assessment),
        *_confusions(assessment),
        *_missing_labels(assessment),
        *_loose_boxes(assessment),
    ]
    worthwhile = [step for step in found if (step.gain or 0) >= LEAST_GAIN]
    worthwhile.sort(key=lambda step: -(step.gain or 0))
    return [*worthwhile[:MOST_STEPS], *_thin_validation(assessment)]


def _fit_and_data(assessment: Assessment, run: RunFigures | None) -> Iterator[Suggestion]:
    """More images help only where it does better on those that it has seen."""
    if assessment.on_training is None or assessment.training is None:
        return
    seen = assessment.on_training.f1
    unseen = assessment.at_point.f1
    if seen - unseen > CLEAR_GAP:
        yield Suggestion(
            seen - unseen,
            "Label more images",
            f"F1 is {100 * seen:.0f} on a sample of the training images, but {100 * unseen:.0f} "
            "here: some of what it has learnt does not carry over.",
            f"Add to the {len(assessment.training):,} training images, with scenes like those "
            "under Mistakes. New scenes teach more than further shots of the same ones.",
        )
    if seen < WELL_LEARNT:
        evidence = f"F1 is only {100 * seen:.0f} even on a sample of the images that it trained on."
        if (rise := _late_rise(run)) >= 0.01:
            evidence += f" mAP still rose by {100 * rise:.1f} in the last third of the run."
        yield Suggestion(
            WELL_LEARNT - max(seen, unseen),
            "Train for longer, or a larger model",
            evidence,
            "Give it two or three times as long. If that changes little, look at the labels: no "
            "model can learn those that contradict each other.",
        )


def _late_rise(run: RunFigures | None) -> float:
    if run is None or not np.isfinite(run.map).any():
        return 0
    early = run.map[run.iteration <= run.iteration[-1] * 2 / 3]
    return float(np.nanmax(run.map) - np.nanmax(early)) if np.isfinite(early).any() else 0


def _small_objects(assessment: Assessment) -> Iterator[Suggestion]:
    objects = assessment.objects
    for side in SMALL_SIDES:
        small = objects[objects["side"] < side]
        large = objects[objects["side"] >= side]
        if len(small) < FEW_BOXES:
            continue
        recall = small["is_found"].mean()
        usual = large["is_found"].mean() if len(large) >= FEW_BOXES else WELL_LEARNT
        if recall > usual - 0.1 or (len(large) < FEW_BOXES and side > SMALL_SIDES[0]):
            continue
        evidence = (
            f"{len(small) / len(objects):.0%} of the objects are under {side} pixels on a side as "
            f"the net sees them. It finds {recall:.0%} of those"
        )
        evidence += f", and {usual:.0%} of the rest." if len(large) >= FEW_BOXES else "."
        gain = _gain(assessment.at_point, found=(usual - recall) * len(small))
        action = _enlargement(assessment, float(np.median(small["zoom"])))
        yield Suggestion(gain, "Show it the small objects larger", evidence, action)
        return


def _enlargement(assessment: Assessment, zoom: float) -> str:
    framing = assessment.framing
    if zoom > 0.8:
        return "It already sees about every pixel. Take the pictures closer, or with more pixels."
    factor = min(1 / zoom, 1.5)
    width, height = (32 * round(factor * side / 32) for side in framing.size)
    action = f"Those images are shrunk to {zoom:.0%}. Train with -width {width} -height {height}"
    return action + (", or with -tile, which keeps every pixel." if zoom < 0.4 else ".")


def _weak_classes(assessment: Assessment) -> Iterator[Suggestion]:
    """Those that do worse than the whole, and have fewer examples than the average class."""
    if assessment.training is None:
        return
    names = assessment.images.names
    scores = assessment.at_point
    trained = np.bincount(assessment.training.boxes[:, 0].astype(int), minlength=len(names))
    boxes = assessment.tally.truths
    found = np.array([each.true_positives for each in scores.classes])
    lacking = scores.recall * boxes - found
    is_weak = (lacking > np.maximum(0.1 * boxes, 1)) & (trained < trained.mean())
    weak = sorted(np.flatnonzero(is_weak), key=lambda label: -lacking[label])[:4]
    if weak:
        facts = "; ".join(
            f"{found[label]} of {boxes[label]} {_quoted(names[label])}, which has "
            f"{trained[label]:,} training boxes"
            for label in weak
        )
        yield Suggestion(
            _gain(scores, found=lacking[weak].sum()),
            f"Add examples of {', '.join(_quoted(names[label]) for label in weak)}",
            f"It finds {scores.recall:.0%} of all objects, but {facts}.",
            f"The average class has {trained.mean():,.0f}. Label images that show these. mAP gains "
            "more than F1 does, since it weighs all classes alike.",
        )


def _confusions(assessment: Assessment) -> Iterator[Suggestion]:
    pairs = Counter(
        tuple(sorted((int(mistake.labelled[0]), int(mistake.detected[0]))))
        for mistake in _caused_by(assessment, Cause.WRONG_CLASS)
        if mistake.labelled is not None and mistake.detected is not None
    )
    for pair, count in pairs.most_common(1):
        if count > 1:
            first, second = (_quoted(assessment.images.names[label]) for label in pair)
            yield Suggestion(
                _gain(assessment.at_point, found=count, cleared=count),
                f"Tell {first} from {second}",
                f"It takes one for the other {count} times, of {pairs.total()} wrong classes.",
                "Check that the labels keep the two apart. If they differ only in colour or "
                "direction, set hue=0 or flip=0. If you need not tell them apart, merge them.",
            )


def _missing_labels(assessment: Assessment) -> Iterator[Suggestion]:
    matches = assessment.tally.counted
    right = matches["score"][matches["hit"] & (matches["score"] > assessment.point.thresh)]
    sure = max(float(np.quantile(right, 0.25)) if len(right) else 1, SURE)
    count = sum(mistake.score > sure for mistake in _caused_by(assessment, Cause.BACKGROUND))
    if count > 1:
        yield Suggestion(
            _gain(assessment.at_point, labelled=count),
            "Look for missing labels",
            f"{count} boxes with a score above {sure:.0%} lie on no label. Many right boxes score "
            "less.",
            "See Boxes on no label, below. If they show real objects, label them, in the training "
            "images too. If not, add images of such things, with no box on them.",
        )


def _loose_boxes(assessment: Assessment) -> Iterator[Suggestion]:
    misplaced = len(_caused_by(assessment, Cause.MISPLACED))
    twins = len(_caused_by(assessment, Cause.TWIN))
    if misplaced + twins > 1:
        yield Suggestion(
            _gain(assessment.at_point, found=misplaced, cleared=misplaced + twins),
            "Tighten the boxes",
            f"{misplaced + twins} of the {assessment.at_point.false_positives:,} false boxes lie "
            "on a real object, but fit it badly or repeat another box.",
            "Check that the labels are tight, and treat hidden parts alike. Longer training and "
            "a larger input tighten boxes too.",
        )


def _thin_validation(assessment: Assessment) -> Iterator[Suggestion]:
    boxes = assessment.tally.truths
    thin = sorted(np.flatnonzero(boxes < FEW_BOXES), key=boxes.__getitem__)
    if thin:
        names = assessment.images.names
        some = ", ".join(f"{_quoted(names[label])} ({boxes[label]})" for label in thin[:6])
        yield Suggestion(
            None,
            "Validate on more boxes",
            f"Under {FEW_BOXES} boxes score {some}{' and others' if thin[6:] else ''}.",
            "With so few, a class's score is mostly luck. Add images of them to this list.",
        )


def _caused_by(assessment: Assessment, cause: Cause) -> list[Mistake]:
    return [mistake for mistake in assessment.mistakes if mistake.cause is cause]


def _gain(scores: Scores, found: float = 0, cleared: float = 0, labelled: float = 0) -> float:
    """If so many misses were found, false boxes cleared, and false boxes given a label."""
    right = scores.true_positives + found + labelled
    false = scores.false_positives - cleared - labelled
    return float(2 * right / max(right + false + scores.truths + labelled, 1) - scores.f1)


def _quoted(name: str) -> str:
    return f"“{name}”"
