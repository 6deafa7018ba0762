"""What every format is read into, and the account of what was left out on the way."""

import math
import os
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from darknetpy.dataset.problems import Problems
from darknetpy.errors import Place
from darknetpy.formats.coco_ids import CocoId
from darknetpy.formats.datafile import PROJECT_MARK

TRAIN, VALID, TEST = "train", "valid", "test"
CONTROL_CODES = re.compile(r"\x1b\[[\d;]*m|[\0-\x08\x0e-\x1b\x7f]")  # a terminal's colours too

CROWD = "crowd boxes"
DIFFICULT = "difficult boxes"
IGNORED = "boxes marked to be ignored"
ZERO_SIZE = "zero-size boxes"
INVERTED = "inside-out boxes"
OUTSIDE = "boxes outside their image"
NO_AREA = "points and lines"
ONLY_CROWDS = "images with nothing but crowds"
UNLABELLED = "unlabelled images"
UNDECODABLE = "images in a format that cannot be decoded"
UNLISTED = "unlisted annotations"
NO_IMAGE = "label files with no image"
SECOND_SET = "second sets of labels"
REASONS = {
    CROWD: "Each covers many objects, and would be learnt as one.",
    DIFFICULT: "VOC neither trains on them nor scores them.",
    IGNORED: "The source says that they are not objects.",
    ZERO_SIZE: "They have no width or no height.",
    INVERTED: "Their width or height is negative.",
    OUTSIDE: "No part of them can be seen.",
    NO_AREA: "They have no area.",
    ONLY_CROWDS: "Without those boxes, they would be learnt as background.",
    UNLABELLED: "They have no annotations. Taken as background, they could hide objects.",
    UNDECODABLE: "Convert them to JPEG or PNG.",
    UNLISTED: "They are in none of the lists that give the split.",
    NO_IMAGE: "No image that was read has their name.",
    SECOND_SET: "Each image has another label file, which is used. For these, give their folder.",
}
# What was changed on the way. Each takes a count and the first place.
ROTATED = "Rotated boxes: {}. Each is replaced by the upright box round it."
MASKS = "Masks that CVAT marks as crowds: {}. Each is taken as one object, and gives its box."


class Box(NamedTuple):
    label: str | int  # a class's name, or its number in formats that have no names
    corners: tuple[float, ...]  # left, top, right, bottom
    place: Place
    left_out: str | None = None  # why
    size: tuple[float, float] | None = None  # of the image that it is scaled to, if not its item's


class CocoOrigin(NamedTuple):
    file: str
    image_id: CocoId
    category_ids: dict[str, CocoId | None]  # by class name


@dataclass(frozen=True)
class Names:
    names: list[str]
    origin: str


@dataclass
class Item:
    image: str
    place: Place
    part: str | None
    boxes: list[Box] = field(default_factory=list)
    size: tuple[float, float] | None = None  # the width and height that the annotation states
    is_relative: bool = False  # whether the corners run from 0 to 1, rather than in pixels
    is_upright: bool = False  # whether its tool is known to apply EXIF, whatever size it states
    coco: CocoOrigin | None = None
    names: Names | None = None  # that its boxes' numbers count through
    is_model_labelled: bool = False  # and nobody has corrected it
    unlabelled: frozenset[str] = frozenset()  # the classes that nobody has looked for in it


@dataclass
class SourceDataset:
    kind: str
    items: list[Item]
    names: Names | None = None
    files: list[str] = field(default_factory=list)  # all that it holds, used or not
    added_names: list[str] = field(default_factory=list)  # that corrections brought in


@dataclass(frozen=True)
class Store:
    """A place for images that have no file of their own, until a project has taken them."""

    folder: Path

    def new_folder(self, name: str) -> Path:
        self.folder.mkdir(exist_ok=True)
        (self.folder / PROJECT_MARK).touch()
        name = name.strip(".") or "dataset"
        places = (self.folder / (f"{name}_{n}" if n > 1 else name) for n in count(1))
        place = next(place for place in places if not place.exists())
        place.mkdir()
        return place


@dataclass(frozen=True)
class ImportOptions:
    store: Store
    format: str | None = None
    shapes: str | None = None  # what the long rows of label files are


@dataclass
class Findings:
    problems: Problems = field(default_factory=Problems)
    left_out: dict[str, list[str]] = field(default_factory=dict)  # the places, by reason
    changes: dict[str, list[str]] = field(default_factory=dict)  # the places, by sentence
    notes: list[str] = field(default_factory=list)
    met: dict[str, str] = field(default_factory=dict)  # files used or reported, by absolute path
    parts: set[str | None] = field(default_factory=set)  # of the split, as the source names them

    def leave_out(self, reason: str, place: Place | str) -> None:
        self.left_out.setdefault(reason, []).append(str(place))

    def leave_out_unlabelled(self, item: Item) -> None:
        self.leave_out(UNLABELLED, item.image)
        self.notes.append(f"The source's {item.part} part has no labels, so it is passed over.")

    def change(self, sentence: str, place: Place) -> None:
        self.changes.setdefault(sentence, []).append(str(place))

    def meet(self, *files: str) -> None:
        self.met.update((os.path.abspath(file), file) for file in files)

    def has_met(self, file: str) -> bool:
        return os.path.abspath(file) in self.met

    def extend(self, other: "Findings") -> None:
        self.problems.extend(other.problems)
        for ours, theirs in (self.left_out, other.left_out), (self.changes, other.changes):
            for key, places in theirs.items():
                ours.setdefault(key, []).extend(places)
        self.notes += other.notes
        self.met |= other.met

    def account(self) -> list[str]:
        def counted(places: list[str]) -> str:
            return f"{len(places):,}, the first in {places[0]}"

        return [
            *(f"Left out {x}: {counted(at)}. {REASONS[x]}" for x, at in self.left_out.items()),
            *dict.fromkeys(self.notes),
            *(sentence.format(counted(places)) for sentence, places in self.changes.items()),
        ]


def plain_name(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", CONTROL_CODES.sub("", text)).split())


def class_name(text: object) -> str:
    name = "" if text is None else plain_name(str(text))
    if not name:
        raise ValueError("a class has no name")
    return name


def numbers(values: Iterable[Any]) -> tuple[float, ...]:
    """Raises ValueError, as does all that reads an annotation, with words that a user is shown."""
    found = []
    for value in values:
        try:
            found.append(float(_plain(value) if isinstance(value, str) else value))
        except (TypeError, ValueError, OverflowError):
            found.append(math.nan)
        if not math.isfinite(found[-1]):
            raise ValueError(f"expected a coordinate, but found {repr(value or '')[:40]}")
    return tuple(found)


def _plain(number: str) -> str:
    """Without a decimal comma, or the full-width forms of East Asian keyboards."""
    return unicodedata.normalize("NFKC", number).replace(",", ".")


def stated_size(width: Any, height: Any) -> tuple[float, float] | None:
    """Tools that could not open an image write 0 or nothing."""
    try:
        sides = numbers((width, height))
    except ValueError:
        return None
    return (sides[0], sides[1]) if min(sides) > 0 else None


def bounds(flat_points: Sequence[float]) -> tuple[float, ...]:
    xs = flat_points[::2]
    ys = flat_points[1::2]
    if not ys:
        raise ValueError("a shape has no points")
    return min(xs), min(ys), max(xs), max(ys)


def rotated(corners: Sequence[float], degrees: float) -> tuple[float, ...]:
    """The upright box round a box that is turned about its centre."""
    left, top, right, bottom = corners
    cosine = abs(math.cos(math.radians(degrees)))
    sine = abs(math.sin(math.radians(degrees)))
    half_width = ((right - left) * cosine + (bottom - top) * sine) / 2
    half_height = ((right - left) * sine + (bottom - top) * cosine) / 2
    x = (left + right) / 2
    y = (top + bottom) / 2
    return x - half_width, y - half_height, x + half_width, y + half_height


def is_set(flag: object) -> bool:
    return str(flag).strip().lower() in ("1", "1.0", "true", "yes")


def fault(error: Exception) -> str:
    """What was wrong with a record, given what reading it raised."""
    if isinstance(error, KeyError):
        return f"there is no {error}"
    return str(error) if isinstance(error, ValueError) else "a field has the wrong form"


MISREAD = (KeyError, ValueError, TypeError, AttributeError, IndexError)
