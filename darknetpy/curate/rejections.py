"""The suggestions that a person has turned down, so that no later model brings them back.

Each image has a small file. A rejection names no class, and so outlasts any change of classes.
"""

import hashlib
import os
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from darknetpy.curate.audit.findings import Finding
from darknetpy.formats.paths import relative
from darknetpy.formats.versioned import read_versioned, versioned_text
from darknetpy.inference.found import ious
from darknetpy.project import layout

VERSION = 1
SAME_PLACE = 0.6  # IoU


class Rejection(NamedTuple):
    kind: str  # of the finding. A proposal for a new image counts as a missing box
    box: tuple[float, ...]  # x, y, w, h of the label, or else of the proposal


def image_key(folder: Path, image: str) -> str:
    """It stays the same when the project moves."""
    return hashlib.sha256(os.fsencode(relative(image, folder))).hexdigest()[:16]


def rejections_file(folder: Path, image: str) -> Path:
    return folder / layout.REJECTED / f"{image_key(folder, image)}.json"


def read_rejections(path: Path) -> list[Rejection]:
    if not path.is_file():
        return []
    with read_versioned(path, "file of rejected findings", VERSION, "Delete it.") as content:
        return [Rejection(x["kind"], tuple(map(float, x["box"]))) for x in content["rejected"]]


def rejections_text(rejections: Sequence[Rejection]) -> str:
    return versioned_text(VERSION, {"rejected": [x._asdict() for x in rejections]})


def not_rejected(findings: Iterable[Finding], folder: Path) -> list[Finding]:
    @cache
    def rejections_of(image: str) -> list[Rejection]:
        return read_rejections(rejections_file(folder, image))

    return [x for x in findings if not is_rejected(x, rejections_of(x.image))]


def is_rejected(finding: Finding, rejections: Sequence[Rejection]) -> bool:
    boxes = [x.box for x in rejections if x.kind == finding.kind]
    subject = finding.label or finding.proposal
    if not boxes or subject is None:
        return False
    return bool(ious(np.array([subject[1:]]), np.array(boxes)).max() >= SAME_PLACE)
