"""All that one pass over the held-out images tells of a model: scores, settings and mistakes."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from darknetpy.dataset.index import Dataset
from darknetpy.dataset.lists import ValidationSet
from darknetpy.evaluation.coco import CocoScores, CocoTally
from darknetpy.evaluation.counts import CountErrors, count_errors
from darknetpy.evaluation.diagnosis import Mistake, diagnose
from darknetpy.evaluation.headline import Headline
from darknetpy.evaluation.holdout import Holdout
from darknetpy.evaluation.mistakes import Review
from darknetpy.evaluation.operating_point import OperatingPoint, choose_operating_point, spread
from darknetpy.evaluation.precision import Scores, Scoring, Tally, match_all, summarise
from darknetpy.evaluation.shortlist import Shortlist
from darknetpy.evaluation.thresholds import best_thresh
from darknetpy.evaluation.validation import detect_list
from darknetpy.inference.found import Found
from darknetpy.inference.predictor import Predictor
from darknetpy.inference.resize import fitted_size
from darknetpy.inference.selection import Selection
from darknetpy.inference.views import Framing

TRAINING_IMAGES = 40  # that are scored too, to tell too little training from too little data
NEW_CLASS_COST = 0.1  # the AP that an old class may lose to a new one, beyond its luck

# A labelled box, with its shorter side in the net's pixels, and how much its image is resized.
OBJECT = np.dtype([("label", "i4"), ("side", "f4"), ("zoom", "f4"), ("is_found", "?")])

Detected = list[tuple[int, Found]]  # each image's place in its list, and its boxes


@dataclass(frozen=True)
class ValidationPass:
    """The whole validation list, as `detector map -coco` scores it."""

    tally: Tally
    scores: Scores
    coco: CocoScores


@dataclass(frozen=True)
class Assessment:
    lists: Holdout
    framing: Framing
    selection: Selection  # the settings that were scored
    headline: Headline
    others: list[Headline]  # of the list that does not lead, if there are two
    standard: ValidationPass
    point: OperatingPoint  # the best settings
    darknet_thresh: float  # the best for Darknet, which has its own NMS and no box voting
    # The rest is of the headline's images. If they chose the settings, each fold of them is judged
    # at those that the other folds chose.
    is_cross_validated: bool
    at_thresh: Scores
    best_f1: float  # at the best settings
    counts: CountErrors
    objects: NDArray[np.void]  # rows of OBJECT
    mistakes: list[Mistake]
    on_training: Scores | None  # but this is of a sample of the training images

    @property
    def images(self) -> ValidationSet:
        return self.headline.scored.images

    @property
    def on_validation(self) -> Headline:
        return next(x for x in (self.headline, *self.others) if x.scored is self.lists.validation)

    def figures(self) -> dict[str, float]:
        return {
            "score": self.headline.score or 0,
            "map": self.standard.scores.mean_average_precision,
            "ap50": self.standard.coco.ap50 or 0,
            "ap": self.standard.coco.ap or 0,
            "f1": self.at_thresh.f1,
        }


def assess(
    predictor: Predictor,
    lists: Holdout,
    scoring: Scoring = Scoring(),  # noqa: B008
    *,
    tune: bool = False,
    fixed: Collection[str] = (),
    review: Review | None = None,
) -> Assessment:
    """At the model's own settings, or with `tune` at the best, which leave the keys in `fixed`.

    `review` is shown the pass over the validation list.
    """
    iou_thresh = scoring.iou_thresh
    validation = lists.validation
    shortlists = [Shortlist(predictor, lists.valid)]
    standard = _validation_pass(shortlists[0], scoring, review)
    point = choose_operating_point(
        shortlists[0], validation.places, lists.training, iou_thresh, fixed
    )
    selection = point.selection if tune else predictor.selection
    headlines = [Headline.of(shortlists[0], validation, selection, iou_thresh)]
    if test := lists.test:
        shortlists.append(Shortlist.of(predictor, test.images, test.places))
        headlines.append(Headline.of(shortlists[1], test, selection, iou_thresh))
    is_validation = lists.leading is validation
    shortlist = shortlists[0 if is_validation else 1]
    headline = headlines.pop(0 if is_validation else 1)
    images = shortlist.images

    at_best = [
        (x, shortlist.detect(x, point.chosen_without(x) if is_validation else point.selection))
        for x in headline.places
    ]
    is_best = selection == point.selection
    kept = at_best if is_best else list(shortlist.detections(selection, headline.places))
    tally, at_thresh = _judged(kept, images, iou_thresh)
    objects, mistakes = _diagnosed(kept, images, predictor.framing, iou_thresh)
    return Assessment(
        lists=lists,
        framing=predictor.framing,
        selection=selection,
        headline=headline,
        others=headlines,
        standard=standard,
        point=point,
        darknet_thresh=best_thresh(standard.tally.matches, lists.valid.truths, point.images),
        is_cross_validated=is_best and is_validation,
        at_thresh=at_thresh,
        best_f1=at_thresh.f1 if is_best else _judged(at_best, images, iou_thresh)[1].f1,
        counts=count_errors(tally.matches, images, headline.places),
        objects=objects,
        mistakes=mistakes,
        on_training=_on_training(predictor, lists, selection, iou_thresh),
    )


def beats(new: Assessment, old: Assessment, unlearnt: Sequence[int] = ()) -> bool:
    """Whether `new` wins on the validation images, whichever fold of them is left out.

    So each image is then scored by the model that the other folds chose. The test images have no
    say. Between equal scores, as of two perfect models, the tighter boxes win. A gain on the
    classes that `old` has not learnt is enough, unless another is forgotten: in the mean, one rare
    class's luck can hide it.
    """
    changes = new.on_validation.without_each_fold - old.on_validation.without_each_fold
    gains, learning = (np.nansum(x, axis=0).round(9) for x in (changes, changes[list(unlearnt)]))
    luck = 1 / np.sqrt(np.maximum(new.on_validation.boxes, 1))
    has_forgotten = (changes[:, -1] < -NEW_CLASS_COST - luck).any()
    if (learning >= 0).all() and learning[-1] > 0 and not has_forgotten:
        return True
    is_tighter = (new.standard.coco.ap or 0) > (old.standard.coco.ap or 0)
    return bool((gains >= 0).all() and (gains[-1] > 0 or is_tighter))


def _validation_pass(
    shortlist: Shortlist, scoring: Scoring, review: Review | None
) -> ValidationPass:
    images = shortlist.images
    coco = CocoTally(images)
    found = detect_list(shortlist.predictor, images.truths, keep=shortlist.add, for_coco=True)
    tally = tally_of(found, images, scoring, coco, review)
    return ValidationPass(tally, summarise([tally], scoring), coco.scores())


def tally_of(
    detections: Iterable[tuple[int, Found]],
    images: ValidationSet,
    scoring: Scoring,
    *watchers: CocoTally | Review | None,
) -> Tally:
    """Each image's detections pass by the watchers and are dropped, since they can take 40 MB."""

    def watched() -> Iterator[tuple[int, Found]]:
        for image, found in detections:
            for watcher in filter(None, watchers):
                watcher.add(image, found)
            yield image, found

    return match_all(watched(), images.truths, images.difficult, len(images.names), scoring)


def _judged(
    kept: Iterable[tuple[int, Found]], images: ValidationSet, iou_thresh: float
) -> tuple[Tally, Scores]:
    """Every one of these detections counts."""
    scoring = Scoring(iou_thresh, thresh=0)
    tally = tally_of(kept, images, scoring)
    return tally, summarise([tally], scoring)


def _on_training(
    predictor: Predictor, lists: Holdout, selection: Selection, iou_thresh: float
) -> Scores | None:
    if lists.training is None or lists.validation.kind == "training":
        return None
    images = replace(lists.valid, truths=lists.training, difficult=None)
    sample = spread(range(len(lists.training)), TRAINING_IMAGES)
    found = Shortlist.of(predictor, images, sample).detections(selection, sample)
    return _judged(found, images, iou_thresh)[1]


def _diagnosed(
    kept: Detected, images: ValidationSet, framing: Framing, iou_thresh: float
) -> tuple[NDArray[np.void], list[Mistake]]:
    objects = [np.zeros(0, OBJECT)]
    mistakes = []
    for image, found in kept:
        own, is_found = diagnose(images, image, found, iou_thresh)
        mistakes += own
        objects.append(_objects(images.truths, image, found, is_found, framing))
    return np.concatenate(objects), mistakes


def _objects(
    truths: Dataset, image: int, found: Found, is_found: NDArray[np.bool_], framing: Framing
) -> NDArray[np.void]:
    boxes = truths.boxes_of(image)
    seen = found.size if framing.tile else fitted_size(found.size, framing.size, framing.letter_box)
    objects = np.zeros(len(boxes), OBJECT)
    objects["label"] = boxes[:, 0]
    objects["side"] = (boxes[:, 3:] * seen).min(axis=1)
    objects["zoom"] = np.divide(seen, found.size).min()
    objects["is_found"] = is_found
    return objects
