"""What `fit` tells its caller."""

from dataclasses import dataclass
from pathlib import Path

from darknetpy.fitting.record import FitRecord
from darknetpy.project.folder import DATA
from darknetpy.project.trained import CFG, WEIGHTS

PAGE = "report.html"


@dataclass(frozen=True)
class FitResult:
    """The scores are on the validation images, and run from 0 to 1."""

    data: Path
    cfg: Path
    weights: Path
    report: Path
    map: float  # Darknet's, at an IoU of 0.5
    ap50: float  # COCO's
    ap: float
    f1: float  # at the threshold and NMS settings that the cfg now has
    seconds: float


def result_of(folder: Path, record: FitRecord) -> FitResult:
    data, cfg, weights, report = (folder / name for name in (DATA, CFG, WEIGHTS, PAGE))
    return FitResult(data, cfg, weights, report, **record.scores, seconds=record.spent)
