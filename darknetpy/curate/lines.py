"""What `audit` and `label` say when they end."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from darknetpy.curate.audit.duplicates import Duplicate
from darknetpy.curate.audit.findings import Finding
from darknetpy.curate.audit.ranking import KINDS
from darknetpy.curate.labelling import FOLDER, ChosenPhotos
from darknetpy.system import shell


def audit_lines(
    findings: Sequence[Finding],
    duplicates: Sequence[Duplicate],
    data: str,
    table: Path,
    pairs: Path,
) -> Iterator[str]:
    counts = Counter(finding.kind for finding in findings if finding.score >= 0.5)
    kinds = ", ".join(f"{counts[kind]:,} {kind}" for kind in KINDS)
    yield f"Possible errors: {len(findings):,}. With a score of 0.5 or more: {kinds}."
    across = sum(pair.split != pair.other_split for pair in duplicates)
    leak = f" Across splits, where they inflate the score: {across:,}." if across else ""
    yield f"Pairs of duplicate images: {len(duplicates):,}.{leak}"
    yield f"Wrote {table} and {pairs}. To go through the findings:"
    yield f"  {shell.join(['darknetpy', 'review', data, '-findings', str(table)])}"


def label_lines(
    chosen: ChosenPhotos, boxes: int, model: str, project: str, out: Path
) -> Iterator[str]:
    picked = len(chosen.photos)
    yield f"Read {chosen.seen:,} images. Skipped as repeats: {chosen.repeats:,}."
    if picked < chosen.seen - chosen.repeats:
        yield f"Picked {picked:,} by diversity alone: they cover what the project lacks."
    yield (
        f"{out / FOLDER} has {picked:,} images with {boxes:,} boxes, model-labelled by {model}. "
        "Correct them, and run:"
    )
    yield f"  {shell.join(['darknetpy', 'add', project, str(out)])}"
