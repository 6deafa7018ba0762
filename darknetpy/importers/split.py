"""Which examples are trained on, and which are scored."""

import os
from collections import Counter
from dataclasses import replace

import numpy as np

from darknetpy.importers.labelled import Example
from darknetpy.importers.source import TEST, TRAIN, VALID

USUAL_SHARE = 0.2
DRAWN = "drawn with seed"
ATTEMPTS = 20


def split(examples: list[Example], share: float | None, seed: int) -> tuple[list[Example], str]:
    """Each with its part, and how that was chosen. A `share` replaces the source's own split."""
    parts = {part: {x.image for x in examples if x.part == part} for part in (TRAIN, VALID, TEST)}
    if not any(x.part in (None, TRAIN) for x in examples):
        examples = [replace(x, part=None) for x in examples]
    elif parts[VALID] and parts[VALID] == parts[TRAIN]:  # as Yolo_mark writes it
        examples = [x for x in examples if x.part != VALID]
    elif share is None and (parts[VALID] or (parts[TEST] and parts[TRAIN])):
        renamed = {None: TRAIN, TRAIN: TRAIN, VALID: VALID, TEST: TEST if parts[VALID] else VALID}
        kept = [replace(x, part=renamed[x.part]) for x in examples]
        scored = "" if parts[VALID] else ", with its test images to score"
        return kept, f"the source's own{scored}"
    held = [x for x in examples if x.part == TEST and parts[TRAIN]]
    pool = [x for x in examples if not (x.part == TEST and parts[TRAIN])]
    unique = list({x.image: x for x in pool}.values())
    classes = [set(x.boxes[:, 0].astype(int).tolist()) for x in unique]
    chosen = _choose(classes, USUAL_SHARE if share is None else share, seed)
    valid = {unique[position].image for position in chosen}
    return [
        *(replace(x, part=TRAIN) for x in pool if x.image not in valid),
        *(replace(x, part=VALID) for x in unique if x.image in valid),
        *held,
    ], f"{DRAWN} {seed}"


def with_validation(examples: list[Example], valid: list[Example]) -> list[Example]:
    taken = {os.path.realpath(x.image) for x in valid}
    rest = (x for x in examples if os.path.realpath(x.image) not in taken)
    is_split = any(x.part == TRAIN for x in examples)
    return [
        *(x if x.part == TEST and is_split else replace(x, part=TRAIN) for x in rest),
        *(replace(x, part=VALID) for x in {x.image: x for x in valid}.values()),
    ]


def _choose(classes: list[set[int]], share: float, seed: int) -> set[int]:
    """The validation images, given each image's classes."""
    if share == 0 or len(classes) < 2:
        return set()
    random, totals = np.random.default_rng(seed), Counter(c for held in classes for c in held)
    attempts = []
    for _ in range(ATTEMPTS):
        chosen = _draw(classes, totals, share, random.permutation(len(classes)).tolist())
        missed = {c for c in totals if totals[c] > 1}.difference(*(classes[i] for i in chosen))
        attempts.append((len(missed), chosen))
        if not missed:
            break
    return min(attempts, key=lambda attempt: attempt[0])[1]


def _draw(
    classes: list[set[int]], totals: Counter[int], share: float, order: list[int]
) -> set[int]:
    """Each class gets its share, the rarest first, and never loses its last training image."""
    chosen: set[int] = set()
    left = totals.copy()
    images_of: dict[int, list[int]] = {label: [] for label in totals}
    for image in order:
        for label in classes[image]:
            images_of[label].append(image)
    wanted = min(max(round(share * len(classes)), 1), len(classes) - 1)

    def take(image: int) -> None:
        if image not in chosen and all(left[label] > 1 for label in classes[image]):
            chosen.add(image)
            left.subtract(classes[image])

    rarest_first = sorted(totals, key=lambda label: (totals[label], label))
    for is_first_round in (True, False):
        for label in rarest_first:
            due = 1 if is_first_round else round(share * totals[label])
            for image in images_of[label]:
                if totals[label] - left[label] >= due or (len(chosen) >= wanted and due > 1):
                    break
                take(image)
    backgrounds = [image for image in order if not classes[image]]
    for image in [*backgrounds[: round(share * len(backgrounds))], *order]:
        if len(chosen) < wanted:
            take(image)
    return chosen
