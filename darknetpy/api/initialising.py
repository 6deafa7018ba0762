"""darknetpy.init"""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from darknetpy import progress
from darknetpy.api.inputs import PathLike, import_of
from darknetpy.importers.importing import dataset_lines
from darknetpy.importers.source import TRAIN
from darknetpy.project.creation import new_project
from darknetpy.project.layout import DATA
from darknetpy.recipe.lines import choice_lines
from darknetpy.recipe.options import ModelOptions
from darknetpy.recipe.recipe import by_epochs, headed
from darknetpy.zoo.backbones import backbone_for
from darknetpy.zoo.models import MODELS
from darknetpy.zoo.starting import starting_cfg


@dataclass(frozen=True)
class InitResult:
    data: Path
    cfg: Path
    backbone: Path | None  # where `darknetpy download` puts the weights to train it from


def init(
    source: PathLike,
    out: PathLike = "project",
    *,
    model: PathLike = "yolov4-tiny",
    width: int | None = None,
    height: int | None = None,
    tile: bool = False,
    recipe: str = "tuned",
    valid: float | PathLike | None = None,
    names: PathLike | Sequence[str] | None = None,
    format: str | None = None,
    shapes: str | None = None,
    link: bool = False,
    seed: int = 0,
    skip_bad: bool = False,
    verbose: bool = False,
) -> InitResult:
    """From a labelled dataset to a project that is ready for `train`, as `darknetpy init` does."""
    name = os.fspath(model)
    options = ModelOptions(name, width, height, tile or None, recipe).checked()
    starting_cfg(name, 1).graph()  # so that a fault in it does not wait for the import
    reading = import_of(source, valid, names, format, shapes, seed, skip_bad)
    folder = Path(out)
    path = folder / f"{name if name in MODELS else Path(name).stem}.cfg"
    with progress.quiet(not verbose):
        with new_project(folder, reading, link) as draft:
            classes = draft.found.names.names
            training = draft.found.part(TRAIN)
            cfg, choices = by_epochs(starting_cfg(name, len(classes)), training, classes, options)
            if name in MODELS:
                cfg = headed(cfg, f"init -model {name} -recipe {recipe}")
            graph = cfg.graph()
            for warning in graph.warnings(training=True):
                progress.warn(warning)
            draft.write(path.name, cfg.text)
        lines = [*dataset_lines(draft.found), f"Wrote {folder}. {draft.summary}", f"{path} has:"]
        lines += choice_lines(choices, graph, training)
        progress.say("\n".join(lines))
    backbone = backbone_for(graph)
    return InitResult(folder / DATA, path, backbone.path if backbone else None)
