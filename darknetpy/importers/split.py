"""Which examples are trained on, and which are scored. A drawn split keeps twins on one side."""

import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from darknetpy import progress
from darknetpy.dataset.twins import Twins, has_twin
from darknetpy.importers.labelled import Example
from darknetpy.importers.source import TEST, TRAIN, VALID

USUAL_SHARE = 0.2
DRAWN = "drawn with seed"
ATTEMPTS = 20
LEEWAY = 1.75  # the factor by which whole groups may miss the share
LONG = 10  # frames, from which a clip can be cut into stretches

Group = list[int]  # images that go to one side


def split(
    examples: list[Example], share: float | None, seed: int, usual: float = USUAL_SHARE
) -> tuple[list[Example], str]:
    """Each with its part, and how that was chosen.

    A `share` replaces the source's own split. With neither, the `usual` share is drawn.
    """
    parts = {part: {x.image for x in examples if x.part == part} for part in (TRAIN, VALID, TEST)}
    if not any(x.part in (None, TRAIN) for x in examples):
        examples = [replace(x, part=None) for x in examples]
    elif parts[VALID] and parts[VALID] == parts[TRAIN]:  # as Yolo_mark writes it
        examples = [x for x in examples if x.part != VALID]
    elif share is None and (parts[VALID] or (parts[TEST] and parts[TRAIN])):
        renamed = {None: TRAIN, TRAIN: TRAIN, VALID: VALID, TEST: TEST if parts[VALID] else VALID}
        kept = [replace(x, part=renamed[x.part]) for x in examples]
        scored = "" if parts[VALID] else ", with its test images to score"
        _tell_of_leaks(kept)
        return kept, f"the source's own{scored}"
    held = [x for x in examples if x.part == TEST and parts[TRAIN]]
    pool = [x for x in examples if not (x.part == TEST and parts[TRAIN])]
    unique = list({x.image: x for x in pool}.values())
    chosen, gap = _choose(unique, usual if share is None else share, seed)
    taken = {unique[row].image for row in chosen | gap}
    return [
        *(replace(x, part=TRAIN) for x in pool if x.image not in taken),
        *(replace(unique[row], part=VALID) for row in sorted(chosen)),
        *held,
    ], f"{DRAWN} {seed}"


def with_validation(examples: list[Example], valid: list[Example]) -> list[Example]:
    taken = {os.path.realpath(x.image) for x in valid}
    rest = (x for x in examples if os.path.realpath(x.image) not in taken)
    is_split = any(x.part == TRAIN for x in examples)
    parted = [
        *(x if x.part == TEST and is_split else replace(x, part=TRAIN) for x in rest),
        *(replace(x, part=VALID) for x in {x.image: x for x in valid}.values()),
    ]
    _tell_of_leaks(parted)
    return parted


def _tell_of_leaks(examples: list[Example]) -> None:
    valid, train = ([x.image for x in examples if x.part == part] for part in (VALID, TRAIN))
    if leaks := sum(has_twin(valid, train)):
        progress.say(
            f"Validation images with a twin in training: {leaks:,} of {len(valid):,}. The split "
            f"is kept, and they flatter its score. -valid {USUAL_SHARE} draws one without twins."
        )


def _choose(examples: list[Example], share: float, seed: int) -> tuple[set[int], set[int]]:
    """The validation images, and those that are left out as a gap between the two sides."""
    if share == 0 or len(examples) < 2:
        return set(), set()
    classes = [set(x.boxes[:, 0].astype(int).tolist()) for x in examples]
    twins = Twins([x.image for x in examples])
    wanted = min(max(round(share * len(classes)), 1), len(classes) - 1)
    groups = twins.groups()
    chosen = _best_draw(groups, classes, share, wanted, seed)
    if len(chosen) >= wanted / LEEWAY:
        if together := sum(len(group) for group in groups if len(group) > 1):
            progress.say(f"Copies and frames of one clip stay on one side: {together:,} images.")
        return chosen, set()
    # Too few clips: they are cut into stretches.
    stretches = [stretch for group in groups for stretch in _stretches(group, twins, share)]
    cut = _best_draw(stretches, classes, share, wanted, seed)
    gap = twins.twins_of(cut) - cut
    trained = [held for row, held in enumerate(classes) if row not in cut and row not in gap]
    if cut and len(gap) <= len(trained) and set().union(*trained) == set().union(*classes):
        left_out = f" Left out, as a gap between the two sides: {len(gap):,}." if gap else ""
        progress.say(f"The frames of a clip are split in stretches.{left_out}")
        return cut, gap
    chosen = chosen or cut or _best_draw(twins.families, classes, share, wanted, seed)
    chosen = chosen or _best_draw([[i] for i in range(len(classes))], classes, share, wanted, seed)
    if twins.twins_of(chosen) != chosen:
        progress.warn(
            "the images are so alike that no split can keep twins apart, so the score will "
            "flatter the model. Add images of other scenes."
        )
    return chosen, set()


def _stretches(group: Group, twins: Twins, share: float) -> Iterator[Group]:
    """Each is about as long as the smaller side's share of the clip, and holds whole families."""
    if len(group) < LONG:
        yield group
        return
    length = len(group) / round(1 / min(share, 1 - share))
    stretches: dict[int, Group] = {}
    numbers: dict[int, int] = {}
    for place, row in enumerate(group):
        number = numbers.setdefault(twins.family_of[row], int(place / length))
        stretches.setdefault(number, []).append(row)
    yield from stretches.values()


def _best_draw(
    groups: list[Group], classes: list[set[int]], share: float, wanted: int, seed: int
) -> set[int]:
    """The one that scores the most classes, and then comes nearest to the size wanted."""
    random, totals = np.random.default_rng(seed), Counter(c for held in classes for c in held)
    contents = [Counter(label for row in group for label in classes[row]) for group in groups]
    attempts = []
    for _ in range(ATTEMPTS):
        order = random.permutation(len(groups)).tolist()
        drawn = _draw([len(group) for group in groups], contents, share, wanted, order)
        chosen = {row for number in drawn for row in groups[number]}
        missed = {c for c in totals if totals[c] > 1}.difference(*(classes[i] for i in chosen))
        error = max(abs(len(chosen) - wanted) - wanted / 10, 0)
        attempts.append((len(missed), error, chosen))
        if not missed and not error:
            break
    return min(attempts, key=lambda attempt: attempt[:2])[2]


def _draw(
    sizes: list[int], contents: list[Counter[int]], share: float, wanted: int, order: list[int]
) -> set[int]:
    """Each class gets its share, the rarest first, and never loses its last training image.

    `contents` has, for each group, the number of its images that hold each class.
    """
    totals = Counter[int]()
    groups_of: dict[int, list[int]] = {}
    for group in order:
        totals.update(contents[group])
        for label in contents[group]:
            groups_of.setdefault(label, []).append(group)
    left = totals.copy()
    chosen: set[int] = set()
    size = 0

    def take(group: int) -> None:
        nonlocal size
        is_too_many = sizes[group] > 1 and size + sizes[group] > max(LEEWAY * wanted, 2)
        is_last = any(left[label] <= count for label, count in contents[group].items())
        if not (group in chosen or is_too_many or is_last or size + sizes[group] == everything):
            chosen.add(group)
            left.subtract(contents[group])
            size += sizes[group]

    everything = sum(sizes)
    rarest_first = sorted(totals, key=lambda label: (totals[label], label))
    for is_first_round in (True, False):
        for label in rarest_first:
            due = 1 if is_first_round else round(share * totals[label])
            for group in groups_of[label]:
                if totals[label] - left[label] >= due or (size >= wanted and due > 1):
                    break
                if due == 1 or size + sizes[group] / 2 <= wanted:
                    take(group)
    backgrounds = [group for group in order if not contents[group]]
    for group in [*backgrounds[: round(share * len(backgrounds))], *order]:
        if size + sizes[group] / 2 <= wanted:
            take(group)
    return chosen
