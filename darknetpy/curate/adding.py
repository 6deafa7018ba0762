"""Taking another source's images into a project."""

import filecmp
import os
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from darknetpy.curate.change import Change
from darknetpy.curate.classes import change_classes
from darknetpy.curate.files import ProjectFiles
from darknetpy.dataset.listing import Listed
from darknetpy.errors import UsageError
from darknetpy.formats.coco_ids import place_of
from darknetpy.formats.labels import Boxes, have_same_boxes, label_lines, parse_labels
from darknetpy.formats.model_labelled import read_model_labelled
from darknetpy.formats.names import match_classes
from darknetpy.formats.text import read_text
from darknetpy.importers.gather import Gathered
from darknetpy.importers.importing import Import
from darknetpy.importers.labelled import BY_NUMBER, Example
from darknetpy.importers.source import TEST, TRAIN, VALID, Store
from darknetpy.project.folder import is_kept_in, link_names

SIDES = {TRAIN: "to train on", VALID: "to score", TEST: "kept apart"}


class Addition:
    def __init__(self, files: ProjectFiles, source: Import, store: Store, copy: bool) -> None:
        """`store` lasts until the change is made. Its images are copied, whatever `copy` says."""
        self._files = files
        self._source = source
        self._store = store
        self._copy = copy
        self._change = Change(files.data.path, f"the addition of {source.source}")

    def plan(self) -> Change:
        files = self._files
        found = self._source.gather(self._store, is_whole=False)
        numbers = self._match_classes(found)
        examples = [_renumbered(example, numbers) for example in found.examples]
        with_boxes = {int(label) for example in examples for label in example.boxes[:, 0]}
        is_new = any(self._is_nowhere_labelled(label) for label in with_boxes)
        # Whoever labels photos for a new class often leaves the others out, though they are listed.
        labelled = with_boxes if is_new else set(numbers)
        if left_out := [name for i, name in enumerate(files.names) if i not in labelled]:
            self._change.lines.append(
                f"The source has no box of {', '.join(left_out)}, so its images count neither "
                "for nor against that."
            )
        known = _Known(files.entries())
        fresh = []
        repeats = {}
        for example in examples:
            if entry := known.find(example.image):
                repeats[entry] = example
            else:
                fresh.append(example)
        self._update(repeats, labelled)
        # Validation grows only where the source, a flag or a new class asks, so scores compare.
        is_split = is_new or self._source.valid is not None or not found.is_drawn
        self._take(fresh if is_split else [replace(x, part=TRAIN) for x in fresh], left_out)
        files.save(self._change)
        return self._change

    def _match_classes(self, found: Gathered) -> list[int]:
        """The project's number for each of the source's classes. New ones are added to it."""
        files = self._files
        old = files.names
        theirs = found.names.names
        if found.names.origin == BY_NUMBER:
            if len(theirs) > len(old):
                raise UsageError(
                    f"the source has {len(theirs)} classes without names, and the project "
                    f"{len(old)}. Name the source's with -names."
                )
            self._change.lines.append("The source's class numbers are taken to be the project's.")
            return list(range(len(theirs)))
        matches = match_classes(old, theirs)
        new = [name for name, match in zip(theirs, matches, strict=True) if match is None]
        for name, match in zip(theirs, matches, strict=True):
            if match is not None and old[match] != name:
                self._change.lines.append(f"The source's {name} is taken as {old[match]}.")
        if new:
            change_classes(self._change, files, old + new, range(len(old)), [1] * len(old))
        pairs = zip(theirs, matches, strict=True)
        return [len(old) + new.index(name) if match is None else match for name, match in pairs]

    def _is_nowhere_labelled(self, label: int) -> bool:
        files = self._files
        gaps = files.unlabelled.get(files.names[label], set())
        return all(place_of(entry.image) in gaps for entry in files.entries())

    def _update(self, repeats: dict[Listed, Example], labelled: set[int]) -> None:
        """An image that is in the project stays on its side, and takes the source's boxes."""
        files = self._files
        changed = 0
        for entry, example in repeats.items():
            before = read_text(entry.label, "label file")
            boxes, _ = parse_labels(before, None)
            kept = boxes[~np.isin(boxes[:, 0], list(labelled))]
            after = _text(np.concatenate([kept, example.boxes]))
            if not have_same_boxes(before, after):
                self._change.write(entry.label, after.encode())
                changed += 1
            for label in labelled:
                files.unlabelled.get(files.names[label], set()).discard(place_of(entry.image))
        if repeats:
            self._change.lines.append(
                f"Images that are in the project already: {len(repeats):,}. They stay on their "
                f"sides, and {changed:,} of them take the source's boxes."
            )

    def _take(self, examples: list[Example], left_out: list[str]) -> None:
        files = self._files
        change = self._change
        folder = files.folder / "images"
        names = link_names(examples, taken=os.listdir(folder) if folder.is_dir() else ())
        source = Path(self._source.source)
        by_model = read_model_labelled(source if source.is_dir() else source.parent)
        parts: dict[str | None, list[Example]] = defaultdict(list)
        unchecked = 0
        for example in examples:
            path = folder / names[example.image]
            original = os.path.realpath(example.image)
            is_copied = self._copy or is_kept_in(example.image, self._store.folder)
            (change.copy if is_copied else change.link)(path, original)
            text = _text(example.boxes)
            change.write(path.with_suffix(".txt"), text.encode())
            for name in left_out:
                files.unlabelled.setdefault(name, set()).add(place_of(str(path)))
            written = by_model.get(os.path.basename(example.image))
            is_unchecked = written is not None and have_same_boxes(written, text)
            if is_unchecked:
                files.model_labelled[path.name] = text
                unchecked += 1
            parts[TRAIN if is_unchecked else example.part].append(example)
        for part, words in SIDES.items():
            files.append(change, part, [folder / names[x.image] for x in parts[part]])
            if boxes := [len(example.boxes) for example in parts[part]]:
                change.lines.append(
                    f"New images {words}: {len(boxes):,}, with {sum(boxes):,} boxes."
                )
        if files.data.file("difficult"):  # which is in step with the validation list
            paths = [files.folder / "difficult" / names[x.image] for x in parts[VALID]]
            files.append(change, "difficult", paths)
            for path, example in zip(paths, parts[VALID], strict=True):
                change.write(path.with_suffix(".txt"), _text(example.difficult).encode())
        if unchecked:
            change.lines.append(
                f"Of those, {unchecked:,} are still model-labelled: nobody has corrected them. "
                "They are marked as such, and are never scored."
            )


class _Known:
    """The project's images, by their bytes."""

    def __init__(self, entries: list[Listed]) -> None:
        self._by_size: dict[int, list[Listed]] = defaultdict(list)
        for entry in entries:
            if os.path.isfile(entry.image):
                self._by_size[os.path.getsize(entry.image)].append(entry)

    def find(self, image: str) -> Listed | None:
        entries = self._by_size[os.path.getsize(image)]
        return next((x for x in entries if filecmp.cmp(x.image, image, shallow=False)), None)


def _renumbered(example: Example, numbers: list[int]) -> Example:
    boxes, difficult = example.boxes.copy(), example.difficult.copy()
    for rows in boxes, difficult:
        rows[:, 0] = np.take(numbers, rows[:, 0].astype(int))
    return replace(example, boxes=boxes, difficult=difficult)


def _text(boxes: Boxes) -> str:
    return "".join(f"{line}\n" for line in label_lines(boxes))
