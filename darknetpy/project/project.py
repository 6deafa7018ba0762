"""What a project holds: its classes, its images and its models. A `Change` is what writes there."""

import os
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from darknetpy.dataset.listing import Listed, label_of, read_listing
from darknetpy.errors import FileError
from darknetpy.formats import model_labelled
from darknetpy.formats.coco_ids import place_of
from darknetpy.formats.datafile import SPLITS, DataFile, project_names
from darknetpy.formats.image import SUFFIXES
from darknetpy.formats.paths import relative
from darknetpy.formats.queue import Queue
from darknetpy.formats.unlabelled import Unlabelled
from darknetpy.project import journal, layout
from darknetpy.project.origin import Origin


class TrainedModel(NamedTuple):
    cfg: Path
    weights: Path


class Project:
    """Each part is read when it is first used. Open the project again after a change."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        """`path` is its folder or its .data file. A half-made change is first taken back."""
        journal.recover(path)
        self._digests: dict[str, str | None] = {}
        self.data = DataFile(self.watch(layout.data_file_of(path)))
        self.folder = Path(self.data.path).parent
        self._watch_key("names")  # which give every label its meaning

    def watch(self, path: str | os.PathLike[str]) -> str:
        """Call it before reading a file. A change is then made only if that file is the same."""
        path = os.fspath(path)
        if path not in self._digests:
            self._digests[path] = journal.digest(path)
        return path

    def require_unchanged(self) -> None:
        for path, digest in self._digests.items():
            if journal.digest(path) != digest:
                raise FileError(
                    path,
                    "something else changed this while the command was at work, so nothing was "
                    "done. Run it again.",
                )

    @cached_property
    def names(self) -> list[str]:
        return self.stored_names()

    def stored_names(self) -> list[str]:
        """A project that began without labels may have none yet."""
        return [] if self._is_empty("names") else project_names(self.data)

    @cached_property
    def lists(self) -> dict[str, list[Listed]]:
        keys = filter(self._watch_key, (*SPLITS, "difficult"))
        return {x: [] if self._is_empty(x) else read_listing(self.data, x)[1] for x in keys}

    @cached_property
    def unlabelled(self) -> Unlabelled:
        self._watch_key("unlabelled")
        return self.data.unlabelled(self.stored_names())

    @cached_property
    def model_labelled(self) -> dict[str, str]:
        """The labels as a model wrote them, by each image's file name."""
        self.watch(self.folder / model_labelled.NAME)
        return model_labelled.read_model_labelled(self.folder)

    @cached_property
    def origin(self) -> Origin | None:
        return Origin.read(self.watch(self.folder / layout.ORIGIN))

    @cached_property
    def queue(self) -> Queue:
        return Queue.read(self.watch(self.folder / layout.QUEUE))

    def unfinished(self) -> dict[Listed, str]:
        """The queue's images that no list has yet, each with the list that it will join."""
        listed = {place_of(entry.image) for entry in self.images()} if self.queue.sides else set()
        sides = {str(self.folder / line): side for line, side in self.queue.sides.items()}
        return {
            Listed(0, image, label_of(image)): side
            for image, side in sides.items()
            if place_of(image) not in listed and os.path.exists(image)
        }

    def images(self, *splits: str) -> list[Listed]:
        """Each image of these lists once. By default they are train, valid and test."""
        listed = (entry for key in splits or SPLITS for entry in self.lists.get(key, ()))
        return list({place_of(entry.image): entry for entry in listed}.values())

    def label_files(self) -> list[str]:
        """With those of difficult boxes, and of images that no list names just now."""
        listed = (entry.label for entries in self.lists.values() for entry in entries)
        files = (self.folder / layout.IMAGES).glob("*")
        beside = (str(x.with_suffix(".txt")) for x in files if x.suffix.lower() in SUFFIXES)
        return sorted(filter(os.path.lexists, set(map(place_of, [*listed, *beside]))))

    def line_for(self, path: Path) -> str:
        """How a list or the .data file names this path."""
        return relative(path, self.data.base.folder or ".")

    @property
    def backups(self) -> Path:
        entry = self.data.file("backup")
        return Path(entry.value if entry else self.data.base.apply(layout.BACKUP))

    def model(self) -> TrainedModel | None:
        """`fit`'s, or else the latest run's of the cfgs beside the .data file."""
        fitted = TrainedModel(self.folder / layout.CFG, self.folder / layout.WEIGHTS)
        if all(map(Path.is_file, fitted)):
            return fitted
        models = []
        for cfg in sorted(self.folder.glob("*.cfg")):
            files = (self.backups / f"{cfg.stem}_{name}.weights" for name in ("best", "final"))
            if weights := next(filter(Path.is_file, files), None):
                models.append(TrainedModel(cfg, weights))
        return max(models, key=lambda model: model.weights.stat().st_mtime, default=None)

    def earlier_models(self) -> list[TrainedModel]:
        """Those that a fit has replaced, the oldest first. They follow changes of the classes."""
        cfgs = (x for x in (self.folder / layout.MODELS).glob("*.cfg") if x.stem.isdecimal())
        ordered = sorted(cfgs, key=lambda cfg: int(cfg.stem))
        models = (TrainedModel(cfg, cfg.with_suffix(".weights")) for cfg in ordered)
        return [model for model in models if model.weights.is_file()]

    def models(self) -> list[TrainedModel]:
        """The oldest first, and the present one last."""
        return [*self.earlier_models(), *filter(None, [self.model()])]

    def _is_empty(self, key: str) -> bool:
        entry = self.data.file(key)
        return bool(entry and os.path.isfile(entry.value) and not os.path.getsize(entry.value))

    def _watch_key(self, key: str) -> bool:
        """Whether the .data file has it."""
        entry = self.data.file(key)
        return bool(entry and self.watch(entry.value))
