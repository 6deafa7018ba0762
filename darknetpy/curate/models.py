"""Carrying a project's cfgs and weights over to other classes."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from darknetpy.curate.change import Change
from darknetpy.errors import FileError, Place
from darknetpy.formats.cfg import parse_cfg
from darknetpy.formats.datafile import DataFile
from darknetpy.formats.text import read_text
from darknetpy.formats.weights import read_weights, write_weights
from darknetpy.graph.graph import Graph, build_graph
from darknetpy.graph.heads import NEW_CLASS_LOGIT
from darknetpy.graph.layers import Convolutional
from darknetpy.project.trained import CFG, START, backups_of
from darknetpy.training.checkpoint.folder import BackupFolder
from darknetpy.training.checkpoint.lock import RunLock
from darknetpy.zoo.retarget import retarget

# New classes x old ones: each row sums to 1, or for a class that is new, to 0.
Mixture = NDArray[np.float32]


def carry_models(change: Change, data: DataFile, names: list[str], mixture: Mixture) -> None:
    """Every cfg beside the .data file that has the project's classes, and its weights."""
    is_renaming = np.array_equal(mixture, np.eye(len(names)))
    listed = "".join(f"{name}\n" for name in names).encode()
    for cfg in sorted(Path(data.path).parent.glob("*.cfg")):
        text = read_text(str(cfg), "cfg file")
        graph = build_graph(parse_cfg(text, str(cfg)), str(cfg), {})
        if graph.last_head.classes != mixture.shape[1]:
            change.lines.append(f"{cfg} is for other classes, and stays as it is.")
            continue
        folder = BackupFolder(backups_of(data), cfg.stem, Place(data.path))
        _refuse_live_run(folder)
        if folder.record.names.is_file():
            change.replace_model_file(folder.record.names, partial(Path.write_bytes, data=listed))
        if is_renaming:
            continue
        for path in filter(Path.is_file, (cfg, folder.record.cfg)):
            new, _ = retarget(read_text(str(path), "cfg file"), str(path), len(names), {})
            change.replace_model_file(path, partial(Path.write_bytes, data=new.encode()))
        files = list(_weights_of(cfg, graph, folder))
        for path in files:
            change.replace_model_file(path, partial(_write_carried, path, graph, mixture))
        for path in filter(Path.is_file, (folder.side_file, folder.fallback)):
            change.replace_model_file(path, None)  # its momentum is of the old heads
        count = f", and so do its {len(files)} .weights files" if files else ""
        change.lines.append(f"{cfg} gets the new classes{count}.")


def _refuse_live_run(folder: BackupFolder) -> None:
    if folder.lock.exists():
        lock = RunLock(folder.lock)
        lock.acquire()
        lock.release()


def _weights_of(cfg: Path, graph: Graph, folder: BackupFolder) -> Iterator[Path]:
    beside = [cfg.with_suffix(".weights"), *([cfg.with_name(START)] if cfg.name == CFG else [])]
    for path in filter(Path.is_file, [*beside, *folder.saved().values()]):
        if len(read_weights(str(path)).values) == graph.stored_floats():
            yield path


def _write_carried(source: Path, graph: Graph, mixture: Mixture, target: Path) -> None:
    weights = read_weights(str(source))
    write_weights(target, replace(weights, values=carried(weights.values, graph, mixture)))


def carried(values: NDArray[np.float32], graph: Graph, mixture: Mixture) -> NDArray[np.float32]:
    """Only the heads' class filters change. A new class's see nothing yet."""
    is_new = ~mixture.any(axis=1)
    parts = []
    done = 0
    for head in graph.heads:
        feeder = graph.layers[head.index - 1]
        if not isinstance(feeder, Convolutional) or feeder.batch_normalize or feeder.groups > 1:
            raise FileError(
                head.place,
                "this head's classes cannot be changed: it needs a plain convolution before it.",
            )
        start = graph.stored_floats(feeder.index)
        end = graph.stored_floats(head.index)
        parts.append(values[done:start])
        biases, filters = np.split(values[start:end], [feeder.filters])
        for part, fresh in (biases, NEW_CLASS_LOGIT), (filters, 0):
            rows = part.reshape(len(head.mask), head.VALUES + head.classes, -1)
            classes = mixture @ rows[:, head.VALUES :]
            classes[:, is_new] = fresh
            parts.append(np.concatenate([rows[:, : head.VALUES], classes], axis=1).ravel())
        done = end
    return np.concatenate([*parts, values[done:]], dtype=np.float32)
