"""One pass of a model over a project's images."""

import math
import os
import time
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from darknetpy import progress
from darknetpy.curate.audit.findings import Box, Finding
from darknetpy.curate.audit.ranking import Suspect
from darknetpy.dataset.index import Dataset
from darknetpy.dataset.listing import label_of
from darknetpy.errors import FileError
from darknetpy.formats.coco_ids import place_of
from darknetpy.formats.labels import Boxes, box_lines
from darknetpy.formats.text import read_text
from darknetpy.inference.found import Found, ious
from darknetpy.inference.predictor import Predictor
from darknetpy.inference.selection import Selection

SELECTION = Selection(thresh=0.01, nms_thresh=0.6)
MOST_DETECTIONS = 1000  # of an image
PER_LABEL = 10  # or this many for each of its labels, if that is more
TIMED = 16  # images, from which the time of all is told


@dataclass
class Survey:
    """A row for each image of each split."""

    images: list[str] = field(default_factory=list)
    splits: list[str] = field(default_factory=list)
    labels: list[Boxes] = field(default_factory=list)
    found: list[Found] = field(default_factory=list)

    def findings(self, suspects: Sequence[Suspect]) -> list[Finding]:
        @cache
        def lines_of(image: str) -> list[int]:
            return box_lines(read_text(label_of(image), "label file"))

        findings = []
        for suspect in suspects:
            image = self.images[suspect.image]
            line, label = None, None
            if suspect.row is not None:
                line = lines_of(image)[suspect.row]
                label = _box(self.labels[suspect.image][suspect.row])
            proposal = None if suspect.proposal is None else _box(suspect.proposal)
            path = os.path.abspath(image)
            findings.append(Finding(path, line, suspect.kind, suspect.score, proposal, label))
        return findings


def survey(
    predictor: Predictor,
    splits: Mapping[str, Dataset],
    difficult: Dataset | None,
    only: Container[str],
) -> Survey:
    """Of the images that are in `only`."""
    result = Survey()
    items = [
        (split, row)
        for split, dataset in splits.items()
        for row in {place_of(image): row for row, image in enumerate(dataset.images)}.values()
        if dataset.images[row] in only
    ]
    paths = [splits[split].images[row] for split, row in items]
    began = time.perf_counter()
    with progress.bar("auditing", len(items)) as bar:
        for (split, row), found in zip(items, predictor.detect_many(paths, SELECTION), strict=True):
            if isinstance(found, FileError):
                raise found
            dataset = splits[split]
            spared = difficult.boxes_of(row) if difficult and split == "valid" else None
            result.images.append(dataset.images[row])
            result.splits.append(split)
            result.labels.append(dataset.boxes_of(row))
            result.found.append(_judgeable(found, dataset, row, spared))
            bar.advance()
            if len(result.images) == TIMED < len(items):
                seconds = math.ceil((time.perf_counter() - began) * len(items) / TIMED)
                progress.say(f"Auditing {len(items):,} images takes about {seconds:,} s.")
    return result


def _box(row: Boxes) -> Box:
    label, x, y, w, h = row.tolist()
    return int(label), x, y, w, h


def _judgeable(found: Found, dataset: Dataset, row: int, spared: Boxes | None) -> Found:
    """Clipped to the image, and without those that no label was meant to be there for."""
    low = (found.boxes[:, :2] - found.boxes[:, 2:] / 2).clip(0, 1)
    high = (found.boxes[:, :2] + found.boxes[:, 2:] / 2).clip(0, 1)
    boxes = np.hstack([(low + high) / 2, high - low])
    is_kept = boxes[:, 2:].min(axis=1) > 1e-4
    if dataset.labelled is not None:
        is_kept &= dataset.labelled[row, found.classes]
    if spared is not None:
        is_kept &= ious(boxes, spared[:, 1:]).max(axis=1, initial=0) < 0.5
    found = Found(boxes, found.scores, found.classes, found.size).only(is_kept)
    most = max(MOST_DETECTIONS, PER_LABEL * len(dataset.boxes_of(row)))
    return found.only(np.argsort(-found.scores, kind="stable")[:most])
