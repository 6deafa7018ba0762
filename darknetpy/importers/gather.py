"""From init's sources to checked examples, each in its part of the split."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from darknetpy import progress
from darknetpy.dataset.classes import singleton_advice, singleton_classes
from darknetpy.dataset.index import Dataset
from darknetpy.dataset.listing import path_on
from darknetpy.errors import FileError, Place
from darknetpy.formats.atomic import write_atomically
from darknetpy.formats.image import encode_image, is_heic, read_image
from darknetpy.formats.media import is_image
from darknetpy.formats.text import read_list
from darknetpy.importers.class_lists import with_one_list
from darknetpy.importers.labelled import Example, choose_names, examples_of
from darknetpy.importers.leftovers import count_leftovers
from darknetpy.importers.recognise import read_source
from darknetpy.importers.source import (
    TEST,
    TRAIN,
    VALID,
    Findings,
    ImportOptions,
    Item,
    Names,
    SourceDataset,
    Store,
)
from darknetpy.importers.split import DRAWN, USUAL_SHARE, split, with_validation
from darknetpy.importers.tree import stem
from darknetpy.system import machine


@dataclass(frozen=True)
class Gathered:
    examples: list[Example]
    names: Names
    split_by: str
    singletons: list[str]  # a sentence for each class with one box

    @property
    def is_drawn(self) -> bool:
        """Whether chance made the split."""
        return self.split_by.startswith(DRAWN)

    def part(self, part: str) -> Dataset:
        examples = [example for example in self.examples if example.part == part]
        return Dataset(
            f"{part}.txt",
            [example.image for example in examples],
            np.concatenate([np.empty((0, 5), np.float32), *(x.boxes for x in examples)]),
            np.cumsum([0, *(len(x.boxes) for x in examples)], dtype=np.int64),
            sizes=np.array([example.size for example in examples], np.int64),
        )


def gather(
    path: str,
    options: ImportOptions,
    valid: float | str | None,
    names: Names | None,
    seed: int,
    skip_bad: bool,
    is_whole: bool = True,
) -> Gathered:
    """`valid` is a share, a list of the source's images, or a second source.

    A whole dataset needs boxes to train on and images to score. An addition to one needs neither.
    """
    findings = Findings()
    source = _read(path, options, findings)
    source.items = _without_blank_test(source.items, findings)
    has_training = TRAIN in findings.parts | {item.part for item in source.items}
    second: list[Item] = []
    if isinstance(valid, str) and not (second := _listed(valid, source.items)):
        second = _join(source, _read(valid, replace(options, format=None), findings))
    names = choose_names(replace(source, items=source.items + second), names, findings)
    count_leftovers(source.files, findings)
    taken = {os.path.realpath(item.image) for item in second}
    first = [item for item in source.items if os.path.realpath(item.image) not in taken]
    examples = examples_of(first, names, findings)
    scored = examples_of(second, names, findings)
    for line in findings.account():
        progress.say(line)
    findings.problems.settle(skip_bad)
    if has_training and examples and not any(x.part in (None, TRAIN) for x in examples):
        raise FileError(
            path,
            "none of its training images can be used, and the others are for scoring. Mend the "
            "training part, or give the part that you mean to train on as the source.",
        )
    singletons = _singletons(first + second, examples + scored, names)
    # A model's own labels would flatter it, so they are never scored.
    unchecked = [replace(x, part=TRAIN) for x in examples + scored if x.is_model_labelled]
    examples, scored = ([x for x in part if not x.is_model_labelled] for part in (examples, scored))
    if isinstance(valid, str):
        parted, split_by = with_validation(examples, scored), f"-valid {valid}"
    else:
        parted, split_by = split(examples, valid, seed, USUAL_SHARE if is_whole else 0)
    gathered = Gathered(
        _without_heic(parted + unchecked, options.store), names, split_by, singletons
    )
    if len(gathered.part(TRAIN).boxes) == 0 and is_whole:
        problem = "no image to train on has a box. Check that the labels came with the images."
        raise FileError(path, problem)
    if len(gathered.part(VALID)) == 0 and valid != 0 and is_whole:
        if unchecked:
            raise FileError(
                path,
                f"{len(unchecked):,} of its images are still model-labelled, which leaves too few "
                "to score. Correct some, or add -valid 0 to score the training images.",
            )
        raise FileError(
            path,
            "there are too few images to set any aside for validation. Give the whole dataset's "
            "folder, or add -valid 0 to score the training images.",
        )
    return gathered


def _read(path: str, options: ImportOptions, findings: Findings) -> SourceDataset:
    source = with_one_list(read_source(path, options, findings), findings)
    items = {item.image: item for item in source.items}.values()
    boxes = sum(len(item.boxes) for item in items)
    progress.say(f"Found {source.kind} in {path}: {len(items):,} images with {boxes:,} boxes.")
    return source


def _without_heic(examples: list[Example], store: Store) -> list[Example]:
    """Darknet and most labelling tools cannot open HEIC, so a project holds JPEGs of them."""
    photos = [image for image in dict.fromkeys(x.image for x in examples) if is_heic(image)]
    if not photos:
        return examples
    folder = store.new_folder("heic")

    def convert(number: int, photo: str) -> str:
        path = folder / str(number) / f"{stem(photo)}.jpg"
        path.parent.mkdir()
        write_atomically(path, encode_image(read_image(photo, 3), path.suffix))
        return str(path)

    jpegs = {}
    with (
        ThreadPoolExecutor(machine.physical_cores()) as pool,
        progress.bar("converting", len(photos)) as bar,
    ):
        for photo, jpeg in zip(photos, pool.map(convert, count(), photos), strict=True):
            jpegs[photo] = jpeg
            bar.advance()
    progress.say(f"HEIC photos: {len(photos):,}. They are kept as JPEGs, which Darknet can read.")
    return [replace(x, image=jpegs.get(x.image, x.image)) for x in examples]


def _without_blank_test(items: list[Item], findings: Findings) -> list[Item]:
    """A test part with no box at all has had its labels withheld."""
    if any(item.boxes for item in items if item.part == TEST):
        return items
    for item in items:
        if item.part == TEST:
            findings.leave_out_unlabelled(item)
    return [item for item in items if item.part != TEST]


def _singletons(items: list[Item], examples: list[Example], names: Names) -> list[str]:
    unique = list({example.image: example for example in examples}.values())
    labels = np.concatenate([np.empty(0), *(example.boxes[:, 0] for example in unique)])
    counts = np.bincount(labels.astype(np.int64), minlength=len(names.names))
    places = {item.image: item.place.file for item in items}
    sentences = []
    for label in singleton_classes(counts):
        image = next(example.image for example in unique if label in example.boxes[:, 0])
        sentences.append(singleton_advice(names.names[label], image, places[image]))
    return sentences


def _join(source: SourceDataset, other: SourceDataset) -> list[Item]:
    """Gives `source` any classes that only the other has, and returns the other's items."""
    source.files += other.files
    ours, theirs = (x.names.names if x.names else [] for x in (source, other))
    if source.names and theirs:
        source.names = replace(source.names, names=ours + [x for x in theirs if x not in ours])
    for item in other.items if ours else ():
        # Its numbers count through its own names.
        item.boxes = [
            box._replace(label=theirs[box.label])
            if isinstance(box.label, int) and box.label < len(theirs)
            else box
            for box in item.boxes
        ]
    return other.items


def _listed(path: str, items: list[Item]) -> list[Item]:
    """The items that a text file lists, by any end of their paths, with or without the ending."""
    if not path.lower().endswith(".txt"):
        return []
    by_end: dict[str, dict[str, Item]] = {}
    for item in items:
        steps = os.path.splitext(os.path.abspath(item.image))[0].split(os.sep)
        for first in range(len(steps)):
            by_end.setdefault("/".join(steps[first:]), {})[item.image] = item
    found: list[Item] = []
    missing = []
    for number, line in read_list(path, "validation list"):
        if written := path_on(line):
            steps = (os.path.splitext(written)[0] if is_image(written) else written).split("/")
            ends = (by_end.get("/".join(steps[first:])) for first in range(len(steps)))
            matches = next(filter(None, ends), {})
            if len(matches) == 1:
                found += matches.values()
            else:
                missing.append((number, written))
    if missing and all(is_image(written) for _, written in missing):
        return []  # images from elsewhere, so this is a source of its own
    if missing:
        number, written = missing[0]
        problem = f"{written} does not name one of the source's images. Correct it or delete it."
        raise FileError(Place(path, number), problem)
    return found
