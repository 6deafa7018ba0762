"""darknetpy.label"""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from darknetpy import progress
from darknetpy.api.inputs import Overrides, PathLike
from darknetpy.api.project_model import read_project_model
from darknetpy.curate.labelling import FOLDER, choose_photos, media_of, write_labelled
from darknetpy.curate.lines import label_lines
from darknetpy.errors import FileError, UsageError

if TYPE_CHECKING:
    import torch


def label(
    project: PathLike,
    sources: PathLike | Sequence[PathLike],
    *,
    out: PathLike = "to-correct",
    count: int | None = None,
    cfg: PathLike | None = None,
    weights: PathLike | None = None,
    skip_bad: bool = False,
    device: "str | torch.device | None" = None,
    threads: int | None = None,
    precision: str = "auto",
    kernels: str = "auto",
    overrides: Overrides | None = None,
    verbose: bool = False,
) -> Path:
    """Pre-labels photos, folders and videos, as `darknetpy label` does.

    It returns the folder of images and labels, which a labelling tool opens.
    """
    given = [sources] if isinstance(sources, str | os.PathLike) else sources
    if not given:
        raise UsageError("name the photos, folders or videos to label, after the project.")
    if count is not None and count < 1:
        raise UsageError(f"count must be 1 or more, not {count!r}.")
    folder = Path(out)
    if os.path.lexists(folder) and (not folder.is_dir() or any(folder.iterdir())):
        raise FileError(
            str(folder), "this exists, and may hold corrections. Give -out a new folder."
        )
    with progress.quiet(not verbose):
        opened, model = read_project_model(project, cfg, weights, overrides)
        names, classes = model.naming(opened.data)
        media = media_of([os.fspath(source) for source in given])
        chosen = choose_photos(media, [entry.image for entry in opened.images()], count, skip_bad)
        if not chosen.photos:
            raise UsageError("there is nothing new to label: the project has all these images.")
        with model.running(device, threads, precision, kernels, False, classes) as predictor:
            try:
                boxes = write_labelled(chosen.photos, predictor, names, folder)
            except OSError as error:
                problem = f"cannot write here ({error.strerror}). Give -out another folder."
                raise FileError(str(folder), problem) from error
        labeller = model.weights or model.path
        progress.say("\n".join(label_lines(chosen, boxes, labeller, os.fspath(project), folder)))
        return folder / FOLDER
