"""The balance of the classes, and augmentation that could make one look like another."""

import re

import numpy as np
from numpy.typing import NDArray

from darknetpy.dataset.index import Dataset
from darknetpy.dataset.listing import label_of
from darknetpy.graph.net import Net
from darknetpy.recipe.advice.topic import Topic, some

MOST_ROWS = 20
MOST_STRAYS = 5
UNEVEN, FEW = 10, 50  # a ratio between classes, and a number of boxes
SIDES = "left|right|clockwise|anticlockwise|counterclockwise|east|west"
COLOURS = "red|orange|amber|yellow|green|blue|purple|pink|brown|ripe|unripe"


def class_counts(dataset: Dataset, classes: int) -> NDArray[np.int64]:
    return np.bincount(dataset.boxes[:, 0].astype(np.int64), minlength=classes)


def class_table(names: list[str], training: Dataset, valid: Dataset | None) -> list[str]:
    counts = class_counts(training, len(names))
    scored = None if valid is None else class_counts(valid, len(names))
    width = max(map(len, [*names[:MOST_ROWS], "class"]))
    rows = [f"     {'class':<{width}}  training boxes  share" + "  validation boxes" * bool(valid)]
    for label, name in enumerate(names[:MOST_ROWS]):
        share = counts[label] / counts.sum()
        row = f"  {label:>2} {name:<{width}}  {counts[label]:>14,}  {share:>5.0%}"
        rows.append(row + (f"  {scored[label]:>16,}" if valid and scored is not None else ""))
    return rows + [f"     and {len(names) - MOST_ROWS} more"] * (len(names) > MOST_ROWS)


def stray_classes(counts: NDArray[np.int64]) -> list[int]:
    """A class with one box beside classes with more is often a typing mistake."""
    is_stray = (counts == 1) & (counts.max(initial=0) > 1)
    return list(map(int, np.flatnonzero(is_stray)[:MOST_STRAYS]))


def stray_advice(name: str, image: str, labels: str) -> str:
    return (
        f"{name} has only one box, in {image}. If that is a slip, correct its class in {labels}. "
        "If not, label more of it."
    )


def balance(
    names: list[str], training: Dataset, valid: Dataset | None, is_weighted: bool = False
) -> Topic:
    """`is_weighted` if the loss favours rare classes by itself."""
    counts = class_counts(training, len(names))
    advice = []
    strays = stray_classes(counts if valid is None else counts + class_counts(valid, len(names)))
    for label in strays:
        dataset = valid if valid is not None and not counts[label] else training
        box = np.flatnonzero(dataset.boxes[:, 0] == label)[0]
        image = dataset.images[int(np.searchsorted(dataset.starts, box, side="right")) - 1]
        advice.append(stray_advice(names[label], image, label_of(image)))
    most = counts.argmax()
    present = np.array([x for x in np.flatnonzero(counts) if x not in strays or x == most])
    least = present[counts[present].argmin()]
    if absent := [names[label] for label in np.flatnonzero(counts == 0)]:
        advice.append(f"{some(absent)} cannot be learnt, with no training boxes. Label some.")
    if counts[most] >= UNEVEN * counts[least]:
        advice.append(
            f"{names[most]} has {counts[most] / counts[least]:.0f} times the boxes of "
            f"{names[least]} ({counts[most]:,} to {counts[least]:,}). "
            + "The cfg's class_balance makes up for some of that. "
            * is_weighted
            + f"If {names[least]} scores badly, label more of it, or repeat its images' lines in "
            f"{training.path}."
        )
    if few := [f"{names[label]} ({counts[label]})" for label in present if counts[label] < FEW]:
        advice.append(f"Under {FEW} boxes seldom teach a class well. Label more of {some(few)}.")
    if valid is None:
        advice.append("There is no valid list, so mAP will not show how it does on new images.")
    elif unscored := [names[x] for x in np.flatnonzero(class_counts(valid, len(names)) == 0)]:
        advice.append(
            f"{valid.path} has no box of {some(unscored)}. Such a class counts as 0, so mAP cannot "
            f"pass {1 - len(unscored) / len(names):.0%}. Move some of their images there."
        )
    return Topic("Classes", [row[2:] for row in class_table(names, training, valid)], advice)


def augmentation(names: list[str], net: Net) -> Topic:
    facts, advice = [], []
    if net.flip and len(names) > 1:
        facts.append(
            "flip=1 mirrors half of the images. That blurs classes that are each other's mirror "
            "image, such as left and right, or letters."
        )
        if sided := _named(names, SIDES):
            advice.append(f"Mirroring may change what {some(sided)} means. Set flip=0 in [net].")
    if net.hue and net.channels == 3 and len(names) > 1:
        facts.append(
            f"hue={net.hue:g} turns colours by up to {abs(net.hue) * 360:.0f} degrees, and red is "
            "60 from yellow. That blurs classes that differ in colour."
        )
        if coloured := _named(names, COLOURS):
            advice.append(f"Colour may be what tells {some(coloured)} apart. Set hue=0 in [net].")
    return Topic("Augmentation", facts, advice)


def _named(names: list[str], words: str) -> list[str]:
    spaced = (re.sub(r"(?<=[a-z])(?=[A-Z])|[_\d]", " ", name).lower() for name in names)
    return [x for x, text in zip(names, spaced, strict=True) if re.search(rf"\b({words})\b", text)]
