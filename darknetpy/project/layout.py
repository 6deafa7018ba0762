"""The names of a project's files."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from darknetpy.errors import FileError

DATA = "obj.data"
NAMES = "obj.names"
IMAGES = "images"
DIFFICULT = "difficult"
BACKUP = "backup"
COCO_IDS = "coco_ids.json"
UNLABELLED = "unlabelled.json"
ORIGIN = "source.json"
STORE = "source"  # where an import unpacks. The links of older projects may lead here

CFG = "model.cfg"
WEIGHTS = "model.weights"
START = "start.weights"
REPORT = "report.html"
FIT_RECORD = "fit.json"
MODELS = "models"  # the earlier ones, as 1.cfg, 1.weights and so on
FIRST_START = f"{MODELS}/{START}"  # what the first of them began with, once others have followed

REVIEW = "review"  # the editor's own files
QUEUE = f"{REVIEW}/queue.json"
REJECTED = f"{REVIEW}/rejected"
ROUNDS = f"{REVIEW}/rounds.json"
AUDIT = "audit"  # where the editor has `audit` write

JOURNAL = ".undo"
WRITE_LOCK = ".write.lock"
FIT_LOCK = "fit.lock"
IMPORTING = ".importing"  # a killed import leaves this


def folder_of(path: str | os.PathLike[str]) -> Path:
    """Of a project, given that folder or a file in it."""
    return Path(path) if os.path.isdir(path) else Path(path).parent


def data_file_of(project: str | os.PathLike[str]) -> str:
    """A project is named by its .data file, or by the folder that holds it."""
    if not os.path.isdir(project):
        return os.fspath(project)
    found = sorted(Path(project).glob("*.data"))
    if Path(project, DATA) in found:
        return os.path.join(project, DATA)
    if len(found) != 1:
        problem = f"this folder has {len(found) or 'no'} .data files. Name the project's own."
        raise FileError(os.fspath(project), problem)
    return str(found[0])


def is_kept_in(image: str, folder: Path) -> bool:
    """Whether the file itself is there, and not just a link to it."""
    return Path(image).resolve().is_relative_to(folder.resolve())


def free_names(images: Iterable[str], taken: Iterable[str] = ()) -> dict[str, str]:
    """For each image. `taken` are the files that are in the folder already."""
    counts = {os.path.splitext(name)[0].lower(): 1 for name in taken}
    return {image: free_name(image, counts) for image in dict.fromkeys(images)}


def free_name(image: str, counts: dict[str, int]) -> str:
    """Its own name, unless a list would misread it or another's labels would share it.

    `counts` has the stems that are taken, in lower case, and gains this one.
    """
    stem, ending = os.path.splitext(os.path.basename(image))
    name = stem = "".join(c if c.isprintable() else "_" for c in re.sub(r"[#\\]", "_", stem))
    while name.lower() in counts:
        counts[stem.lower()] += 1
        name = f"{stem}_{counts[stem.lower()]}"
    counts[name.lower()] = 1
    return name + ending
