"""A model as one argument: a project, an export, or a cfg with its weights."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from darknetpy import progress
from darknetpy.api.inputs import (
    Overrides,
    PathLike,
    as_text,
    read_data,
    read_graph,
    read_names,
    recover_project,
)
from darknetpy.errors import FileError, Place, UsageError
from darknetpy.formats.datafile import DataFile, listed_names, project_names
from darknetpy.formats.foreign import refuse_checkpoint
from darknetpy.formats.model_names import OTHER_FRAMEWORKS, is_whole_model
from darknetpy.formats.run_record import RunRecord
from darknetpy.formats.weights import needs_tile
from darknetpy.graph.graph import Graph, load_graph
from darknetpy.inference.classes import ClassMap, class_map
from darknetpy.inference.exports.opening import open_export
from darknetpy.inference.exports.runtime import ExportRuntime
from darknetpy.inference.exports.sessions import is_export
from darknetpy.inference.predictor import Predictor
from darknetpy.inference.selection import Selection
from darknetpy.inference.views import Framing
from darknetpy.system import shell

if TYPE_CHECKING:
    import torch

    from darknetpy.project.project import Project

ModelName = PathLike | tuple[PathLike, PathLike | None]  # or a cfg and its weights
ClassNames = PathLike | DataFile | Sequence[str]

# Weights are wrong without these keys of [net], if they were trained with them.
FRAMING_KEYS = ("tile", "letter_box", "pixel_range")


@dataclass(frozen=True)
class StoredModel:
    """A model that has been found and read. Exactly one of `graph` and `export` is set."""

    path: str  # of its cfg, or of the export
    weights: str | None
    graph: Graph | None
    export: ExportRuntime | None
    own_names: list[str] | None  # a project's, an export's, or those kept beside the weights
    data: DataFile | None = None  # of the project that it was named by
    project: "Project | None" = None  # the same, as it was before anything was read

    @property
    def classes(self) -> int:
        return self.graph.last_head.classes if self.graph else len(self.own_names or ())

    @property
    def names(self) -> list[str]:
        """Its own, or else the classes' numbers."""
        return self.own_names or [str(label) for label in range(self.classes)]

    @property
    def place(self) -> Place:
        """Where the number of classes is set."""
        return self.graph.last_head.classes_place if self.graph else Place(self.path)

    @property
    def framing(self) -> Framing:
        return self.export.framing if self.export else Framing.of(self.network()[0].net)

    @property
    def selection(self) -> Selection:
        return self.export.selection if self.export else Selection.of(self.network()[0].net)

    def network(self) -> tuple[Graph, str]:
        """The graph and the weights, for work that an export cannot do."""
        if self.graph is None or self.weights is None:
            raise UsageError(f"{self.path} is an export. Give a project, or a cfg and its weights.")
        return self.graph, self.weights

    def require_unchanged(self) -> None:
        """Once all is read: a change that came meanwhile would have mixed old files with new."""
        if self.project:
            recover_project(self.project.folder)  # which waits for one that is under way
            self.project.require_unchanged()

    def naming(self, names: ClassNames | None) -> tuple[list[str], ClassMap | None]:
        """From a list, a names file or a .data file, with the numbers that they give its classes.

        An export's or a project's classes go by name, and a cfg's by position, as in Darknet.
        """
        if names is None:
            return self.names, None
        if isinstance(names, str | os.PathLike) and os.fspath(names).lower().endswith(".data"):
            names = read_data(names)
        if self.graph and not self.data:
            if not isinstance(names, DataFile):
                return read_names(names, self.graph), None
            if warning := names.classes_warning(self.classes):
                progress.warn(warning)
            return names.names(self.classes, self.place), None
        if isinstance(names, DataFile):
            listed = project_names(names)
        elif isinstance(names, str | os.PathLike):
            listed = listed_names(os.fspath(names), self.classes)
        else:
            listed = [str(name) for name in names]
        return listed, class_map(self.names, listed, self.place, not isinstance(names, DataFile))

    @contextmanager
    def running(
        self,
        device: "str | torch.device | None" = None,
        threads: int | None = None,
        precision: str = "auto",
        kernels: str = "auto",
        describe: bool = True,
        classes: ClassMap | None = None,
    ) -> Iterator[Predictor]:
        """`describe` says where it runs, and lists its layers."""
        if self.export:
            asked = {"device": device, "precision": precision, "kernels": kernels}
            for name, value in asked.items():
                if str(value) not in ("None", "auto", "cpu"):
                    raise UsageError(
                        f"an export runs on the CPU, as it is, so its {name} cannot be {value}."
                    )
            if describe:
                progress.aside(f"{self.path} runs in {self.export.title}.")
            yield _strict(Predictor(self.export, classes))
            return

        from darknetpy.api import compute

        hardware = compute.parse_hardware(device, threads, precision, kernels)
        with compute.open_runtime(*self.network(), hardware, describe) as runtime:
            self.require_unchanged()
            yield _strict(Predictor(runtime, classes))


def _strict(predictor: Predictor) -> Predictor:
    predictor.reader.is_strict = True
    return predictor


def read_model(
    model: ModelName,
    weights: PathLike | None = None,
    overrides: Overrides | None = None,
    threads: int | None = None,
) -> StoredModel:
    """`model` is a project or its .data file, an export, a cfg, or weights beside their cfg."""
    if isinstance(model, tuple):
        model, weights = model
    path = os.fspath(model)
    if threads is not None and threads < 1:
        raise UsageError(f"threads must be 1 or more, not {threads!r}.")
    refuse_checkpoint(Path(path), shell.join([path]))
    if path.lower().endswith(OTHER_FRAMEWORKS):
        problem = "this model is in another framework's format. Export it to ONNX there."
        raise FileError(path, problem)
    recover_project(path)
    if not is_whole_model(path):
        if not os.path.exists(path) and not path.lower().endswith(".cfg"):
            raise FileError(path, "there is no such project or model. Check the name.")
        if weights is None:
            raise UsageError(f"give the weights of {path} too.")
        return _read_network(path, os.fspath(weights), overrides)
    if weights is not None and os.fspath(weights).lower().endswith(".cfg"):
        raise UsageError(f"{path} stands before the cfg. The order is: .data, .cfg, .weights.")
    if weights is not None:
        raise UsageError(f"{path} is a whole model, and takes no weights. Pass names as names=.")
    if is_export(path):
        export = open_export(path, threads, as_text(overrides))
        return StoredModel(path, None, None, export, export.names)
    if path.lower().endswith(".weights"):
        return _read_network(_cfg_beside(path), path, overrides)
    return _read_project(path, overrides)


def split_models(words: Sequence[str]) -> list[ModelName]:
    """A command line's models, of which a cfg takes the next word as its weights."""
    rest = iter(words)
    return [word if is_whole_model(word) else (word, next(rest, None)) for word in rest]


def _trained_graph(cfg: PathLike, weights: PathLike, overrides: Overrides | None) -> Graph:
    """With the framing that the run's flags added to the cfg, unless `overrides` says otherwise."""
    given = as_text(overrides)
    added = {"tile": "1"} if "tile" not in given and needs_tile(Path(weights)) else {}
    if (record := RunRecord.beside(os.fspath(weights)).cfg).is_file():
        stated, trained = load_graph(os.fspath(cfg), given).net, load_graph(str(record)).net
        keys = [x for x in FRAMING_KEYS if getattr(trained, x) and not getattr(stated, x)]
        keys += ["tile_overlap"] * ("tile" in keys and "tile" not in given)
        added = {key: _cfg_value(getattr(trained, key)) for key in keys if key not in given}
    if added:
        settings = ", ".join(f"{key}={value}" for key, value in added.items())
        progress.notice(f"these weights were trained with {settings}, so they run that way.")
    return read_graph(cfg, given | added, training=False)


def _cfg_value(value: float | tuple[float, ...]) -> str:
    return ",".join(f"{x:.12g}" for x in (value if isinstance(value, tuple) else [value]))


def _read_network(cfg: str, weights: str, overrides: Overrides | None) -> StoredModel:
    graph = _trained_graph(cfg, weights, overrides)
    classes = graph.last_head.classes
    for file in RunRecord.beside(weights).names, Path(weights).with_suffix(".names"):
        with suppress(FileError):
            if len(names := listed_names(str(file), classes)) == classes:
                return StoredModel(cfg, weights, graph, None, names)
    return StoredModel(cfg, weights, graph, None, None)


def _read_project(path: str, overrides: Overrides | None) -> StoredModel:
    from darknetpy.project.project import Project

    project = Project(path)
    data = read_data(path)
    if (trained := project.model()) is None:
        raise UsageError(
            f"{data.path} has no trained model. Run `darknetpy fit`, or name a cfg and weights."
        )
    graph = _trained_graph(project.watch(trained.cfg), trained.weights, overrides)
    names = data.names(graph.last_head.classes, graph.last_head.classes_place)
    return StoredModel(str(trained.cfg), str(trained.weights), graph, None, names, data, project)


def _cfg_beside(weights: str) -> str:
    if not os.path.exists(weights):
        raise FileError(weights, "there is no such model. Check the name.")
    for cfg in RunRecord.beside(weights).cfg, Path(weights).with_suffix(".cfg"):
        if cfg.is_file():
            return str(cfg)
    raise UsageError(f"there is no cfg beside {weights}. Give its cfg first, and then the weights.")
