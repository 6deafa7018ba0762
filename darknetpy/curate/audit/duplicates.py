"""duplicates.csv: the images that repeat, and the twins that are in different splits."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from darknetpy.dataset.twins import Twins


class Duplicate(NamedTuple):
    image: str
    split: str
    other: str
    other_split: str
    kind: str  # identical or near


def find_duplicates(images: Sequence[str], splits: Sequence[str]) -> list[Duplicate]:
    """Each image with at most one earlier one. Those across splits come first."""
    twins = Twins(images)
    earlier = {row: first for row, first in enumerate(twins.same) if first != row}
    copies = [[min(family), row] for family in twins.families for row in family]
    for first, second in map(sorted, [*twins.pairs, *copies]):
        if splits[first] != splits[second]:
            earlier[second] = first
    pairs = [
        Duplicate(
            os.path.abspath(images[first]),
            splits[first],
            os.path.abspath(images[second]),
            splits[second],
            "identical" if twins.same[first] == twins.same[second] else "near",
        )
        for second, first in sorted(earlier.items())
    ]
    return sorted(pairs, key=lambda pair: pair.split == pair.other_split)
