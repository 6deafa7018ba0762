"""The order in which a graph's nodes are worked out."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

T = TypeVar("T", bound=Hashable)


def postorder(ends: Sequence[T], inputs: Callable[[T], Iterable[T]]) -> list[T]:
    """All that `ends` depend on, each after its inputs, and each branch whole before the next."""
    order: list[T] = []
    seen: set[T] = set()
    stack = [(end, False) for end in reversed(ends)]
    while stack:
        item, is_ready = stack.pop()
        if is_ready:
            order.append(item)
        elif item not in seen:
            seen.add(item)
            stack.append((item, True))
            stack.extend((source, False) for source in reversed(list(inputs(item))))
    return order
