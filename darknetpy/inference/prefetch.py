"""Reading images in threads, a batch ahead of the net."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from darknetpy.errors import FileError

Item = TypeVar("Item")
Loaded = TypeVar("Loaded")


def prefetch(
    load: Callable[[Item], Loaded], items: Sequence[Item], batch: int, threads: int
) -> Iterator[list[Loaded | FileError]]:
    """Batches of loaded items, in order. An item that cannot be read gives its error instead."""

    def attempt(item: Item) -> Loaded | FileError:
        try:
            return load(item)
        except FileError as error:
            return error

    if len(items) == 1:  # a camera's frame should not wait for a thread to start
        yield [attempt(items[0])]
        return
    with ThreadPoolExecutor(threads, "reader") as pool:
        ahead = pool.map(attempt, items[:batch])
        for start in range(batch, len(items) + batch, batch):
            loaded = list(ahead)
            ahead = pool.map(attempt, items[start : start + batch])
            yield loaded
