"""Typed reading of a section's keys. No key that is set goes unread without a word."""

import math
from dataclasses import dataclass
from typing import Literal

from darknetpy.errors import FileError, Place, suggestion
from darknetpy.formats.cfg import Entry, Section
from darknetpy.graph.vocabulary import ALIASES, KEYS, Support

Severity = Literal["warning", "training warning", "training error"]


@dataclass(frozen=True)
class Remark:
    """Something to tell the user about a cfg. Some remarks matter only when it is trained."""

    place: Place
    text: str
    severity: Severity = "warning"


def kind_of(section: Section) -> str:
    return ALIASES.get(section.name, section.name)


class Keys:
    """Defaults, choices and what is supported come from the vocabulary."""

    def __init__(self, section: Section, remarks: list[Remark]) -> None:
        self.section = section
        self.remarks = remarks
        self.table = KEYS[kind_of(section)]
        self.known: set[str] = set()
        for entry in section.entries.values():
            if self._support(entry) is Support.REFUSED:
                problem = f"{self._feature(entry)} is not supported. Use a cfg without it."
                raise FileError(entry.place, problem)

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

    def default(self, key: str) -> float:
        default = self.table[key].default
        assert isinstance(default, int | float), f"{key} has no default number"
        return default

    def real(self, key: str, least: float = -math.inf, most: float = math.inf) -> float:
        numbers = self.reals(key)
        if len(numbers) > 1:
            raise self.error(key, f"{key} takes one number. Write a decimal point, not a comma.")
        if numbers and not least <= numbers[0] <= most:
            limits = f"at least {least:g}" if numbers[0] < least else f"at most {most:.10g}"
            raise self.error(key, f"{key}={self.section.entries[key].value} must be {limits}.")
        return numbers[0] if numbers else self.default(key)

    def integer(
        self, key: str, least: int = 1, most: int = 2**31 - 1, derived: int | None = None
    ) -> int:
        """`derived` is the default of a key for which the vocabulary only describes it."""
        if not self.integers(key) and derived is not None:
            return derived
        return int(self.real(key, least, most))

    def flag(self, key: str) -> bool:
        return self.integer(key, least=0) != 0

    def choice(self, key: str) -> str:
        choices = self.table[key].choices
        value = self.section.entries[key].value if self.has(key) else str(self.table[key].default)
        if value not in choices:
            raise self.error(
                key, f"{key}={value} is not supported. Use one of: {', '.join(choices)}."
            )
        return value

    def require(self, key: str, example: str) -> None:
        if not self.has(key):
            raise self.error(key, f"[{self.section.name}] needs a line such as {key}={example}.")

    def finish(self) -> None:
        """Reports each key that nothing has read."""
        for entry in self.section.overruled:
            first = self.section.entries[entry.key]
            text = f"{entry.key}={entry.value} is ignored: {first.place} sets {first.value} first."
            self.remarks.append(Remark(entry.place, text))
        for entry in self.section.entries.values():
            if entry.key not in self.known:
                self._report(entry)

    def _report(self, entry: Entry) -> None:
        key = entry.key
        if key not in self.table:
            hint = suggestion(key, self.known, closeness=0.75)
            self.remark(key, f"[{self.section.name}] has no key {key}, so it has no effect.{hint}")
        elif self._support(entry) is Support.UNTRAINABLE:
            problem = f"training with {self._feature(entry)} is not supported. Remove it."
            self.remark(key, problem, "training error")
        elif self._support(entry) is not Support.HARMLESS:
            self.remark(key, f"{key}={entry.value} has no effect here.", "training warning")

    def _support(self, entry: Entry) -> Support:
        key = self.table.get(entry.key)
        is_idle = key is None or _same_value(entry.value, str(key.default))
        return key.support if key and not is_idle else Support.HARMLESS

    def _feature(self, entry: Entry) -> str:
        return f"{entry.key}={entry.value} ({self.table[entry.key].meaning})"


def _same_value(first: str, second: str) -> bool:
    try:
        return float(first) == float(second)
    except ValueError:
        return first == second
