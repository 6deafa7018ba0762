"""Carrying a project's cfgs and weights over to other classes."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from darknetpy.errors import Place
from darknetpy.formats.weights import read_weights, write_weights
from darknetpy.graph.cfg import Cfg
from darknetpy.graph.graph import Graph
from darknetpy.graph.retarget import with_classes
from darknetpy.project import layout
from darknetpy.project.change import Change
from darknetpy.training.checkpoint.folder import BackupFolder

# New classes x old ones: each row sums to 1, or for a class that is new, to 0.
Mixture = NDArray[np.float32]


def carry_models(change: Change, names: list[str], mixture: Mixture) -> None:
    """Every cfg that has the project's classes, with its weights. The earlier models go too."""
    project = change.project
    is_renaming = np.array_equal(mixture, np.eye(len(names)))
    listed = "".join(f"{name}\n" for name in names).encode()
    earlier = [model.cfg for model in project.earlier_models()]
    for cfg in [*sorted(project.folder.glob("*.cfg")), *earlier]:
        graph = Cfg.read(project.watch(cfg)).graph()
        if graph.last_head.classes != mixture.shape[1]:
            change.lines.append(f"{cfg} is for other classes, and stays as it is.")
            continue
        run = BackupFolder(project.backups, cfg.stem, Place(project.data.path))
        if run.record.names.is_file():
            change.replace(run.record.names, partial(Path.write_bytes, data=listed))
        if is_renaming:
            continue
        for path in filter(Path.is_file, (cfg, run.record.cfg)):
            text = _retargeted(path, len(names)).text
            change.replace(path, partial(Path.write_bytes, data=text.encode()))
        graphs = graph, _retargeted(cfg, len(names)).graph()
        files = list(_weights_of(cfg, graph, run))
        for path in files:
            change.replace(path, partial(_write_carried, path, *graphs, mixture))
        for path in filter(Path.is_file, (run.side_file, run.fallback)):
            change.replace(path, None)  # its momentum is of the old heads
        if cfg not in earlier:
            count = f", and so do its {len(files)} .weights files" if files else ""
            change.lines.append(f"{cfg} gets the new classes{count}.")


def _retargeted(cfg: Path, classes: int) -> Cfg:
    """Even as many classes may not be those that the thresholds were chosen for."""
    return with_classes(Cfg.read(str(cfg)).with_net({"class_thresh": None}), classes)


def _weights_of(cfg: Path, graph: Graph, run: BackupFolder) -> Iterator[Path]:
    paths = [cfg.with_suffix(".weights"), *run.saved().values()]
    if cfg.name == layout.CFG:
        paths += [cfg.parent / layout.START, cfg.parent / layout.FIRST_START]
    for path in filter(Path.is_file, paths):
        if len(read_weights(str(path)).values) == graph.stored_floats():
            yield path


def _write_carried(source: Path, old: Graph, new: Graph, mixture: Mixture, target: Path) -> None:
    from darknetpy.training.initial.transfer import carried_weights  # which loads torch

    write_weights(target, carried_weights(read_weights(str(source)), old, new, mixture))
