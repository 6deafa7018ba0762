"""Finding a project from its folder, and the model that has been trained in it."""

import os
from pathlib import Path
from typing import NamedTuple

from darknetpy.errors import FileError
from darknetpy.formats.datafile import DataFile
from darknetpy.project.folder import DATA

CFG = "model.cfg"
WEIGHTS = "model.weights"
START = "start.weights"


class TrainedModel(NamedTuple):
    cfg: Path
    weights: Path


def data_file_of(project: str | os.PathLike[str]) -> str:
    """A project is named by its .data file, or by the folder that holds it."""
    if not os.path.isdir(project):
        return os.fspath(project)
    found = sorted(Path(project).glob("*.data"))
    if Path(project, DATA) in found:
        return os.path.join(project, DATA)
    if len(found) != 1:
        problem = f"this folder has {len(found) or 'no'} .data files. Name the project's own."
        raise FileError(os.fspath(project), problem)
    return str(found[0])


def backups_of(data: DataFile) -> Path:
    entry = data.file("backup")
    return Path(entry.value if entry else data.base.apply("backup"))


def trained_model(data: DataFile) -> TrainedModel | None:
    """`fit`'s, or else the latest run's of the cfgs beside the .data file."""
    folder = Path(data.path).parent
    if (folder / CFG).is_file() and (folder / WEIGHTS).is_file():
        return TrainedModel(folder / CFG, folder / WEIGHTS)
    models = []
    for cfg in sorted(folder.glob("*.cfg")):
        files = (backups_of(data) / f"{cfg.stem}_{name}.weights" for name in ("best", "final"))
        if weights := next(filter(Path.is_file, files), None):
            models.append(TrainedModel(cfg, weights))
    return max(models, key=lambda model: model.weights.stat().st_mtime, default=None)
