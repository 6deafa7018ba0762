"""A stock Darknet net under construction: its cfg's sections, and its weights."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike, NDArray


class StockNet:
    def __init__(self, net: Mapping[str, object]) -> None:
        self._sections = [_section("net", net)]
        self._stored: list[NDArray[np.float32]] = []

    @property
    def last(self) -> int:
        """The index of the latest layer."""
        return len(self._sections) - 2

    @property
    def text(self) -> str:
        return "\n".join(self._sections)

    @property
    def weights(self) -> NDArray[np.float32]:
        return np.concatenate(self._stored)

    def add(self, name: str, keys: Mapping[str, object], *stored: ArrayLike) -> int:
        self._sections.append(_section(name, keys))
        self._stored += [np.asarray(part, np.float32).ravel() for part in stored]
        return self.last

    def route(self, *layers: int) -> int:
        return self.add("route", {"layers": layers})

    def mix(self, source: int, weights: ArrayLike, biases: ArrayLike, activation: str) -> int:
        """A 1 x 1 convolution of that layer. `weights` has a row for each filter."""
        if source != self.last:
            self.route(source)
        filters = np.shape(weights)[0]
        keys = {"filters": filters, "size": 1, "activation": activation}
        return self.add("convolutional", keys, np.broadcast_to(biases, filters), weights)


def _section(name: str, keys: Mapping[str, object]) -> str:
    return f"[{name}]\n" + "".join(f"{key}={_text(value)}\n" for key, value in keys.items())


def _text(value: object) -> str:
    if isinstance(value, tuple):
        return ",".join(map(_text, value))
    if isinstance(value, int | float):  # hank-ai's parser takes no exponent
        return np.format_float_positional(float(value), trim="-")
    return str(value)
