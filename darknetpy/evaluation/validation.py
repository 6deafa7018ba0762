"""Scoring a network on a project's validation list."""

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


def candidates_in(
    predictor: Predictor,
    truths: Dataset,
    images: Sequence[int],
    selection: Selection = FOR_MAP,
    with_loss: bool = False,
) -> Iterator[tuple[int, Candidates]]:
    """For each of these places in the list, the boxes before NMS that can be judged there."""
    labels = (lambda position: truths.boxes_of(images[position])) if with_loss else None
    results = predictor.candidates_of([truths.images[x] for x in images], selection, labels)
    with progress.bar("scoring", len(images)) as bar:
        for image, candidates in zip(images, results, strict=True):
            if isinstance(candidates, FileError):
                progress.warn(f"{candidates} It is left out of these figures.")
            else:
                if truths.labelled is not None and not selection.by_objectness:
                    # A class cannot be judged in an image that nobody labelled for it.
                    parts = [x.only(truths.labelled[image, x.classes]) for x in candidates.parts]
                    candidates = candidates._replace(parts=parts)
                yield image, candidates
            bar.advance()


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
    images = range(*(len(truths) * part // shard[1] for part in (shard[0], shard[0] + 1)))
    own = predictor.selection.at(selection.thresh)
    for image, candidates in candidates_in(predictor, truths, images, selection, with_loss):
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


def unscored_remark(scores: Scores) -> list[str]:  # INTERIM
    return []
