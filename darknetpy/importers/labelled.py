"""From what a source says to checked examples: numbered classes, and boxes from 0 to 1."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from darknetpy.dataset import problems
from darknetpy.dataset.index import probe_images
from darknetpy.errors import FileError
from darknetpy.formats.image import Probe
from darknetpy.formats.labels import Boxes
from darknetpy.formats.media import is_decodable
from darknetpy.importers.frames import SLACK, Frames
from darknetpy.importers.names import PLACEHOLDERS
from darknetpy.importers.source import (
    CROWD,
    DIFFICULT,
    INVERTED,
    ONLY_CROWDS,
    OUTSIDE,
    UNDECODABLE,
    ZERO_SIZE,
    Box,
    CocoOrigin,
    Findings,
    Item,
    Names,
    SourceDataset,
    class_name,
)

MOST_ASTRAY = 0.2  # past this share of impossible boxes, the columns mean something else
ROUNDING = (
    2e-6  # of six decimals. A side so little past the edge stays, so a label keeps its digits
)
BY_NUMBER = "their numbers"  # the origin of classes that have no names
BY_ALPHABET = "the alphabet; -names sets another"
CUT = "Boxes that cross their image's edge: {}. They are cut there."


@dataclass(frozen=True)
class Example:
    image: str
    size: tuple[int, int]
    boxes: Boxes
    difficult: Boxes
    part: str | None
    coco: CocoOrigin | None = None
    is_model_labelled: bool = False  # and nobody has corrected it
    unlabelled: frozenset[str] = frozenset()  # the classes that nobody has looked for in it


def choose_names(source: SourceDataset, given: Names | None, findings: Findings) -> Names:
    labels = {box.label for item in source.items for box in item.boxes if _is_kept(box)}
    numbers = [label for label in labels if isinstance(label, int)]
    if names := given or source.names:
        if not numbers:
            kept = (class_name(name) for name in names.names if name not in PLACEHOLDERS)
            names = replace(names, names=list(dict.fromkeys(kept)))
    elif numbers and len(numbers) == len(labels):
        names = Names([f"class{number}" for number in range(max(numbers) + 1)], BY_NUMBER)
        findings.notes.append("The source has no class names. Give them with -names.")
    else:
        names = Names(sorted((x for x in labels if isinstance(x, str)), key=_natural), BY_ALPHABET)
    spellings = Counter(map(_spelling, names.names))
    if twins := [name for name in names.names if spellings[_spelling(name)] > 1]:
        findings.notes.append(f"{', '.join(twins)} are different classes here. Is that a slip?")
    return names


def examples_of(items: list[Item], names: Names, findings: Findings) -> list[Example]:
    """What is wrong goes to the findings' problems, and its whole image is left out."""
    images = list(dict.fromkeys(item.image for item in items))
    probes = dict(zip(images, probe_images(images), strict=True))
    _check_units(items)
    probed = [(item, probe) for item in items if isinstance(probe := probes[item.image], Probe)]
    for image, probe in probes.items():
        if isinstance(probe, FileError) and is_decodable(image):
            findings.problems.add(problems.BAD_IMAGE, str(probe))
        elif isinstance(probe, FileError):
            findings.leave_out(UNDECODABLE, image)
    twice = _labelled_twice(items, findings)
    converter = _Converter(names, Frames(probed, findings), findings)
    examples = [converter.convert(item, probe) for item, probe in probed if item.image not in twice]
    _check_astray(sum(len(item.boxes) for item in items), findings)
    return [example for example in examples if example]


def _is_kept(box: Box) -> bool:
    return box.left_out in (None, DIFFICULT)


def _spelling(name: str) -> str:
    return re.sub(r"[\s_]|[.,;]$", "", unicodedata.normalize("NFKC", name).casefold())


def _natural(name: str) -> tuple[str, str]:
    """So that 2 comes before 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.casefold()), name


def _check_units(items: list[Item]) -> None:
    boxes = [box for item in items if not item.is_relative for box in item.boxes]
    if boxes and all(max(box.corners) <= 2 for box in boxes):
        raise FileError(
            boxes[0].place,
            "the coordinates run from 0 to 1, but this format's are in pixels. "
            "Multiply them by each image's width and height.",
        )


def _labelled_twice(items: list[Item], findings: Findings) -> set[str]:
    """A repeat with the same boxes is oversampling. With others, one was meant for another file."""
    firsts: dict[str, Item] = {}
    twice = set()
    for item in items:
        first = firsts.setdefault(item.image, item)
        if first is not item and {x[:2] for x in first.boxes} != {x[:2] for x in item.boxes}:
            twice.add(item.image)
            text = f"{item.image} has other boxes in {first.place}"
            findings.problems.add(problems.LABELLED_TWICE, text, item.place)
    return twice


def _check_astray(total: int, findings: Findings) -> None:
    astray = findings.left_out.get(INVERTED, []) + findings.left_out.get(OUTSIDE, [])
    if len(astray) > max(MOST_ASTRAY * total, 2):
        raise FileError(
            astray[0],
            f"{len(astray):,} of the {total:,} boxes are inside out or outside their image. "
            "Check that the images are the ones labelled, and the order of the coordinates: "
            "CSV and VOC give two corners, and COCO a corner and a size. A CSV's header, such as "
            "image,ymin,xmin,ymax,xmax,class, can give another order.",
        )


class _Converter:
    def __init__(self, names: Names, frames: Frames, findings: Findings) -> None:
        self.names = names
        self.frames = frames
        self.findings = findings
        self.numbers: dict[str | int, int] = {name: i for i, name in enumerate(names.names)}
        if names.origin != BY_ALPHABET:  # which says nothing of a label file's numbers
            self.numbers |= {number: number for number in range(len(names.names))}
        self.done: dict[str, Example] = {}

    def convert(self, item: Item, probe: Probe) -> Example | None:
        if item.image in self.done:
            return replace(self.done[item.image], part=item.part, coco=item.coco)
        unknown = [box for box in item.boxes if _is_kept(box) and box.label not in self.numbers]
        for box in unknown:
            text = f"{box.label!r} is not among the {len(self.names.names)} classes"
            self.findings.problems.add(
                problems.UNKNOWN_CLASS, f"{text} of {self.names.origin}", box.place
            )
        if unknown or (frame := self.frames.of(item, probe)) is None:
            return None
        rows: dict[str | None, list[list[float]]] = {None: [], DIFFICULT: []}
        for box in item.boxes:
            left, top, right, bottom = box.corners
            width, height = box.size or frame[:2]
            xs = left / width, right / width
            ys = top / height, bottom / height
            if frame.is_stored:
                xs, ys = probe.turn.spans(xs, ys)
            fault = _fault(*xs, *ys)
            if reason := box.left_out or fault:
                self.findings.leave_out(reason, box.place)
            if _is_kept(box) and not fault:
                rows[box.left_out].append([self.numbers[box.label], *self._row(xs, ys, probe, box)])
        boxes, difficult = (np.array(x, np.float32).reshape(-1, 5) for x in rows.values())
        if not len(boxes) and any(box.left_out == CROWD for box in item.boxes):
            self.findings.leave_out(ONLY_CROWDS, item.image)
            return None
        example = Example(
            item.image,
            probe[:2],
            boxes,
            difficult,
            item.part,
            item.coco,
            item.is_model_labelled,
            item.unlabelled,
        )
        self.done[item.image] = example
        return example

    def _row(
        self, xs: tuple[float, float], ys: tuple[float, float], probe: Probe, box: Box
    ) -> list[float]:
        over = max(max(-xs[0], xs[1] - 1) * probe.width, max(-ys[0], ys[1] - 1) * probe.height)
        if over > SLACK:
            self.findings.change(CUT, box.place)
        left, right, top, bottom = (
            side if -ROUNDING < side < 1 + ROUNDING else min(max(side, 0), 1) for side in (*xs, *ys)
        )
        return [(left + right) / 2, (top + bottom) / 2, right - left, bottom - top]


def _fault(left: float, right: float, top: float, bottom: float) -> str | None:
    if right < left or bottom < top:
        return INVERTED
    if min(right - left, bottom - top) < 1e-6:
        return ZERO_SIZE
    return OUTSIDE if min(right, bottom, 1 - left, 1 - top) < 1e-6 else None
