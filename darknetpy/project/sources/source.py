"""What every format is read into, and the account of what was left out on the way."""

import math
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from darknetpy.dataset.problems import Problems
from darknetpy.errors import Place

TRAIN, VALID, TEST = "train", "valid", "test"

CROWD, DIFFICULT, IGNORED = "crowd boxes", "difficult boxes", "boxes marked to be ignored"
ZERO_SIZE, INVERTED, OUTSIDE = "zero-size boxes", "inside-out boxes", "boxes outside their image"
NO_AREA, UNLABELLED, UNLISTED = "points and lines", "unlabelled images", "unlisted annotations"
REASONS = {
    CROWD: "Each covers many objects, and would be learnt as one.",
    DIFFICULT: "VOC neither trains on them nor scores them.",
    IGNORED: "The source says that they are not objects.",
    ZERO_SIZE: "They have no width or no height.",
    INVERTED: "Their width or height is negative.",
    OUTSIDE: "No part of them can be seen.",
    NO_AREA: "They have no area.",
    UNLABELLED: "No annotation or list names them. Taken as background, they could hide objects.",
    UNLISTED: "They are in none of the lists that give the split.",
}


class Box(NamedTuple):
    label: str | int  # a class's name, or its number in formats that have no names
    corners: tuple[float, ...]  # left, top, right, bottom
    place: Place
    left_out: str | None = None  # why


@dataclass
class Item:
    image: str
    place: Place
    part: str | None
    boxes: list[Box] = field(default_factory=list)
    size: tuple[float, float] | None = None  # the width and height that the annotation states
    is_relative: bool = False  # whether the corners run from 0 to 1, rather than in pixels


@dataclass(frozen=True)
class Names:
    names: list[str]
    origin: str


@dataclass
class Source:
    kind: str
    items: list[Item]
    names: Names | None = None


@dataclass
class Findings:
    problems: Problems = field(default_factory=Problems)
    left_out: dict[str, list[str]] = field(default_factory=dict)  # the places, by reason
    notes: list[str] = field(default_factory=list)

    def leave_out(self, reason: str, place: Place | str) -> None:
        self.left_out.setdefault(reason, []).append(str(place))

    def account(self) -> list[str]:
        return [
            f"Left out {reason}: {len(places):,}, the first in {places[0]}. {REASONS[reason]}"
            for reason, places in self.left_out.items()
        ] + list(dict.fromkeys(self.notes))


def class_name(text: object) -> str:
    name = "" if text is None else " ".join(unicodedata.normalize("NFC", str(text)).split())
    if not name:
        raise ValueError("a class has no name")
    return name


def numbers(values: Iterable[Any]) -> tuple[float, ...]:
    """Raises ValueError, as does all that reads an annotation, with words that a user is shown."""
    found = []
    for value in values:
        try:
            found.append(float(value.replace(",", ".") if isinstance(value, str) else value))
        except (TypeError, ValueError, OverflowError):
            found.append(math.nan)
        if not math.isfinite(found[-1]):
            raise ValueError(f"expected a coordinate, but found {repr(value or '')[:40]}")
    return tuple(found)


def stated_size(width: Any, height: Any) -> tuple[float, float] | None:
    """Tools that could not open an image write 0 or nothing."""
    try:
        sides = numbers((width, height))
    except ValueError:
        return None
    return (sides[0], sides[1]) if min(sides) > 0 else None


def bounds(flat_points: Sequence[float]) -> tuple[float, ...]:
    xs, ys = flat_points[::2], flat_points[1::2]
    if not ys:
        raise ValueError("a shape has no points")
    return min(xs), min(ys), max(xs), max(ys)


def is_set(flag: object) -> bool:
    return str(flag).strip().lower() in ("1", "1.0", "true", "yes")


def fault(error: Exception) -> str:
    """What was wrong with a record, given what reading it raised."""
    if isinstance(error, KeyError):
        return f"there is no {error}"
    return str(error) if isinstance(error, ValueError) else "a field has the wrong form"


MISREAD = (KeyError, ValueError, TypeError, AttributeError, IndexError)
