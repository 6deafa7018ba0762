"""darknetpy.label"""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from darknetpy import progress
from darknetpy.api.inputs import Overrides, PathLike, read_trained
from darknetpy.curate.files import ProjectFiles
from darknetpy.curate.labelling import FOLDER, Labeller, find_media
from darknetpy.errors import FileError, UsageError
from darknetpy.system import shell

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
        data, graph, trained = read_trained(project, cfg, weights, overrides)
        names = data.names(graph.last_head.classes, graph.last_head.classes_place)
        media = find_media([os.fspath(source) for source in given])
        known = [x.image for x in ProjectFiles(data).entries() if os.path.isfile(x.image)]

        from darknetpy.api.compute import backend_for, parse_hardware, quiet_predictor

        with backend_for(parse_hardware(device, threads, precision, kernels), False) as backend:
            labeller = Labeller(quiet_predictor(graph, trained, backend), names, skip_bad)
            photos = labeller.choose(media, known, count)
            if not photos:
                raise UsageError("there is nothing new to label: the project has all these images.")
            try:
                boxes = labeller.write(photos, folder)
            except OSError as error:
                problem = f"cannot write here ({error.strerror}). Give -out another folder."
                raise FileError(str(folder), problem) from error
        lines = [f"Read {labeller.seen:,} images. Skipped as repeats: {labeller.repeats:,}."]
        if len(photos) < labeller.seen - labeller.repeats:
            lines.append(
                f"Picked {len(photos):,} by diversity alone: they cover what the project lacks."
            )
        lines += [
            f"{folder / FOLDER} has {len(photos):,} images with {boxes:,} boxes, model-labelled "
            f"by {trained} at a threshold of {graph.net.detect_thresh:g}. Correct them, and run:",
            f"  {shell.join(['darknetpy', 'add', os.fspath(project), str(folder)])}",
        ]
        progress.say("\n".join(lines))
        return folder / FOLDER
