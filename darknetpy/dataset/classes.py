"""How many boxes each class has."""

import numpy as np
from numpy.typing import NDArray

from darknetpy.dataset.index import Dataset

MOST_ROWS = 20
MOST_SINGLETONS = 5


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


def singleton_classes(counts: NDArray[np.int64]) -> list[int]:
    """A class with one box beside classes with more is often a typing mistake."""
    is_singleton = (counts == 1) & (counts.max(initial=0) > 1)
    return list(map(int, np.flatnonzero(is_singleton)[:MOST_SINGLETONS]))


def singleton_advice(name: str, image: str, labels: str) -> str:
    return (
        f"{name} has only one box, in {image}. If that is a slip, correct its class in {labels}. "
        "If not, label more of it."
    )
