"""What would most likely help next. Each fault is ranked by the F1 that its cure would add."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from darknetpy.evaluation.assessment import Assessment
from darknetpy.evaluation.diagnosis import Cause, Mistake
from darknetpy.evaluation.holdout import FEW_BOXES
from darknetpy.evaluation.precision import Scores
from darknetpy.report.history import RunFigures
from darknetpy.system import shell

MOST_STEPS = 5
LEAST_GAIN = 0.005
CLEAR_GAP = 0.03  # between the training and validation F1: a sample's luck gives less
WELL_LEARNT = 0.95  # F1
SMALL_SIDES = (16, 24, 32)  # in the net's pixels
SURE = 0.5  # for a model that has too few right boxes to show what a sure score is
SURE_SHARE = 0.75  # of the right boxes, which count as sure
SURE_UNLABELLED = 0.25  # at least this share of the objects with no label are taken to be sure

# These are run in the project's folder.
FIT = "darknetpy fit ."
AUDIT = "darknetpy audit ."
ADD = "darknetpy label . NEW-PHOTOS -out ../to-correct\ndarknetpy add . ../to-correct"


class Suggestion(NamedTuple):
    gain: float | None  # None if it mends the measure, and not the model
    title: str
    evidence: str
    action: str
    command: str  # or lines for the cfg


def suggestions(assessment: Assessment, run: RunFigures | None) -> list[Suggestion]:
    found = [
        *_settings(assessment),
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


def _settings(assessment: Assessment) -> Iterator[Suggestion]:
    best, own = assessment.best_f1, assessment.at_thresh.f1
    yield Suggestion(
        best - own,
        "Use the best threshold and NMS",
        f"They give an F1 of {100 * best:.1f} on images that did not choose them, and the model's "
        f"own give {100 * own:.1f}.",
        "Put these lines under [net] in the cfg. It needs no training.",
        "\n".join(assessment.point.selection.cfg_lines()),
    )


def _fit_and_data(assessment: Assessment, run: RunFigures | None) -> Iterator[Suggestion]:
    """More images help only where it does better on those that it has seen."""
    if assessment.on_training is None or assessment.lists.training is None:
        return
    seen = assessment.on_training.f1
    unseen = assessment.at_thresh.f1
    if seen - unseen > CLEAR_GAP:
        yield Suggestion(
            seen - unseen,
            "Label more images",
            f"F1 is {100 * seen:.0f} on a sample of the training images, but {100 * unseen:.0f} "
            "here: some of what it has learnt does not carry over.",
            f"Add to the {len(assessment.lists.training):,} training images, with scenes like "
            "those under Mistakes. New scenes teach more than further shots of the same ones. "
            "Correct the model's labels before you add them.",
            f"{ADD}\n{FIT}",
        )
    # No training makes up for missing labels or a poor threshold.
    otherwise = _gain(assessment.at_thresh, labelled=_unlabelled_objects(assessment)[2])
    otherwise += max(assessment.best_f1 - unseen, 0)
    if seen < WELL_LEARNT:
        evidence = f"F1 is only {100 * seen:.0f} even on a sample of the images that it trained on."
        if (rise := _late_rise(run)) >= 0.01:
            evidence += f" mAP still rose by {100 * rise:.1f} in the last third of the run."
        yield Suggestion(
            WELL_LEARNT - max(seen, unseen) - otherwise,
            "Train for longer, or a larger model",
            evidence,
            "Give it a good deal more time. If that changes little, look at the labels: no "
            "model can learn those that contradict each other.",
            f"{FIT} -minutes 60",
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
        gain = _gain(assessment.at_thresh, found=(usual - recall) * len(small))
        action = _enlargement(assessment, float(np.median(small["zoom"])))
        yield Suggestion(gain, "Show it the small objects larger", evidence, *action)
        return


def _enlargement(assessment: Assessment, zoom: float) -> tuple[str, str]:
    """The action, and its command."""
    if zoom > 0.8:
        action = "It sees about every pixel. Add pictures taken closer, or with more pixels."
        return action, f"{ADD}\n{FIT}"
    shrunk = f"Those images are shrunk to {zoom:.0%}."
    if zoom < 0.4:
        return f"{shrunk} Tiling keeps every pixel.", f"{FIT} -out ../tiled -tile"
    factor = min(1 / zoom, 1.5)
    width, height = (32 * round(factor * side / 32) for side in assessment.framing.size)
    command = f"{FIT} -out ../larger -width {width} -height {height}"
    return f"{shrunk} Train a model with a larger input.", command


def _weak_classes(assessment: Assessment) -> Iterator[Suggestion]:
    """Those that do worse than the whole, and have fewer examples than the average class."""
    if assessment.lists.training is None:
        return
    names = assessment.images.names
    scores = assessment.at_thresh
    trained = np.bincount(assessment.lists.training.boxes[:, 0].astype(int), minlength=len(names))
    boxes = np.array(assessment.headline.boxes)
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
            f"The average class has {trained.mean():,.0f}. Label images that show these. The score "
            "gains more than F1 does, since it weighs all classes alike.",
            f"{ADD}\n{FIT}",
        )


def _confusions(assessment: Assessment) -> Iterator[Suggestion]:
    pairs = Counter(
        tuple(sorted((int(mistake.labelled[0]), int(mistake.detected[0]))))
        for mistake in _caused_by(assessment, Cause.WRONG_CLASS)
        if mistake.labelled is not None and mistake.detected is not None
    )
    for pair, count in pairs.most_common(1):
        if count > 1:
            names = [assessment.images.names[label] for label in pair]
            first, second = map(_quoted, names)
            merge = shell.quote(f"{names[0]},{names[1]}={names[0]}")
            yield Suggestion(
                _gain(assessment.at_thresh, found=count, cleared=count),
                f"Tell {first} from {second}",
                f"It takes one for the other {count} times, of {pairs.total()} wrong classes.",
                "Check that the labels keep the two apart. If they differ only in colour or "
                "direction, set hue=0 or flip=0. If you need not tell them apart, merge them.",
                f"{AUDIT}\ndarknetpy classes . -merge {merge} -dry_run",
            )


def _unlabelled_objects(assessment: Assessment) -> tuple[float, int, float]:
    """A sure score, how many boxes on no label pass it, and how many real objects there may be.

    Training has taught the model to doubt objects that have no label, so few of them are sure.
    """
    matches = np.concatenate(assessment.headline.by_class)
    is_kept = matches["score"] > assessment.selection.thresh_of(matches["label"])
    right = matches["score"][matches["hit"] & is_kept]
    # A poor model's right boxes score no higher than its false ones.
    is_telling = len(right) >= FEW_BOXES and assessment.at_thresh.recall >= 0.5
    sure = float(np.quantile(right, 1 - SURE_SHARE)) if is_telling else SURE
    on_no_label = _caused_by(assessment, Cause.BACKGROUND)
    count = sum(mistake.score >= sure for mistake in on_no_label)
    return sure, count, min(count / SURE_UNLABELLED, len(on_no_label))


def _missing_labels(assessment: Assessment) -> Iterator[Suggestion]:
    sure, count, objects = _unlabelled_objects(assessment)
    if count > 1:
        share = objects / (objects + assessment.at_thresh.truths)
        yield Suggestion(
            _gain(assessment.at_thresh, labelled=objects),
            "Look for missing labels",
            f"{count:,} boxes with a score of {sure:.0%} or more lie on no label, so up to "
            f"{share:.0%} of the objects may have none. That would lower every figure here, and "
            "teach the model to pass over real objects.",
            "See Boxes on no label, below. If they show real objects, label them, in the training "
            "images too. If not, add images of such things, with no box on them.",
            AUDIT,
        )


def _loose_boxes(assessment: Assessment) -> Iterator[Suggestion]:
    misplaced = len(_caused_by(assessment, Cause.MISPLACED))
    twins = len(_caused_by(assessment, Cause.TWIN))
    if misplaced + twins > 1:
        yield Suggestion(
            _gain(assessment.at_thresh, found=misplaced, cleared=misplaced + twins),
            "Tighten the boxes",
            f"{misplaced + twins} of the {assessment.at_thresh.false_positives:,} false boxes lie "
            "on a real object, but fit it badly or repeat another box.",
            "Check that the labels are tight, and treat hidden parts alike. Longer training and "
            "a larger input tighten boxes too.",
            AUDIT,
        )


def _thin_validation(assessment: Assessment) -> Iterator[Suggestion]:
    boxes = np.array(assessment.headline.boxes)
    thin = sorted(np.flatnonzero(boxes < FEW_BOXES), key=boxes.__getitem__)
    if thin:
        names = assessment.images.names
        some = ", ".join(f"{_quoted(names[label])} ({boxes[label]})" for label in thin[:6])
        yield Suggestion(
            None,
            "Score on more boxes",
            f"Under {FEW_BOXES} boxes score {some}{' and others' if thin[6:] else ''}.",
            "With so few, a class's score is mostly luck. Add labelled images of them.",
            "darknetpy add . LABELLED-PHOTOS -valid 0.5",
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
