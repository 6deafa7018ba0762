"""What an export gives back."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class ExportFigures:
    """A model on the validation list."""

    map: float  # at an IoU of 0.5, from 0 to 1
    bytes: int
    milliseconds: float  # for a frame, with its resizing and NMS


@dataclass(frozen=True)
class ExportResult:
    format: str
    files: list[Path]  # the first is the one to name
    checked_in: str  # the runtime that ran it against the original
    difference: float  # there, of a score or of a box as a share of the input
    thresh: float  # the score that a detection needs
    metadata: dict[str, object]  # as docs/export.md lists it
    inputs: dict[str, tuple[int | str, ...]]  # each tensor's shape, by its name in this format
    outputs: dict[str, tuple[int | str, ...]]
    wheel: Path | None = None
    # These need the data.
    original: ExportFigures | None = None
    exported: ExportFigures | None = None
    float_milliseconds: float | None = None  # of the same format without int8
