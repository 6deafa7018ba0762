"""Renaming, merging, dropping and adding classes, in all of a project's files together."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from darknetpy.curate.models import carry_models
from darknetpy.errors import FileError, Place, UsageError, suggestion
from darknetpy.formats.coco_ids import coco_ids_text, place_of
from darknetpy.formats.labels import EMPTY, parse_labels, renumbered
from darknetpy.formats.paths import relative
from darknetpy.project.change import Change
from darknetpy.project.project import Project


def plan_classes(
    project: Project, rename: Mapping[str, str], drop: Sequence[str], add: Sequence[str]
) -> Change:
    """Classes that end with one name are merged."""
    old = project.names
    for name in *rename, *drop:
        if name not in old:
            raise UsageError(f"the project has no class {name!r}.{suggestion(name, old)}")
    if both := [name for name in drop if name in rename]:
        raise UsageError(f"{both[0]!r} cannot be both dropped and renamed.")
    for name in *rename.values(), *add:
        if not name or name != name.strip() or not name.isprintable():
            raise UsageError(f"{name!r} cannot be a class's name.")
    becomes = [None if name in drop else rename.get(name, name) for name in old]
    if taken := [name for name in add if name in becomes]:
        raise UsageError(f"the project has a class {taken[0]!r} already.")
    # A merged class keeps the number of the one whose name it has.
    staying = {new for name, new in zip(old, becomes, strict=True) if name == new}
    kept = (
        new
        for name, new in zip(old, becomes, strict=True)
        if new and (name == new or new not in staying)
    )
    names = list(dict.fromkeys([*kept, *add]))
    if not names:
        raise UsageError("that would leave no class.")

    change = Change(project, "the change of classes")
    texts = {path: change.read(path) for path in project.label_files()}
    counts = _counts(texts, len(old))
    for name, new, count in zip(old, becomes, counts, strict=True):
        if new is None:
            change.lines.append(f"{name} is dropped, with its {count:,} boxes. Their images stay.")
        elif new != name:
            verb = "is merged into" if becomes.count(new) > 1 else "becomes"
            change.lines.append(f"{name}, with {count:,} boxes, {verb} {new}.")
    targets = [None if new is None else names.index(new) for new in becomes]
    former = change_classes(change, names, targets, counts)
    for path, text in texts.items() if targets != list(range(len(old))) else ():
        new = renumbered(text, targets)
        # `undo` takes a file that it has no copy of to need only the former numbers.
        if new != text or renumbered(new, former) != text:
            change.write(path, new.encode(), even_if_same=True)
    change.save_settings()
    return change


def change_classes(
    change: Change, names: list[str], targets: Sequence[int | None], counts: Sequence[int]
) -> list[int | None]:
    """All but the labels. `targets` has each old class's new number, and `counts` its boxes.

    Returns each class's former number. A merged one's is that of its namesake, if it has one.
    """
    project = change.project
    old = project.names
    sources = [
        [i for i, target in enumerate(targets) if target == label] for label in range(len(names))
    ]
    everywhere = {place_of(entry.image) for entry in project.images()}
    unlabelled = {}
    mixture = np.zeros((len(names), len(targets)), np.float32)
    for label, (name, own) in enumerate(zip(names, sources, strict=True)):
        gaps = [project.unlabelled.get(old[source], set()) for source in own]
        unlabelled[name] = set[str]().union(*gaps) if own else set(everywhere)
        shares = np.array([counts[source] + 1 for source in own])
        mixture[label, own] = shares / shares.sum()
        if not own:
            change.lines.append(
                f"{name} is a new class. The {len(everywhere):,} images that are in the project "
                "count neither for nor against it, until one is given a box of it."
            )
    _carry_coco_ids(change, sources)
    carry_models(change, names, mixture)
    if any(len(own) != 1 for own in sources):
        change.lines.append("A model learns a new or merged class only when it is trained on.")
    project.names = names
    project.unlabelled = unlabelled
    project.model_labelled = {
        image: renumbered(text, targets) for image, text in project.model_labelled.items()
    }
    if origin := project.origin:
        becomes = {x: None if i is None else names[i] for x, i in zip(old, targets, strict=True)}
        known = {x: ours and becomes.get(ours, ours) for x, ours in origin.classes.items()}
        origin.classes = {x: ours for x, ours in becomes.items() if ours not in (x, None)} | known
    change.former_classes = [
        next((source for source in own if old[source] == name), own[0] if own else None)
        for name, own in zip(names, sources, strict=True)
    ]
    return change.former_classes


def _counts(texts: Mapping[str, str], classes: int) -> list[int]:
    counts = np.zeros(classes, int)
    for path, text in texts.items():
        boxes, faults = parse_labels(text, classes)
        for kind, line, words in faults:
            if kind != EMPTY:
                raise FileError(
                    Place(path, line), f"{words!r} is one of the {kind}. Mend it first."
                )
        counts += np.bincount(boxes[:, 0].astype(int), minlength=classes)
    return list(map(int, counts))


def _carry_coco_ids(change: Change, sources: list[list[int]]) -> None:
    project = change.project
    entry = project.data.file("coco_ids")
    if entry is None:
        return
    folder = os.path.realpath(os.path.dirname(project.watch(entry.value)))
    carried = [
        replace(
            file,
            category_ids=[file.category_ids[own[0]] if own else None for own in sources],
            image_ids={relative(x, folder): i for x, i in file.image_ids.items()},
        )
        for file in project.data.coco_ids(len(project.names))
    ]
    change.write(entry.value, coco_ids_text(carried).encode())
