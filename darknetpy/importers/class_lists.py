"""Which list of names each label file's numbers count through. A source may have several."""

import os
from dataclasses import replace
from functools import cache
from pathlib import Path

from darknetpy.dataset import problems
from darknetpy.formats.names import match_classes
from darknetpy.importers.names import names_files, read_class_names
from darknetpy.importers.source import Findings, Item, Names, SourceDataset
from darknetpy.importers.tree import Tree, is_within

# Labelling tools rewrite these as they save, so they are never staler than the labels.
TOOLS_OWN = ("classes.txt", "_darknet.labels")


def attach_names(dataset: SourceDataset, tree: Tree, is_stated: bool) -> None:
    """Gives each numbered item the nearest names. `is_stated` if a .data or .yaml file has some."""
    stated = dataset.names if is_stated else None
    by_folder: dict[Path, str] = {}
    for file in sorted(names_files(tree), key=lambda file: not _is_tools_own(file)):
        if not stated or _is_tools_own(file):
            by_folder.setdefault(_folder(file), file)
    read = cache(read_class_names)

    @cache
    def nearest(labels: Path, images: Path) -> Names | None:
        for folder in labels, images, *labels.parents:
            is_own = folder in (labels, images)
            if stated and not is_own and is_within(stated.origin, str(folder)):
                break
            if file := by_folder.get(folder):
                is_same = stated and os.path.abspath(stated.origin) == os.path.abspath(file)
                return stated if is_same else read(file)
        return stated

    for item in dataset.items:
        if item.names is None and _is_numbered(item):
            item.names = nearest(_folder(item.place.file), _folder(item.image))


def with_one_list(dataset: SourceDataset, findings: Findings) -> SourceDataset:
    """Where the lists differ, boxes go by name."""
    lists = {tuple(item.names.names): item.names for item in dataset.items if item.names}
    main = dataset.names
    if lists and not (main and any(set(main.names) & set(names) for names in lists)):
        main = next(iter(lists.values()))
    if main is None:
        return dataset
    joined = list(main.names)
    meanings = {}
    for own, names in ({tuple(main.names): main} | lists).items():
        matches = zip(own, match_classes(joined, own), strict=True)
        meanings[own] = [name if at is None else joined[at] for name, at in matches]
        joined += [name for name in dict.fromkeys(meanings[own]) if name not in joined]
        if meanings[own] != joined[: len(own)]:
            findings.notes.append(
                f"{names.origin} lists the classes otherwise than {main.origin}. "
                "The labels that it belongs to are read by it."
            )
    joined += [name for name in dict.fromkeys(dataset.added_names) if name not in joined]
    if all(meaning == joined[: len(meaning)] for meaning in meanings.values()):
        return replace(dataset, names=replace(main, names=joined))
    items = []
    for item in dataset.items:
        if not _is_numbered(item):
            items.append(item)
        elif item.names is None:
            text = "this folder has no classes.txt, and the other folders' differ. Add one"
            findings.problems.add(problems.UNKNOWN_CLASS, text, item.place)
        elif named := _named(item, meanings[tuple(item.names.names)], item.names.origin, findings):
            items.append(named)
    return replace(dataset, items=items, names=replace(main, names=joined))


def _named(item: Item, names: list[str], origin: str, findings: Findings) -> Item | None:
    boxes = []
    for box in item.boxes:
        if isinstance(box.label, int) and box.label >= len(names):
            text = f"{box.label} is not among the {len(names)} classes of {origin}"
            findings.problems.add(problems.UNKNOWN_CLASS, text, box.place)
            return None
        boxes.append(box._replace(label=names[box.label]) if isinstance(box.label, int) else box)
    return replace(item, boxes=boxes)


def _is_numbered(item: Item) -> bool:
    return any(isinstance(box.label, int) for box in item.boxes)


def _is_tools_own(file: str) -> bool:
    return os.path.basename(file).lower() in TOOLS_OWN


def _folder(file: str) -> Path:
    return Path(os.path.abspath(file)).parent
