"""docs/cfg.md, from the parser's own table: `python -m darknetpy.graph.manual`."""

import sys
from collections.abc import Iterable, Sequence

from darknetpy.graph import vocabulary
from darknetpy.graph.vocabulary import Derived, Key, Kind, Support

OPENING = """\
# The cfg file

<!-- `make cfgs` writes this page from darknetpy/graph/vocabulary.py. -->

A cfg is a `[net]` section and then a section for each layer, numbered from 0. Each has lines of
`key=value`, and `#` starts a comment. `-set key=value` replaces a key of `[net]` for one command.
A key that is not listed here gets a warning. [compatibility.md](compatibility.md) says where our
results differ from Darknet's. An unsupported key is accepted in silence at its default.
"""
LEGEND = {
    Support.YES: "supported",
    Support.OURS: "supported, and our own: Darknet lacks it",
    Support.REFUSED: "it would change what the net computes, so the cfg is refused at that line",
    Support.UNTRAINABLE: "`train` refuses it; other commands do not depend on it",
    Support.UNUSED: "it does nothing here, and `train` says so",
    Support.HARMLESS: "accepted: by itself it changes no result in Darknet either",
}


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _row(name: str, key: Key) -> tuple[str, ...]:
    meaning = key.meaning
    if key.choices == tuple(vocabulary.ACTIVATIONS):
        meaning += ": one of the [activations](#activations)"
    elif key.choices:
        meaning += ": " + ", ".join(f"`{choice}`" for choice in key.choices)
    default = key.default.text if isinstance(key.default, Derived) else key.default
    return f"`{name}`", "" if default is None else str(default), key.support.value, meaning


def _names(name: str) -> str:
    aliases = (alias for alias, target in vocabulary.ALIASES.items() if target == name)
    # Darknet reads this one only with its capital.
    return " or ".join(f"`[{each.replace('gaussian', 'Gaussian')}]`" for each in (name, *aliases))


def _part(title: str, kind: Kind) -> str:
    rows = (_row(*item) for item in kind.keys.items())
    table = "\n" + _table(("key", "default", "support", "meaning"), rows) if kind.keys else ""
    return f"## {title}\n\n{kind.meaning}\n{table}"


def manual() -> str:
    any_head = "Keys of every head. Those marked (last head) count only in the last one."
    activations = ((f"`{name}`", text) for name, text in vocabulary.ACTIVATIONS.items())
    refused = ((_names(name), text) for name, text in vocabulary.REFUSED_SECTIONS.items())
    parts = [
        OPENING,
        _table(("support", "meaning"), ((each.value, LEGEND[each]) for each in Support)),
        _part(_names("net"), Kind("The input's size and the training recipe.", vocabulary.NET)),
        _part("Any layer", Kind("Keys that every layer and head takes.", vocabulary.ANY_LAYER)),
        *(_part(_names(name), kind) for name, kind in vocabulary.LAYERS.items()),
        _part("Any head", Kind(any_head, vocabulary.ANY_HEAD)),
        *(_part(_names(name), kind) for name, kind in vocabulary.HEADS.items()),
        "## Activations\n\n" + _table(("activation", "of x"), activations),
        "## Sections that are refused\n\n" + _table(("section", "what it is"), refused),
    ]
    return "\n".join(parts)


if __name__ == "__main__":
    sys.stdout.buffer.write(manual().encode())
