"""Scoring a network on a project's validation list."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from darknetpy import progress
from darknetpy.dataset.index import Dataset
from darknetpy.dataset.lists import ValidationSet
from darknetpy.errors import FileError
from darknetpy.evaluation.precision import Scores, Scoring, Tally, match_all, summarise
from darknetpy.inference.exports.foreign import ForeignRuntime
from darknetpy.inference.found import Found
from darknetpy.inference.predictor import Candidates, Predictor
from darknetpy.inference.selection import Selection

FOR_MAP = Selection(thresh=0.005)
OTHER_FRAMEWORKS_THRESH = 0.001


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
                if truths.images[image] not in predictor.reported:
                    progress.warn(f"{candidates} It is left out of the scores.")
                predictor.reported.add(truths.images[image])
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

    `keep` is given each image's boxes before NMS. COCO's scores may take another NMS, which is run
    only `for_coco`.
    """
    images = range(*(len(truths) * part // shard[1] for part in (shard[0], shard[0] + 1)))
    own = predictor.selection.at(selection.thresh)
    cocos = _cocos_selection(predictor) if for_coco else selection
    wanted = selection.at(min(selection.thresh, cocos.thresh))
    for image, every in candidates_in(predictor, truths, images, wanted, with_loss):
        candidates = every if wanted == selection else above(every, selection.thresh)
        if keep:
            keep(image, candidates)
        found = predictor.select(candidates, selection)
        # The same detections count, however far a quorum lowers them.
        for_cocos = predictor.select(every, cocos.at(0)) if cocos != selection else None
        at_own_nms = None
        if selection == FOR_MAP and own != FOR_MAP:
            if for_cocos and own == cocos and not predictor.framing.tile:
                at_own_nms = for_cocos.only(for_cocos.scores > own.thresh)
            else:
                at_own_nms = predictor.select(candidates, own)
        yield image, replace(found, at_own_nms=at_own_nms, for_coco=for_cocos)


def above(candidates: Candidates, thresh: float) -> Candidates:
    return candidates._replace(parts=[part.only(part.scores > thresh) for part in candidates.parts])


def _cocos_selection(predictor: Predictor) -> Selection:
    """Darknet's, with the model's box voting. Another framework's model is scored its way."""
    if isinstance(predictor.runtime, ForeignRuntime):
        return predictor.selection.at(OTHER_FRAMEWORKS_THRESH)
    return FOR_MAP._replace(box_voting=predictor.selection.box_voting)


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
