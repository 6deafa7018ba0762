"""Reading the files and checking the values that a call names. No torch, so mistakes show soon."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from darknetpy import progress
from darknetpy.errors import Place, UsageError
from darknetpy.formats import datafile
from darknetpy.formats.datafile import DataFile
from darknetpy.graph.graph import Graph, load_graph
from darknetpy.inference.exports.runtime import ExportRuntime
from darknetpy.inference.exports.sessions import is_export
from darknetpy.inference.views import Framing
from darknetpy.project.layout import data_file_of

if TYPE_CHECKING:
    from darknetpy.importers.source import Names

PathLike = str | os.PathLike[str]
Overrides = Mapping[str, str | float]  # keys of [net], as -set takes them


def recover_project(path: PathLike) -> None:
    """Call it before reading any file that may be a project's, which a kill may have left torn."""
    from darknetpy.project.journal import recover  # here, since a device has no filelock

    recover(path)


def read_data(path: PathLike) -> DataFile:
    """Given a .data file, or a project's folder."""
    recover_project(path)
    data = DataFile(data_file_of(path))
    if data.base.is_guessed:
        progress.notice(f"the paths in {data.path} start from {data.base}.")
    for warning in data.warnings:
        progress.warn(warning)
    return data


def as_text(overrides: Overrides | None) -> dict[str, str]:
    return {
        key.lower(): str(int(value) if isinstance(value, bool) else value).lower()
        for key, value in (overrides or {}).items()
    }


def read_graph(cfg: PathLike, overrides: Overrides | None, training: bool) -> Graph:
    recover_project(cfg)
    graph = load_graph(os.fspath(cfg), as_text(overrides))
    for warning in graph.warnings(training):
        progress.warn(warning)
    return graph


def read_both(
    data: PathLike, cfg: PathLike, overrides: Overrides | None, training: bool
) -> tuple[DataFile, Graph]:
    file, graph = read_data(data), read_graph(cfg, overrides, training)
    if warning := file.classes_warning(graph.last_head.classes):
        progress.warn(warning)
    return file, graph


def read_trained(
    project: PathLike, cfg: PathLike | None, weights: PathLike | None, overrides: Overrides | None
) -> tuple[DataFile, Graph, PathLike]:
    """A project's folder or .data file, with a model: by default, its own."""
    from darknetpy.project.project import Project

    opened = Project(project)
    data = opened.data.path
    if cfg is None or weights is None:
        if cfg or weights:
            raise UsageError("give both a cfg and its weights, or neither for the project's own.")
        if (model := opened.model()) is None:
            raise UsageError(
                f"{data} has no trained model. Run `darknetpy fit`, or name a cfg and weights."
            )
        cfg, weights = model
    return *read_both(data, cfg, overrides, training=False), weights


class ModelFacts(NamedTuple):
    """What a cfg and an export both say of a model."""

    names: list[str]  # its own, which for a cfg are the classes' numbers
    place: Place  # where their number is set
    framing: Framing
    thresh: float

    @staticmethod
    def of(graph: Graph) -> "ModelFacts":
        head = graph.last_head
        numbers = [str(label) for label in range(head.classes)]
        return ModelFacts(
            numbers, head.classes_place, Framing.of(graph.net), graph.net.detect_thresh
        )

    @staticmethod
    def of_export(runtime: ExportRuntime, path: PathLike) -> "ModelFacts":
        place = Place(os.fspath(path))
        return ModelFacts(runtime.names, place, runtime.framing, runtime.selection.thresh)


def open_export(
    model: PathLike,
    weights: PathLike | None,
    overrides: Overrides | None,
    threads: int | None,
    **hardware: object,
) -> ExportRuntime | None:
    """None if `model` is a cfg, which must then have its weights."""
    if not is_export(model):
        if weights is None:
            raise UsageError(
                f"give the weights of {os.fspath(model)} too. Only an export has its own."
            )
        return None
    if weights is not None:
        raise UsageError(
            f"{os.fspath(model)} is an export, and takes no weights. Pass names as names=."
        )
    for name, value in hardware.items():
        if str(value) not in ("None", "auto", "cpu"):
            raise UsageError(
                f"an export runs on the CPU, as it is, so its {name} cannot be {value}."
            )
    if threads is not None and threads < 1:
        raise UsageError(f"threads must be 1 or more, not {threads!r}.")
    return ExportRuntime(model, threads, as_text(overrides))


def read_names(names: PathLike | Sequence[str] | None, model: Graph | ModelFacts) -> list[str]:
    """From a names file, a .data file or a list. Without any, they are the model's own."""
    facts = model if isinstance(model, ModelFacts) else ModelFacts.of(model)
    classes = len(facts.names)
    place = facts.place
    if names is None:
        return facts.names
    if isinstance(names, str | os.PathLike):
        path = os.fspath(names)
        if path.lower().endswith(".data"):
            return read_data(path).names(classes, place)
        return datafile.read_names(path, classes, place)
    if len(names) != classes:
        raise UsageError(f"there are {len(names)} names, but {place} has classes={classes}.")
    return [str(name) for name in names]


def names_of(names: PathLike | Sequence[str] | None) -> "Names | None":
    """As init's -names takes them, or as a list."""
    from darknetpy.importers.names import names_given
    from darknetpy.importers.source import Names

    if isinstance(names, str | os.PathLike):
        return names_given(os.fspath(names))
    return None if names is None else Names([str(name) for name in names], "-names")


def check_shares(**values: float | None) -> None:
    for name, value in values.items():
        if value is not None and not 0 <= value <= 1:
            raise UsageError(f"{name} must be from 0 to 1, not {value!r}.")
