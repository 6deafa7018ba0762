"""index.html, on which each finding is accepted or rejected."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from darknetpy.curate.audit.duplicates import Duplicate
from darknetpy.curate.audit.findings import COLUMNS, Finding
from darknetpy.curate.audit.ranking import Suspect
from darknetpy.curate.audit.survey import Survey
from darknetpy.formats.image import ImageReader
from darknetpy.formats.labels import Boxes
from darknetpy.formats.spreadsheet import as_text
from darknetpy.pages.crops import Crop, crop_round, thumbnail
from darknetpy.pages.render import write_page

MOST_CARDS = 600
MOST_PAIRS = 30
SIDE = 240


class FindingCard(NamedTuple):
    finding: Finding
    split: str
    crop: Crop
    labelled: str  # the class's name, or nothing
    proposed: str
    cells: list[str]  # its row in the file of decisions


def write_audit_page(
    path: Path,
    data: str,
    names: list[str],
    survey: Survey,
    ranked: Sequence[tuple[Suspect, Finding, list[str]]],
    duplicates: list[Duplicate],
    reader: ImageReader,
) -> None:
    def name_of(box: Boxes | None) -> str:
        return "" if box is None else names[int(box[0])]

    by_image = defaultdict(list)
    for place, (suspect, _, _) in enumerate(ranked[:MOST_CARDS]):
        by_image[suspect.image].append(place)
    cards = {}
    for row, places in by_image.items():
        image = reader.read(survey.images[row])
        labels = survey.labels[row]
        for place in places:
            suspect, finding, cells = ranked[place]
            label = None if suspect.row is None else labels[suspect.row]
            styles = {"labelled": label, "detected": suspect.proposal}
            if suspect.kind == "wrong_class":
                del styles["detected"]  # which is the same box
            boxes = [(style, box[1:]) for style, box in styles.items() if box is not None]
            others = labels if suspect.row is None else np.delete(labels, suspect.row, axis=0)
            cards[place] = FindingCard(
                finding,
                survey.splits[row],
                crop_round(image, boxes, SIDE, others[:, 1:]),
                name_of(label),
                name_of(suspect.proposal),
                [str(as_text(cell)) for cell in cells],
            )
    shown = [cards[place] for place in sorted(cards)]
    pairs = [
        (pair, *(thumbnail(reader.read(x), SIDE) for x in (pair.image, pair.other)))
        for pair in duplicates[:MOST_PAIRS]
    ]
    write_page(
        path,
        "audit.html",
        data=data,
        images=len(survey.images),
        findings=len(ranked),
        cards=shown,
        columns=[*COLUMNS, "decision"],
        key=hashlib.sha256(repr([card.cells for card in shown]).encode()).hexdigest(),
        pairs=pairs,
        duplicates=len(duplicates),
    )
