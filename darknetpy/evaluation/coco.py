"""COCO's average precision: over ten IoU thresholds, and by the size of the object."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from darknetpy.dataset.lists import ValidationSet
from darknetpy.evaluation.precision import Doubles, precision_at
from darknetpy.formats.coco_ids import CocoId
from darknetpy.inference.found import Found, ious

# By linspace, as in pycocotools: where a recall equals a level, the last bit decides.
IOU_LEVELS, RECALL_LEVELS = np.linspace(0.5, 0.95, 10), np.linspace(0, 1, 101)
AREAS = np.array([(0, np.inf), (0, 32**2), (32**2, 96**2), (96**2, np.inf)])  # all, and by size
MOST_DETECTIONS = 100  # of one class in one image

Flags = NDArray[np.bool_]
# A detection's score, and at each area and IoU level, whether it is true and whether it counts.
_FLAGS = 2 * len(AREAS) * len(IOU_LEVELS)
_OUTCOME = np.dtype([("score", "f4"), ("flags", "u1", _FLAGS // 8)])


@dataclass(frozen=True)
class CocoScores:
    """Means over the classes that have such a box. None where no class has."""

    ap: float | None
    ap50: float | None
    ap75: float | None
    ap_small: float | None
    ap_medium: float | None
    ap_large: float | None
    ap_by_class: list[float | None]
    category_ids: list[CocoId | None] | None = None  # of those classes, in a COCO source
    boxes_by_size: tuple[int, ...] = ()  # small, medium and large


class CocoTally:
    """Takes a list's images one by one, and keeps 14 bytes for each detection that COCO counts."""

    def __init__(self, images: ValidationSet) -> None:
        self._images = images
        self._labelled = np.unique(images.truths.boxes[:, 0]).astype(int)
        self._outcomes = {label: bytearray() for label in self._labelled}  # rows of _OUTCOME
        self._counts = np.zeros((len(images.names), len(AREAS)), np.int64)

    def add(self, image: int, found: Found) -> None:
        found = found.for_coco or found
        images = self._images
        labelled = images.truths.boxes_of(image)
        spared = images.difficult.boxes_of(image) if images.difficult else labelled[:0]
        is_spared = np.arange(len(labelled) + len(spared)) >= len(labelled)
        # Rounding gives back a label file's decimals, so that a side of 32 pixels is just that.
        rows = np.vstack([labelled, spared]).astype(np.float64).round(7)
        scale = np.tile(found.size, 2)
        present = np.union1d(rows[:, 0].astype(int), found.classes)
        for label in np.intersect1d(present, self._labelled):
            own = rows[:, 0] == label
            truths = rows[own, 1:] * scale
            first, last = found.classes.searchsorted([label, label + 1])
            best = np.arange(first, min(last, first + MOST_DETECTIONS))
            wanted = _within_areas(truths) & ~is_spared[own]
            self._counts[label] += wanted.sum(axis=1)
            flags = np.stack(_match(found.boxes[best] * scale, truths, wanted), axis=1)
            outcomes = np.zeros(len(best), _OUTCOME)
            outcomes["score"] = found.scores[best]
            outcomes["flags"] = np.packbits(flags.reshape(len(best), _FLAGS), axis=1)
            self._outcomes[label] += outcomes.tobytes()

    def scores(self) -> CocoScores:
        table = np.full((*self._counts.shape, len(IOU_LEVELS)), np.nan)
        for label in np.flatnonzero(self._counts[:, 0]):
            outcomes = np.frombuffer(self._outcomes[label], _OUTCOME)
            order = np.argsort(-outcomes["score"], kind="stable")
            flags = np.unpackbits(outcomes["flags"][order], axis=1).astype(bool)
            hits, counted = flags.reshape(len(order), 2, *table.shape[1:]).swapaxes(0, 1)
            for area, level in np.ndindex(table.shape[1:]):
                if truths := self._counts[label, area]:
                    ranked = hits[counted[:, area, level], area, level]
                    table[label, area, level] = precision_at(ranked, truths, RECALL_LEVELS).mean()
        return replace(_figures(table), boxes_by_size=tuple(self._counts.sum(axis=0)[1:].tolist()))


def _figures(table: Doubles) -> CocoScores:
    """From the AP of each class, area and IoU level."""
    whole = table[:, 0]
    return CocoScores(
        ap=_mean(whole),
        ap50=_mean(whole[:, 0]),
        ap75=_mean(whole[:, 5]),
        ap_small=_mean(table[:, 1]),
        ap_medium=_mean(table[:, 2]),
        ap_large=_mean(table[:, 3]),
        ap_by_class=list(map(_mean, whole)),
    )


def _mean(figures: Doubles) -> float | None:
    known = figures[~np.isnan(figures)]
    return float(known.mean()) if len(known) else None


def _within_areas(boxes: Doubles) -> Flags:
    """Areas x boxes."""
    with np.errstate(invalid="ignore"):  # an untrained net's boxes can be infinite
        areas = np.nan_to_num(boxes[:, 2] * boxes[:, 3])
    return np.asarray((AREAS[:, :1] <= areas) & (areas <= AREAS[:, 1:]))


def _match(boxes: Doubles, truths: Doubles, wanted: Flags) -> tuple[Flags, Flags]:
    """For detections x areas x IoU levels: whether each is a true one, and whether it counts.

    Unlike in Darknet's mAP, a detection takes the best box that is still free. It takes one that
    is not `wanted` only if no other will do, and then counts neither way.
    """
    shape = len(AREAS), len(IOU_LEVELS)
    hits, matched = np.zeros((2, len(boxes), *shape), bool)
    # Reversed, since the later box wins a tie.
    table, wanted = ious(boxes, truths[::-1]), wanted[:, None, ::-1]
    free = np.ones((*shape, len(truths)), bool)
    for row in np.flatnonzero((table >= IOU_LEVELS[0]).any(axis=1)):
        merit = (free & (table[row] >= IOU_LEVELS[:, None])) * (table[row] + 2 * wanted)
        best = merit.max(axis=2)
        matched[row], hits[row] = best > 0, best > 2
        free[*np.nonzero(best), merit.argmax(axis=2)[best > 0]] = False
    return hits, hits | (~matched & _within_areas(boxes).T[:, :, None])
