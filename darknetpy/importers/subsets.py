"""Sources with a file for each subset, whose names may or may not give a part of the split."""

import os
from collections.abc import Callable

from darknetpy.errors import FileError
from darknetpy.importers.parts import part_in
from darknetpy.importers.source import TRAIN, UNLISTED, Findings, Item
from darknetpy.importers.tree import Tree

Reader = Callable[[str, str | None], list[Item]]  # takes a file and its part


def read_subsets(parts: dict[str, str | None], tree: Tree, read: Reader) -> list[Item]:
    """`parts` has each file's part, or None for a name such as `night` or `all`."""
    training = [file for file, part in parts.items() if part == TRAIN]
    joint = [file for file in training if "trainval" in os.path.basename(file).lower()]
    if len(joint) < len(training):
        parts = parts | dict.fromkeys(joint)
    tree.findings.parts.update(parts.values())
    named = sorted((file for file in parts if parts[file]), key=lambda file: parts[file] != TRAIN)
    items = [item for file in named for item in read(file, parts[file])]
    taken = {item.image for item in items}
    for file in (file for file in parts if not parts[file]):
        if training:
            items += _beside_a_split(file, {item.image for item in items}, tree, read)
        else:
            items += [item for item in read(file, None) if item.image not in taken]
    return items


def _beside_a_split(file: str, taken: set[str], tree: Tree, read: Reader) -> list[Item]:
    """With images of its own it is another subset. If not, it is the whole, or an old version."""
    findings = tree.findings
    part = part_in(os.path.basename(file)) or TRAIN
    tree.findings = trial = Findings()
    try:
        items = read(file, part)
    except FileError as error:
        findings.notes.append(f"{file} is in no part of the split, and is not read. {error}")
        return []
    finally:
        tree.findings = findings
    if items and not any(item.image in taken for item in items):
        findings.extend(trial)
        findings.notes.append(f"The subset in {file} joins the {part} part of the split.")
        return items
    reason = "it repeats images of the split" if items else "it names no labelled image here"
    findings.notes.append(f"{file} is not read, since {reason}.")
    for item in items:
        if item.image not in taken and not findings.has_met(item.image):
            findings.leave_out(UNLISTED, item.place)
            findings.meet(item.image)
    return []
