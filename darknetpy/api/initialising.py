"""darknetpy.init"""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from darknetpy import progress
from darknetpy.api.inputs import PathLike, names_of
from darknetpy.dataset.index import Dataset
from darknetpy.graph.graph import Graph
from darknetpy.importers.importing import Import, dataset_lines
from darknetpy.importers.source import TRAIN
from darknetpy.loader.windows import epoch_size
from darknetpy.project.creation import new_project
from darknetpy.project.layout import DATA
from darknetpy.recipe.choice import Choice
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
    share_or_path = os.fspath(valid) if isinstance(valid, os.PathLike) else valid
    reading = Import(
        os.fspath(source), share_or_path, names_of(names), format, shapes, seed, skip_bad
    )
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
        lines += [f"  {x.what}: {x.why}." for x in (*choices, _length(graph, training))]
        progress.say("\n".join(lines))
    backbone = backbone_for(graph)
    return InitResult(folder / DATA, path, backbone.path if backbone else None)


def _length(graph: Graph, training: Dataset) -> Choice:
    net = graph.net
    iterations = net.schedule.max_batches
    unit = "windows" if net.tile or net.window else "images"
    return Choice(
        f"{iterations:,} iterations of {net.batch} {unit}, at a rate of "
        f"{net.schedule.learning_rate:g}",
        f"that is {iterations * net.batch / epoch_size(training, net):.0f} epochs",
    )
