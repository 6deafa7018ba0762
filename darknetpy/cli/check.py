"""darknetpy check"""

import textwrap
from argparse import Namespace

from darknetpy import progress
from darknetpy.api.checking import check
from darknetpy.cli.calling import call

WIDTH = 100
INDENT = " " * 10


def run(values: Namespace) -> None:
    result = call(check, values, out=values.out or "augmented.jpg")
    for topic in result.topics:
        lines = [line for fact in topic.facts for line in _wrapped(fact, "  ", "  ")]
        for first, *rest in map(str.splitlines, topic.advice):
            lines += _wrapped(first, "  advice: ", INDENT)
            lines += [line for more in rest for line in _wrapped(more, INDENT, INDENT)]
        progress.say("\n".join(["", topic.title, *lines]))
    progress.say(
        f"\n{result.picture} shows images as the network will see them. Check that the boxes fit.\n"
        f"The project can be trained. Pieces of advice: {len(result.advice) or 'none'}."
    )


def _wrapped(text: str, first: str, rest: str) -> list[str]:
    if text.startswith("darknetpy "):  # which must stay whole, to be pasted
        return [first + text]
    return textwrap.wrap(
        text,
        WIDTH,
        break_long_words=False,
        break_on_hyphens=False,
        initial_indent=first,
        subsequent_indent=rest,
    )
