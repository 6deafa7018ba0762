"""Which images are the same picture, and which are twins.

Twins are so alike that a score on one says nothing once the other has been trained on: the same
picture, augmented copies, and nearby frames of a clip. A fixed camera's photos are not twins.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np

from darknetpy.dataset.clips import ROBOFLOW, find_clips
from darknetpy.dataset.fingerprints import (
    Prints,
    is_same_picture,
    nearest,
    read_fingerprints,
    read_pixels,
)
from darknetpy.dataset.near_duplicates import are_near, descriptors

CANDIDATES = 3  # for each image, that are compared at full size
NEIGHBOURS = 24  # of each image, that may be its twins
AUGMENTED = re.compile(
    r"[-_. ]+(aug|copy|[hv]?flip|mirror|rot|blur|nois|bright|dark|crop|shear|zoom|gr[ae]y).*",
    re.IGNORECASE,
)


def find_same(images: Sequence[str], known: Sequence[str]) -> list[int | None]:
    """For each image, the first place in `known` of the same picture.

    It may have been saved again or resized, but not turned, so its boxes still fit.
    """
    paths = list(dict.fromkeys([*known, *images]))
    among = len(set(known))
    prints = read_fingerprints(paths)
    rows = {path: row for row, path in enumerate(paths)}
    wanted = {rows[path] for path in images}
    firsts = first_of_same(paths, prints, same_candidates(prints, among), wanted)
    places = {rows[path]: place for place, path in reversed(list(enumerate(known)))}
    return [places.get(firsts[rows[path]]) for path in images]


def has_twin(images: Sequence[str], others: Sequence[str]) -> list[bool]:
    """For each image, whether one of `others` is its twin."""
    if not images or not others:
        return [False] * len(images)
    twins = Twins([*images, *others])
    touched = twins.twins_of(range(len(images), len(images) + len(others)))
    return [row in touched for row in range(len(images))]


def same_candidates(prints: Prints, among: int) -> list[list[int]]:
    """For each, those of the first `among` that `is_same_picture` should be asked about."""
    firsts: dict[bytes, int] = {}
    for row, fingerprint in enumerate(prints):
        if fingerprint:
            firsts.setdefault(fingerprint.digest, row)
    rows = list(firsts.values())
    unique = [x for row in rows if (x := prints[row])]
    points = np.array([x.point() for x in unique])
    neighbours = nearest(points, CANDIDATES, sum(row < among for row in rows))
    found = {
        x.digest: [rows[other] for other in others if x.may_be(unique[other])]
        for x, others in zip(unique, neighbours, strict=True)
    }
    return [found[x.digest] if x else [] for x in prints]


def first_of_same(
    paths: Sequence[str],
    prints: Prints,
    candidates: Sequence[Sequence[int]],
    wanted: set[int],
) -> list[int]:
    """For each wanted row, the first that has the same picture. That may be itself."""
    read = lru_cache(2)(read_pixels)
    by_digest: dict[bytes, int] = {}
    firsts = list(range(len(paths)))
    for row, fingerprint in enumerate(prints):
        if fingerprint is None:
            continue
        original = by_digest.setdefault(fingerprint.digest, row)
        if original != row:
            firsts[row] = firsts[original]
        elif row in wanted:
            for other in candidates[row]:
                if other < row and is_same_picture(read(paths[row]), read(paths[other])):
                    firsts[row] = firsts[other]
                    break
    return firsts


class Twins:
    """How the images of a list are related. Each is known by its row in that list."""

    def __init__(self, paths: Sequence[str]) -> None:
        prints = read_fingerprints(paths)
        # In a fixed camera's photos nearly all are candidates, so only the nearest is read.
        candidates = [rows[:1] for rows in same_candidates(prints, len(paths))]
        everything = set(range(len(paths)))
        self.same = first_of_same(paths, prints, candidates, everything)  # the first such row
        copies = [*enumerate(self.same), *_named_copies(paths)]
        self.families = _components(len(paths), copies)  # each picture with its copies
        self.family_of = {row: n for n, family in enumerate(self.families) for row in family}
        clips, self.pairs = find_clips(paths, prints)
        self.pairs += _near_duplicates(prints, self.same, clips)
        self._frames = {
            row: (clip[0], place) for clip in clips[::-1] for place, row in enumerate(clip)
        }
        self._links = [*copies, *clips, *self.pairs]

    def groups(self) -> list[list[int]]:
        """Whatever belongs on one side of a split. A clip's frames are in their order."""
        return [
            sorted(group, key=self._frames.__getitem__)
            if self._frames.keys() >= {*group}
            else group
            for group in _components(len(self.same), self._links)
        ]

    def twins_of(self, rows: Iterable[int]) -> set[int]:
        """These rows and their twins, but not their twins' twins."""
        given = self._with_copies(set(rows))
        near = (row for pair in self.pairs if not given.isdisjoint(pair) for row in pair)
        return self._with_copies(given.union(near))

    def _with_copies(self, rows: set[int]) -> set[int]:
        return {row for family in self.families if not rows.isdisjoint(family) for row in family}


def _named_copies(paths: Sequence[str]) -> Iterator[list[int]]:
    """Roboflow's copies of one photo, and names like cat_flipped beside cat."""
    stems = [os.path.splitext(path)[0] for path in paths]
    rows = {stem: row for row, stem in enumerate(stems)}
    exported = defaultdict(list)
    for row, stem in enumerate(stems):
        folder, name = os.path.split(stem)
        if ROBOFLOW.search(name):
            exported[name.rpartition(".rf.")[0]].append(row)
        elif (original := os.path.join(folder, AUGMENTED.sub("", name))) in rows:
            yield [rows[original], row]
    yield from exported.values()


def _near_duplicates(
    prints: Prints, same: list[int], clips: list[list[int]]
) -> Iterator[list[int]]:
    """Pairs that look alike, perhaps after a flip, a turn, a slight crop or a change of colour."""
    unique = {row: x for row, x in enumerate(prints) if x and same[row] == row}
    rows = list(unique)
    clip_of = {row: number for number, clip in enumerate(clips) for row in clip}
    details = np.array([x.grey_detail() for x in unique.values()])
    for place, others in enumerate(nearest(descriptors(details), NEIGHBOURS)):
        for other in others[are_near(details[place], details[others])] if len(others) else ():
            first, second = rows[place], rows[other]
            if clip_of.get(first, -1) != clip_of.get(second, -2):  # a clip has its own pairs
                yield [first, second]


def _components(count: int, chains: Iterable[Sequence[int]]) -> list[list[int]]:
    """The sets of rows that the chains join, each in order from one of its ends."""
    neighbours: list[list[int]] = [[] for _ in range(count)]
    for chain in chains:
        for first, second in pairwise(chain):
            neighbours[first].append(second)
            neighbours[second].append(first)

    def breadth_first(start: int) -> list[int]:
        order, seen = [start], {start}
        for row in order:
            fresh = [other for other in dict.fromkeys(neighbours[row]) if other not in seen]
            seen.update(fresh)
            order += fresh
        return order

    components: list[list[int]] = []
    done: set[int] = set()
    for row in range(count):
        if row not in done:
            components.append(breadth_first(breadth_first(row)[-1])[::-1])
            done.update(components[-1])
    return components
