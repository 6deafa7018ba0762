"""Taking another source's images into a project: images by content, and classes by name."""

import os
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from darknetpy.curate.classes import change_classes
from darknetpy.dataset.listing import Listed
from darknetpy.dataset.twins import find_same, has_twin
from darknetpy.errors import UsageError
from darknetpy.formats.coco_ids import place_of
from darknetpy.formats.datafile import PROJECT_MARK
from darknetpy.formats.labels import Boxes, have_same_boxes, label_lines, parse_labels
from darknetpy.formats.model_labelled import read_model_labelled
from darknetpy.formats.names import match_classes
from darknetpy.importers.importing import Import
from darknetpy.importers.labelled import BY_NUMBER, Example
from darknetpy.importers.source import TEST, TRAIN, VALID, Store
from darknetpy.importers.split import split
from darknetpy.project import journal, layout
from darknetpy.project.change import Change
from darknetpy.system.links import disk_space

SIDES = {TRAIN: "to train on", VALID: "to score", TEST: "kept apart"}


@dataclass(frozen=True)
class NewImages:
    examples: list[Example]
    names: list[str]  # which their boxes' numbers count through
    is_numbered: bool  # the source has no names of its own
    is_split: bool  # the source or a flag asks that some be scored
    seed: int
    link: bool
    store: Path  # whose images will not last, and so are never linked to


@contextmanager
def reading(source: Import, link: bool) -> Iterator[NewImages]:
    """Commit the change inside this, while unpacked images last."""
    journal.recover(source.source)  # which may be a project itself
    with tempfile.TemporaryDirectory(prefix="darknetpy-") as store:
        found = source.gather(Store(Path(store)), is_whole=False)
        is_numbered = found.names.origin == BY_NUMBER
        is_split = source.valid is not None or not found.is_drawn
        yield NewImages(
            found.examples, found.names.names, is_numbered, is_split, source.seed, link, Path(store)
        )


def plan_addition(change: Change, new: NewImages) -> None:
    project = change.project
    known = project.images()
    numbers = _match_classes(change, new)
    examples = [
        with_classes(example, new.names, project.names, numbers) for example in new.examples
    ]
    listed = set(numbers if numbers and not new.is_numbered else range(len(project.names)))
    with_boxes = {int(label) for example in examples for label in example.boxes[:, 0]}
    places = {place_of(entry.image) for entry in known}
    has_new_class = any(
        places <= project.unlabelled.get(project.names[label], set()) for label in with_boxes
    )
    # Whoever labels photos for a new class often leaves the others out, though they are listed.
    addition = _Addition(change, new, with_boxes if has_new_class else listed, listed)
    unfinished = project.unfinished()
    known += unfinished
    matches = find_same([x.image for x in examples], [entry.image for entry in known])
    pairs = list(zip(matches, examples, strict=True))
    repeats = {known[i]: x for i, x in pairs if i is not None}
    addition.update(repeats)
    for entry, side in unfinished.items():
        if entry in repeats and not repeats[entry].is_model_labelled:
            addition.finished[side].append(Path(entry.image))
    fresh = [example for match, example in pairs if match is None]
    # Validation grows only where the source, a flag or a new class asks, so that scores compare.
    if not new.is_split:
        fresh = [replace(example, part=TRAIN) for example in fresh]
    if has_new_class and not new.is_split:
        drawn, _ = split([x for x in fresh if not x.is_model_labelled], None, new.seed)
        fresh = drawn + [example for example in fresh if example.is_model_labelled]
    addition.take(_on_their_twins_sides(change, fresh))
    change.save_settings()


def with_classes(
    example: Example, old: list[str], new: list[str], numbers: Sequence[int | None]
) -> Example:
    """`numbers` has each old class's number among the new, or None to drop its boxes."""
    gaps = (numbers[old.index(name)] for name in example.unlabelled if name in old)
    table = np.array(numbers, np.float32)

    def renumbered(boxes: Boxes) -> Boxes:
        labels = table[boxes[:, 0].astype(int)]
        return np.column_stack([labels, boxes[:, 1:]]).compress(~np.isnan(labels), axis=0)

    return replace(
        example,
        boxes=renumbered(example.boxes),
        difficult=renumbered(example.difficult),
        unlabelled=frozenset(new[label] for label in gaps if label is not None),
    )


def _is_from_label(new: NewImages) -> bool:
    folders = {Path(example.image).parent.parent for example in new.examples}
    return any(read_model_labelled(x) and not (x / PROJECT_MARK).exists() for x in folders)


def _match_classes(change: Change, new: NewImages) -> list[int]:
    """The project's number for each of the source's classes. New ones are added to it."""
    old = change.project.names
    if new.is_numbered:
        if len(new.names) > len(old):
            raise UsageError(
                f"the source has {len(new.names)} classes without names, and the project "
                f"{len(old)}. Name the source's with -names."
            )
        change.lines.append("The source's class numbers are taken to be the project's.")
        return list(range(len(new.names)))
    # `label` wrote the names of its day. In any other source, an old name may mean a new class.
    origin = change.project.origin
    renamed = origin.classes if origin and _is_from_label(new) else {}
    present = [name if name in old else renamed.get(name) or name for name in new.names]
    pairs = list(zip(new.names, match_classes(old, present), strict=True))
    for name, match in pairs:
        if match is not None and old[match] != name:
            change.lines.append(f"The source's {name} is taken as {old[match]}.")
    if added := list(dict.fromkeys(name for name, match in pairs if match is None)):
        change_classes(change, old + added, range(len(old)), [1] * len(old))
    return [len(old) + added.index(name) if match is None else match for name, match in pairs]


def _on_their_twins_sides(change: Change, examples: list[Example]) -> list[Example]:
    """No image is trained on while its twin is scored."""
    trained = [entry.image for entry in change.project.images(TRAIN)]
    scored = sorted({entry.image for entry in change.project.images(VALID, TEST)} - set(trained))
    held_out = [example.image for example in examples if example.part != TRAIN]
    moved = _with_twins(held_out, trained)
    examples = [replace(x, part=TRAIN) if x.image in moved else x for x in examples]
    leaks = _with_twins([x.image for x in examples if x.part == TRAIN], scored)
    if leaks:
        change.lines.append(
            f"Left out, as copies or neighbouring frames of images that are scored: "
            f"{len(leaks):,}, such as {min(leaks)}. Training on them would inflate the score."
        )
    return [example for example in examples if example.image not in leaks]


def _with_twins(images: list[str], others: list[str]) -> set[str]:
    if not (images and others):
        return set()
    return {x for x, is_twin in zip(images, has_twin(images, others), strict=True) if is_twin}


class _Addition:
    def __init__(
        self, change: Change, new: NewImages, labelled: set[int], listed: set[int]
    ) -> None:
        """An image with boxes has been labelled for `labelled`, and a background for `listed`."""
        self._change = change
        self._project = change.project
        self._new = new
        self._labelled = labelled
        self._listed = listed
        self.finished: dict[str, list[Path]] = defaultdict(list)  # from the queue, by list

    def update(self, repeats: dict[Listed, Example]) -> None:
        """An image that is in the project stays on its side. A model's boxes replace nothing."""
        project = self._project
        corrected = {entry: x for entry, x in repeats.items() if not x.is_model_labelled}
        differing = 0
        for entry, example in corrected.items():
            labelled = self._classes_of(example)
            before = self._change.read(entry.label) if os.path.lexists(entry.label) else ""
            boxes, _ = parse_labels(before, None)
            kept = boxes[~np.isin(boxes[:, 0], list(labelled))]
            after = _text(np.concatenate([kept, example.boxes]))
            if not have_same_boxes(before, after):
                self._change.write(entry.label, after.encode())
                differing += 1
            for label in labelled:
                project.unlabelled.get(project.names[label], set()).discard(place_of(entry.image))
        if repeats:
            self._change.lines.append(
                f"Images that are in the project already: {len(repeats):,}. They stay on their "
                f"sides, and {differing:,} of them take the source's boxes."
            )
        if len(corrected) < len(repeats):
            self._change.lines.append(
                f"The source has only a model's labels for {len(repeats) - len(corrected):,} of "
                "them, so they keep their own."
            )

    def take(self, examples: list[Example]) -> None:
        project = self._project
        change = self._change
        folder = project.folder / layout.IMAGES
        taken = os.listdir(folder) if folder.is_dir() else []
        # A list may still name a file that is gone.
        taken += [
            os.path.basename(x.image) for x in project.images() if not os.path.exists(x.image)
        ]
        names = layout.free_names((example.image for example in examples), taken)
        parts: dict[str | None, list[Example]] = defaultdict(list)
        for example in examples:
            self._write(example, folder / names[example.image])
            parts[example.part].append(example)
        for part, words in SIDES.items():
            paths = [folder / names[x.image] for x in parts[part]]
            change.append(part, self.finished[part] + paths)
            if boxes := [len(example.boxes) for example in parts[part]]:
                change.lines.append(
                    f"New images {words}: {len(boxes):,}, with {sum(boxes):,} boxes."
                )
        if project.data.file("difficult"):  # which is in step with the validation list
            paths = [project.folder / layout.DIFFICULT / names[x.image] for x in parts[VALID]]
            change.append("difficult", paths)
            for path, example in zip(paths, parts[VALID], strict=True):
                change.write(path.with_suffix(".txt"), _text(example.difficult).encode())
        change.lines += self._remarks(examples)

    def _write(self, example: Example, path: Path) -> None:
        project = self._project
        is_linked = self._is_linked(example.image)
        (self._change.link if is_linked else self._change.copy)(
            path, os.path.realpath(example.image)
        )
        text = _text(example.boxes)
        self._change.write(path.with_suffix(".txt"), text.encode())
        for name in self._gaps_of(example):
            project.unlabelled.setdefault(name, set()).add(place_of(str(path)))
        if example.is_model_labelled:
            project.model_labelled[path.name] = text

    def _remarks(self, examples: list[Example]) -> Iterator[str]:
        if unchecked := sum(example.is_model_labelled for example in examples):
            yield (
                f"Of those, {unchecked:,} are still model-labelled: nobody has corrected them. "
                "They are marked as such, and are never scored."
            )
        if gaps := sorted(set[str]().union(*map(self._gaps_of, examples))):
            yield (
                f"The source does not label {', '.join(gaps)} throughout. Where it does not, its "
                "images count neither for nor against that."
            )
        images = {example.image for example in examples}
        if copied := [os.path.getsize(x) for x in images if not self._is_linked(x)]:
            yield f"The project's copies of them take up to {disk_space(sum(copied))}."
        if len(copied) < len(images):
            yield "The project links to them, so leave the originals as and where they are."

    def _is_linked(self, image: str) -> bool:
        return self._new.link and not layout.is_kept_in(image, self._new.store)

    def _classes_of(self, example: Example) -> set[int]:
        classes = self._labelled if len(example.boxes) else self._listed
        return {x for x in classes if self._project.names[x] not in example.unlabelled}

    def _gaps_of(self, example: Example) -> list[str]:
        labelled = self._classes_of(example)
        return [name for label, name in enumerate(self._project.names) if label not in labelled]


def _text(boxes: Boxes) -> str:
    return "".join(f"{line}\n" for line in label_lines(boxes))
