"""What `fit` tells its caller."""

from dataclasses import dataclass
from pathlib import Path

from darknetpy.fitting.record import FitRecord
from darknetpy.fitting.runs import run_folder
from darknetpy.project import layout
from darknetpy.project.project import Project


@dataclass(frozen=True)
class FitResult:
    """Of the project's model. The scores run from 0 to 1."""

    data: Path
    cfg: Path
    weights: Path
    report: Path
    score: float  # the one that fit prints
    map: float  # Darknet's, at an IoU of 0.5
    ap50: float  # COCO's
    ap: float
    f1: float
    seconds: float


def result_of(project: Project, record: FitRecord) -> FitResult:
    model = project.model()
    assert model is not None
    report = (project.folder if record.is_taken else run_folder(project, record)) / layout.REPORT
    data = Path(project.data.path)
    return FitResult(data, model.cfg, model.weights, report, **record.scores, seconds=record.spent)
