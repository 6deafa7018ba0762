"""Typed reading of a section's keys. No key that is set goes unread without a word."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from darknetpy.errors import FileError, Place, suggestion
from darknetpy.formats.cfg import Entry, Section

Severity = Literal["warning", "training warning", "training error"]


@dataclass(frozen=True)
class Remark:
    """Something to tell the user about a cfg. Some remarks matter only when it is trained."""

    place: Place
    text: str
    severity: Severity = "warning"


@dataclass(frozen=True)
class Unread:
    """The keys of a section that we do not act on, with the values at which they do nothing."""

    refused: Mapping[str, str]  # would change what the network computes
    untrainable: Mapping[str, str]  # would change training too much to go on without them
    unused: Mapping[str, str]  # have no effect here
    harmless: Sequence[str] = ()  # change no result in Darknet either

    def names(self) -> set[str]:
        return {*self.refused, *self.untrainable, *self.unused, *self.harmless}


class Keys:
    def __init__(self, section: Section, remarks: list[Remark]) -> None:
        self.section = section
        self.remarks = remarks
        self.known: set[str] = set()

    def has(self, key: str) -> bool:
        self.known.add(key)
        return key in self.section.entries

    def place(self, key: str) -> Place:
        entry = self.section.entries.get(key)
        return entry.place if entry else self.section.place

    def error(self, key: str, problem: str) -> FileError:
        return FileError(self.place(key), problem)

    def remark(self, key: str, text: str, severity: Severity = "warning") -> None:
        self.remarks.append(Remark(self.place(key), text, severity))

    def reals(self, key: str) -> tuple[float, ...]:
        if not self.has(key):
            return ()
        text = self.section.entries[key].value
        try:
            numbers = tuple(float(part) for part in text.removesuffix(",").split(","))
        except ValueError:
            numbers = (math.nan,)
        if not all(map(math.isfinite, numbers)):
            raise self.error(key, f"{key}={text} must be a number, or numbers between commas.")
        return numbers

    def integers(self, key: str) -> tuple[int, ...]:
        numbers = self.reals(key)
        if not all(number.is_integer() for number in numbers):
            raise self.error(key, f"{key}={self.section.entries[key].value} must be whole.")
        return tuple(map(int, numbers))

    def real(
        self, key: str, default: float, least: float = -math.inf, most: float = math.inf
    ) -> float:
        numbers = self.reals(key)
        if len(numbers) > 1:
            raise self.error(key, f"{key} takes one number. Write a decimal point, not a comma.")
        if numbers and not least <= numbers[0] <= most:
            limits = f"at least {least:g}" if numbers[0] < least else f"at most {most:.10g}"
            raise self.error(key, f"{key}={self.section.entries[key].value} must be {limits}.")
        return numbers[0] if numbers else default

    def integer(self, key: str, default: int, least: int = 1, most: int = 2**31 - 1) -> int:
        self.integers(key)
        return int(self.real(key, default, least, most))

    def flag(self, key: str, default: bool = False) -> bool:
        return self.integer(key, default, least=0) != 0

    def choice(self, key: str, default: str, choices: Sequence[str]) -> str:
        value = self.section.entries[key].value if self.has(key) else default
        if value not in choices:
            raise self.error(
                key, f"{key}={value} is not supported. Use one of: {', '.join(choices)}."
            )
        return value

    def require(self, key: str, example: str) -> None:
        if not self.has(key):
            raise self.error(key, f"[{self.section.name}] needs a line such as {key}={example}.")

    def finish(self, unread: Unread) -> None:
        """Reports each key that nothing has read."""
        for entry in self.section.overruled:
            first = self.section.entries[entry.key]
            text = f"{entry.key}={entry.value} is ignored: {first.place} sets {first.value} first."
            self.remarks.append(Remark(entry.place, text))
        for entry in self.section.entries.values():
            if entry.key not in self.known and entry.key not in unread.harmless:
                self._report(entry, unread)

    def _report(self, entry: Entry, unread: Unread) -> None:
        key, setting = entry.key, f"{entry.key}={entry.value}"
        idle = {**unread.refused, **unread.untrainable, **unread.unused}.get(key)
        if idle is None:
            hint = suggestion(key, self.known, closeness=0.75)
            self.remark(key, f"[{self.section.name}] has no key {key}, so it has no effect.{hint}")
        elif _same_value(entry.value, idle):
            pass
        elif key in unread.refused:
            raise self.error(key, f"{setting} is not supported. Use a cfg without it.")
        elif key in unread.untrainable:
            self.remark(
                key, f"training with {setting} is not supported. Remove it.", "training error"
            )
        else:
            self.remark(key, f"{setting} has no effect here.", "training warning")


def _same_value(first: str, second: str) -> bool:
    try:
        return float(first) == float(second)
    except ValueError:
        return first == second
