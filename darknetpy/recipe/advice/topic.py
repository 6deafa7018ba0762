"""What there is to say on one subject."""

from collections.abc import Sequence
from typing import NamedTuple


class Topic(NamedTuple):
    title: str
    facts: list[str]
    advice: list[str]


def some(names: Sequence[str], most: int = 6) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most} more" * (len(names) > most)
