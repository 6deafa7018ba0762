"""The boxes that the best model at hand sees in an image."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from darknetpy.dataset.coco_names import COCO_NAMES
from darknetpy.editor.catalogue import stamp_of
from darknetpy.errors import DarknetError
from darknetpy.formats.names import match_classes
from darknetpy.inference.results import Detections
from darknetpy.project.project import Project
from darknetpy.recipe.ranking import first_choices
from darknetpy.zoo.download import DownloadError, detector_file

Detect = Callable[[str], Detections]
# From a project or an ONNX file, and the latter's names.
OpenModel = Callable[[str, list[str] | None], Detect]

LEAST_SIDE = 1e-4


class Proposal(NamedTuple):
    name: str
    box: tuple[float, ...]  # x, y, w, h
    score: float


class Proposer:
    """The project's model, or before there is one, the pretrained one for the names it knows."""

    def __init__(self, open_model: OpenModel, pretrained: str | None) -> None:
        self._open_model = open_model
        self._pretrained = pretrained
        self._lock = threading.Lock()
        self._stamp = ""
        self._detect: Detect | DarknetError | None = None

    def propose(self, project: Project, image: str) -> list[Proposal]:
        with self._lock:
            stamp = model_stamp(project)
            if stamp != self._stamp:
                try:
                    self._detect = self._open(project) if stamp else None
                except DownloadError as error:  # which is not tried again for each image
                    self._detect = error
                self._stamp = stamp
            if isinstance(self._detect, DarknetError):
                raise self._detect
            return _proposals(self._detect(image), project.names) if self._detect else []

    def _open(self, project: Project) -> Detect:
        if project.model():
            return self._open_model(project.data.path, None)
        record = first_choices("tuned")[0]
        own = Path(self._pretrained or "", record.file)
        path = own if self._pretrained and own.is_file() else detector_file(record)
        return self._open_model(str(path), list(COCO_NAMES))


def known_names(project: Project) -> list[str]:
    """Those that the pretrained model can propose."""
    pairs = zip(project.names, match_classes(COCO_NAMES, project.names), strict=True)
    return [name for name, match in pairs if match is not None]


def model_stamp(project: Project) -> str:
    """It changes when the proposals would. It is empty if there can be none."""
    if model := project.model():
        return f"{stamp_of(*model)} {project.names!a}"
    return ",".join(known_names(project))


def _proposals(found: Detections, names: list[str]) -> list[Proposal]:
    seen = sorted(set(found.names))
    ours = {
        seen[match]: name
        for name, match in zip(names, match_classes(seen, names), strict=True)
        if match is not None
    }
    corners = (found.boxes / np.tile(found.size, 2)).clip(0, 1)
    boxes = np.hstack([(corners[:, :2] + corners[:, 2:]) / 2, corners[:, 2:] - corners[:, :2]])
    rows = zip(found.names, boxes.round(6).tolist(), found.scores.tolist(), strict=True)
    return [
        Proposal(ours[name], tuple(box), round(score, 3))
        for name, box, score in rows
        if name in ours and min(box[2:]) > LEAST_SIDE
    ]
