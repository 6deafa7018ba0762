"""Matching one list of class names with another."""

import unicodedata
from collections.abc import Sequence


def match_classes(old: Sequence[str], new: Sequence[str]) -> list[int | None]:
    """By name. Letter case and the marks between words count only where a name needs them."""
    loose = list(map(_loosely, old))
    sources: list[int | None] = []
    for number, name in enumerate(new):
        if number < len(old) and old[number] == name:  # a name may be listed twice
            sources.append(number)
        elif name in old:
            sources.append(old.index(name))
        elif loose.count(_loosely(name)) == 1 and old[loose.index(_loosely(name))] not in new:
            sources.append(loose.index(_loosely(name)))
        else:
            sources.append(None)
    return sources


def _loosely(name: str) -> str:
    return "".join(c for c in unicodedata.normalize("NFKC", name).casefold() if c not in " _-")
