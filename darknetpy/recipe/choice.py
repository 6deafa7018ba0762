"""What each part of the recipe returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

Settings = Mapping[str, object]  # keys of a cfg's section; None removes one


@dataclass(frozen=True)
class Choice:
    what: str
    why: str
    keys: Settings = field(default_factory=dict)  # of [net]


def some(names: Sequence[str], most: int = 6) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most} more" * (len(names) > most)
