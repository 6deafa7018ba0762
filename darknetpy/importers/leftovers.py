"""Counting the images and label files of a source that no reader used or reported."""

import os
import re

from darknetpy.dataset.listing import label_of
from darknetpy.formats.media import is_decodable, is_image
from darknetpy.importers.source import (
    NO_IMAGE,
    SECOND_SET,
    UNDECODABLE,
    UNLABELLED,
    UNLISTED,
    Findings,
)
from darknetpy.importers.tree import is_mask, sample_of, stem

LABEL_ROW = re.compile(r"\W*\d+(\.0*)?([\s,;]+-?[\d.][\d.,e-]*){4}")


def count_leftovers(files: list[str], findings: Findings) -> None:
    """Of `files`, and of the files beside those that were used."""
    folders = sorted({os.path.dirname(file) for file in findings.met.values()})
    beside = [
        os.path.join(folder, name)
        for folder in folders
        for name in sorted(os.listdir(folder or "."))
        if not name.startswith(".")
    ]
    unique = {os.path.abspath(file): file for file in [*beside, *files]}.values()
    left = [file for file in unique if not findings.has_met(file)]
    reads_label_files = any(file.lower().endswith(".txt") for file in findings.met)
    used = {stem(file) for file in findings.met if is_image(file)}
    for image in filter(is_image, left):
        if is_mask(image):
            continue
        if not is_decodable(image):
            findings.leave_out(UNDECODABLE, image)
        elif reads_label_files and os.path.isfile(label := label_of(image)):
            findings.leave_out(UNLISTED, label)
            findings.meet(label)
        else:
            findings.leave_out(UNLABELLED, image)
    for file in left if reads_label_files else ():
        is_unread = file.lower().endswith(".txt") and not findings.has_met(file)
        if is_unread and LABEL_ROW.match(sample_of(file)):
            findings.leave_out(SECOND_SET if stem(file) in used else NO_IMAGE, file)
