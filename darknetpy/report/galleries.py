"""Examples of each kind of mistake, as crops."""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from darknetpy.evaluation.assessment import Assessment
from darknetpy.evaluation.diagnosis import Cause, Mistake
from darknetpy.formats.image import Image, read_image
from darknetpy.pages.crops import Crop, crop_round

EXAMPLES = 12  # of each kind
SIDE = 240
WORDS = {
    Cause.MISSED: (
        "Missed objects",
        "No box above the threshold lies on them, not even a wrong one.",
    ),
    Cause.BACKGROUND: (
        "Boxes on no label",
        "The surest come first. Where one shows a real object, its label is missing.",
    ),
    Cause.WRONG_CLASS: (
        "Wrong classes",
        "The box fits, but the class differs. Where the model is right, correct the label.",
    ),
    Cause.MISPLACED: ("Misplaced boxes", "The class is right, but the box overlaps too little."),
    Cause.TWIN: ("Second boxes", "The object already has a box."),
}


class MistakeCrop(NamedTuple):
    crop: Crop
    file: str
    labelled: str | None  # each is a class's name
    detected: str | None
    score: float


class Gallery(NamedTuple):
    title: str
    meaning: str
    total: int
    examples: list[MistakeCrop]


def galleries(assessment: Assessment) -> list[Gallery]:
    """The commonest kind first."""
    by_cause = defaultdict(list)
    for mistake in assessment.mistakes:
        by_cause[mistake.cause].append(mistake)
    chosen = {cause: _varied(mistakes) for cause, mistakes in by_cause.items()}
    by_image = defaultdict(list)
    for mistakes in chosen.values():
        for mistake in mistakes:
            by_image[mistake.image].append(mistake)
    examples: dict[Mistake, MistakeCrop] = {}
    for image, mistakes in by_image.items():
        path = assessment.images.truths.images[image]
        pixels = read_image(path, 3, assessment.framing.pixel_range)
        examples |= {mistake: _example(assessment, mistake, pixels) for mistake in mistakes}
    return [
        Gallery(*WORDS[cause], len(by_cause[cause]), [examples[each] for each in chosen[cause]])
        for cause in sorted(by_cause, key=lambda cause: -len(by_cause[cause]))
    ]


def _varied(mistakes: Sequence[Mistake]) -> list[Mistake]:
    """The surest, but one from each image before a second from any. Misses vary in class too."""
    seen: Counter[tuple[str, int]] = Counter()
    turns = {}
    for mistake in sorted(mistakes, key=lambda mistake: -mistake.score):
        group = "image", mistake.image
        seen[group] += 1
        turn = seen[group], 0
        if mistake.detected is None and mistake.labelled is not None and seen[group] == 1:
            seen["class", int(mistake.labelled[0])] += 1
            turn = 1, seen["class", int(mistake.labelled[0])]
        turns[mistake] = turn
    return sorted(turns, key=turns.__getitem__)[:EXAMPLES]


def _example(assessment: Assessment, mistake: Mistake, pixels: Image) -> MistakeCrop:
    images = assessment.images
    rows = {"detected": mistake.detected, "labelled": mistake.labelled}
    present = {style: row for style, row in rows.items() if row is not None}
    others = images.truths.boxes_of(mistake.image)
    if mistake.labelled is not None:
        others = others[(others != mistake.labelled).any(axis=1)]
    boxes = [(style, row[1:]) for style, row in present.items()]
    names = {style: images.names[int(row[0])] for style, row in present.items()}
    path = images.truths.images[mistake.image]
    return MistakeCrop(
        crop_round(pixels, boxes, SIDE, others[:, 1:]),
        os.path.basename(path),
        names.get("labelled"),
        names.get("detected"),
        mistake.score,
    )
