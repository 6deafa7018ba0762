"""The figures of the run that made some weights."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from darknetpy.errors import FileError
from darknetpy.evaluation.precision import Doubles
from darknetpy.training.logs.metrics import is_foreign, read_rows


class RunFigures(NamedTuple):
    """A row for each iteration, and NaN where it has no such figure."""

    iteration: Doubles
    average_loss: Doubles
    valid_loss: Doubles
    map: Doubles


def read_figures(path: Path) -> RunFigures:
    try:
        rows = [
            [float(row[key] or math.nan) for key in RunFigures._fields]
            for row, _ in read_rows(path)
        ]
    except (OSError, ValueError) as error:
        problem = f"cannot read the run's figures ({error}). Mend the file, or move it away."
        raise FileError(str(path), problem) from error
    return RunFigures(*np.reshape(rows, (-1, len(RunFigures._fields))).T)


def metrics_beside(weights: Path, cfg: Path) -> Path | None:
    """The metrics.csv of this cfg's run, if the weights still lie in its backup folder."""
    for name in "metrics.csv", f"{cfg.stem}_metrics.csv":
        path = weights.with_name(name)
        is_ours = path.is_file() and not is_foreign(path)
        if is_ours and any(row["cfg"] == cfg.stem for row, _ in read_rows(path)):
            return path
    return None
