"""One pass of a model over every split: its detections, and the images that repeat."""

import filecmp
import math
import os
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

import numpy as np

from darknetpy import progress
from darknetpy.curate.audit.findings import Finding
from darknetpy.curate.audit.ranking import Suspect
from darknetpy.curate.likeness import near_duplicates, thumbnail
from darknetpy.dataset.index import Dataset
from darknetpy.dataset.listing import label_of
from darknetpy.errors import FileError
from darknetpy.formats.coco_ids import place_of
from darknetpy.formats.image import Image
from darknetpy.formats.labels import Boxes, box_lines
from darknetpy.formats.text import read_text
from darknetpy.inference.found import Found, ious
from darknetpy.inference.predictor import Predictor
from darknetpy.inference.prefetch import prefetch
from darknetpy.inference.selection import Selection

SELECTION = Selection(thresh=0.01, nms_thresh=0.6)
MOST_DETECTIONS = 1000  # of an image
BATCH = 8


class Duplicate(NamedTuple):
    image: str
    split: str
    other: str
    other_split: str
    kind: str  # identical or near
    likeness: float


@dataclass
class Survey:
    """A row for each image of each split."""

    images: list[str] = field(default_factory=list)
    splits: list[str] = field(default_factory=list)
    labels: list[Boxes] = field(default_factory=list)
    found: list[Found] = field(default_factory=list)
    thumbnails: list[Image] = field(default_factory=list)

    def finding(self, suspect: Suspect) -> Finding:
        image = self.images[suspect.image]
        line = None
        if suspect.row is not None:
            line = box_lines(read_text(label_of(image), "label file"))[suspect.row]
        proposal = None
        if suspect.proposal is not None:
            label, x, y, w, h = suspect.proposal.tolist()
            proposal = int(label), x, y, w, h
        return Finding(os.path.abspath(image), line, suspect.kind, suspect.score, proposal)

    def duplicates(self) -> list[Duplicate]:
        """Identical files anywhere, and near-duplicates in different splits."""
        pairs = []
        for first, second, likeness in near_duplicates(np.stack(self.thumbnails)):
            image, other = (os.path.abspath(self.images[row]) for row in (first, second))
            is_identical = filecmp.cmp(image, other, shallow=False)
            if is_identical or self.splits[first] != self.splits[second]:
                kind = "identical" if is_identical else "near"
                pairs.append(
                    Duplicate(
                        image,
                        self.splits[first],
                        other,
                        self.splits[second],
                        kind,
                        round(likeness, 3),
                    )
                )
        return sorted(pairs, key=lambda pair: (pair.split == pair.other_split, -pair.likeness))


def survey(
    predictor: Predictor, splits: Mapping[str, Dataset], difficult: Dataset | None
) -> Survey:
    result = Survey()
    items = [
        (split, row)
        for split, dataset in splits.items()
        for row in {place_of(image): row for row, image in enumerate(dataset.images)}.values()
    ]
    paths = [splits[split].images[row] for split, row in items]
    images = chain.from_iterable(
        prefetch(predictor.reader.read, paths, BATCH, predictor.runtime.threads)
    )
    began = time.perf_counter()
    with progress.bar("auditing", len(items)) as bar:
        for (split, row), image in zip(items, images, strict=True):
            if isinstance(image, FileError):
                raise image
            dataset = splits[split]
            found = predictor.detect(image, SELECTION)
            spared = difficult.boxes_of(row) if difficult and split == "valid" else None
            result.images.append(dataset.images[row])
            result.splits.append(split)
            result.labels.append(dataset.boxes_of(row))
            result.found.append(_judgeable(found, dataset, row, spared))
            result.thumbnails.append(thumbnail(image))
            bar.advance()
            if len(result.images) == min(2 * BATCH, len(items)):
                seconds = math.ceil((time.perf_counter() - began) * len(items) / len(result.images))
                progress.say(f"Auditing {len(items):,} images takes about {seconds:,} s.")
    return result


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
    return found.only(np.argsort(-found.scores, kind="stable")[:MOST_DETECTIONS])
