"""Reading the files and checking the values that a call names. No torch, so mistakes show soon."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from darknetpy import progress
from darknetpy.errors import UsageError
from darknetpy.formats import datafile
from darknetpy.formats.datafile import DataFile
from darknetpy.graph.graph import Graph, load_graph
from darknetpy.project.layout import JOURNAL, data_file_of, folder_of

if TYPE_CHECKING:
    from darknetpy.importers.importing import Import
    from darknetpy.importers.source import Names

PathLike = str | os.PathLike[str]
Overrides = Mapping[str, str | float]  # keys of [net], as -set takes them


def recover_project(path: PathLike) -> None:
    """Call it before reading any file that may be a project's, which a kill may have left torn."""
    if os.path.isdir(folder_of(path) / JOURNAL):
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


def read_names(names: PathLike | Sequence[str] | None, graph: Graph) -> list[str]:
    """By position, from a names file, a .data file or a list. Without any, they are numbers."""
    classes = graph.last_head.classes
    place = graph.last_head.classes_place
    if names is None:
        return [str(label) for label in range(classes)]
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


def import_of(
    source: PathLike,
    valid: float | PathLike | None,
    names: PathLike | Sequence[str] | None,
    format: str | None,
    shapes: str | None,
    seed: int | None,
    skip_bad: bool,
) -> "Import":
    """From the keywords that `init`, `fit` and `add` share."""
    from darknetpy.importers.importing import Import

    share_or_path = os.fspath(valid) if isinstance(valid, os.PathLike) else valid
    return Import(
        os.fspath(source), share_or_path, names_of(names), format, shapes, seed or 0, skip_bad
    )


def check_shares(**values: float | None) -> None:
    for name, value in values.items():
        if value is not None and not 0 <= value <= 1:
            raise UsageError(f"{name} must be from 0 to 1, not {value!r}.")
