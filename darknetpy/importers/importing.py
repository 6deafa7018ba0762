"""Reading a source as `init`, `fit` and `add` do, and saying what was found."""

from dataclasses import dataclass

from darknetpy.dataset.classes import class_counts, class_table
from darknetpy.importers.gather import Gathered, gather
from darknetpy.importers.source import TEST, TRAIN, VALID, ImportOptions, Names, Store


@dataclass(frozen=True)
class Import:
    """Each field is the flag of `init` that has its name."""

    source: str
    valid: float | str | None = None
    names: Names | None = None
    format: str | None = None
    shapes: str | None = None
    seed: int = 0
    skip_bad: bool = False

    def gather(self, store: Store, is_whole: bool = True) -> Gathered:
        options = ImportOptions(store, self.format, self.shapes)
        return gather(
            self.source, options, self.valid, self.names, self.seed, self.skip_bad, is_whole
        )


def dataset_lines(found: Gathered) -> list[str]:
    training, valid, test = map(found.part, (TRAIN, VALID, TEST))
    names = found.names.names
    apart = f", and {len(test):,} kept apart in test.txt" if len(test) else ""
    lines = [
        f"Split ({found.split_by}): {len(training):,} images to train on, "
        f"{len(valid):,} to score{apart}.",
        f"Classes, in the order of {found.names.origin}:",
        *class_table(names, training, valid),
    ]
    for dataset, side in (training, "training"), (valid, "validation"):
        counts = class_counts(dataset, len(names))
        if len(dataset) and (absent := [x for x, n in zip(names, counts, strict=True) if not n]):
            lines.append(f"No {side} image has a box of {', '.join(absent[:10])}.")
    return lines + found.singletons
