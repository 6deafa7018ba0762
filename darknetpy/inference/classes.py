"""Giving a model's classes the numbers that another list has for their names."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from darknetpy import progress
from darknetpy.errors import FileError, Place
from darknetpy.formats.names import match_classes
from darknetpy.inference.found import Found
from darknetpy.inference.selection import Selection

DROPPED = -1
NAMES_SHOWN = 8


class ClassMap(NamedTuple):
    numbers: NDArray[np.int64]  # for each class of the model, its new number or DROPPED
    classes: int  # in the new list

    @property
    def changes_nothing(self) -> bool:
        return np.array_equal(self.numbers, range(self.classes))

    def renumbered(self, found: Found) -> Found:
        found = replace(found, classes=self.numbers[found.classes])
        order = np.argsort(found.classes, kind="stable")
        found = found.only(order[found.classes[order] != DROPPED])
        score, label = found.highest
        if self.numbers[label] != DROPPED:
            return replace(found, highest=(score, int(self.numbers[label])))
        pairs = zip(found.scores.tolist(), found.classes.tolist(), strict=True)
        return replace(found, highest=max(pairs, default=(0, 0)))

    def reordered(self, selection: Selection) -> Selection:
        """Each class keeps its own threshold."""
        if not selection.class_thresh:
            return selection
        own = dict(zip(self.numbers.tolist(), selection.class_thresh, strict=True))
        thresholds = (own.get(number, selection.thresh) for number in range(self.classes))
        return selection._replace(class_thresh=tuple(thresholds))


def class_map(
    own: Sequence[str], wanted: Sequence[str], model: Place | str, may_rename: bool = False
) -> ClassMap:
    """By name. By position only where the model has no names, or `wanted` is meant to rename it."""
    sources = match_classes(own, wanted)
    is_unnamed = list(own) == [str(number) for number in range(len(own))]
    has_moved = any(source not in (None, number) for number, source in enumerate(sources))
    is_renamed = (may_rename and not has_moved) or (is_unnamed and None in sources)
    if is_renamed and len(own) == len(wanted):
        return ClassMap(np.arange(len(own)), len(wanted))
    missing = [name for name, source in zip(wanted, sources, strict=True) if source is None]
    if len(missing) == len(wanted):
        raise FileError(
            model,
            f"its {len(own)} classes are {_listed(own)}, and none of them is among the "
            f"{len(wanted)} names given: {_listed(wanted)}. Spell the names as the model does.",
        )
    if missing:
        progress.warn(f"{model} has no class named {_listed(missing)}, so it finds none of those.")
    numbers = np.full(len(own), DROPPED)
    for number, source in enumerate(sources):
        if source is not None:
            numbers[source] = number
    return ClassMap(numbers, len(wanted))


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:NAMES_SHOWN]) + ", ..." * (len(names) > NAMES_SHOWN)
