"""Scoring a network on a project's validation list, and Darknet's report of it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from darknetpy import progress
from darknetpy.dataset.index import Dataset
from darknetpy.dataset.lists import ValidationSet
from darknetpy.errors import FileError
from darknetpy.evaluation.precision import Scores, Scoring, Tally, match_all, summarise
from darknetpy.inference.found import Found
from darknetpy.inference.predictor import Candidates, Predictor
from darknetpy.inference.selection import Selection

FOR_MAP = Selection(thresh=0.005)


def detect_list(
    predictor: Predictor,
    truths: Dataset,
    selection: Selection = FOR_MAP,
    shard: tuple[int, int] = (0, 1),
    with_loss: bool = False,
    keep: Callable[[int, Candidates], None] | None = None,
    for_coco: bool = False,
) -> Iterator[tuple[int, Found]]:
    """Each image's place in the list, and its boxes. Shard (i, n) is the i-th of n parts.

    `keep` is given each image's boxes before NMS. COCO's scores follow the model's box voting,
    which takes another NMS, so that is run only `for_coco`.
    """
    first, last = (len(truths) * part // shard[1] for part in (shard[0], shard[0] + 1))
    labels = (lambda position: truths.boxes_of(first + position)) if with_loss else None
    own = predictor.selection._replace(thresh=selection.thresh)
    results = predictor.candidates_of(truths.images[first:last], selection, labels)
    with progress.bar("scoring", last - first) as bar:
        for image, candidates in enumerate(results, start=first):
            if isinstance(candidates, FileError):
                progress.warn(f"{candidates} It is left out of these figures.")
            else:
                if truths.labelled is not None and not selection.by_objectness:
                    # A class cannot be judged in an image that nobody labelled for it.
                    parts = [x.only(truths.labelled[image, x.classes]) for x in candidates.parts]
                    candidates = candidates._replace(parts=parts)
                if keep:
                    keep(image, candidates)
                found = predictor.select(candidates, selection)
                if selection == FOR_MAP and own != FOR_MAP:
                    found = replace(found, at_own_nms=predictor.select(candidates, own))
                if for_coco and own.box_voting:
                    # The same detections count, however far a quorum lowers them.
                    voting = selection._replace(thresh=0, box_voting=own.box_voting)
                    found = replace(found, voted=predictor.select(candidates, voting))
                yield image, found
            bar.advance()


def tally(
    predictor: Predictor,
    images: ValidationSet,
    scoring: Scoring,
    should_stop: Callable[[], bool] = bool,
    shard: tuple[int, int] = (0, 1),
    with_loss: bool = False,
) -> Tally:
    def until_stopped() -> Iterator[tuple[int, Found]]:
        for result in detect_list(predictor, images.truths, FOR_MAP, shard, with_loss):
            if should_stop():
                return
            yield result

    classes = len(images.names)
    whole = match_all(until_stopped(), images.truths, images.difficult, classes, scoring)
    return whole if with_loss else replace(whole, losses=())


def validate(
    predictor: Predictor,
    images: ValidationSet,
    scoring: Scoring,
    should_stop: Callable[[], bool] = bool,
    with_loss: bool = False,
) -> Scores:
    return summarise([tally(predictor, images, scoring, should_stop, (0, 1), with_loss)], scoring)


def report(scores: Scores, names: Sequence[str]) -> list[str]:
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
