"""The net while it is being put together: layers that name their inputs, and have no order yet.

Joining and splitting channels makes no layer. A route is made only when a layer reads the result.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from darknetpy.inference.resize import Floats


class UnsupportedError(Exception):
    """No layer does this. Its text completes "cannot convert the operator X, because"."""


@dataclass(frozen=True, eq=False)
class DraftLayer:
    kind: str  # its section, or "image"
    channels: int
    inputs: tuple["FeatureMap", ...] = ()
    keys: Mapping[str, Any] = field(default_factory=dict)
    weights: Floats = field(default_factory=lambda: np.empty(0, np.float32))
    biases: Floats = field(default_factory=lambda: np.empty(0, np.float32))
    before_activation: "DraftLayer | None" = None

    @property
    def output(self) -> "FeatureMap":
        return FeatureMap((Span(self, 0, self.channels),))

    def with_keys(self, **keys: Any) -> "DraftLayer":
        return replace(self, keys={**self.keys, **keys})

    def with_filters(self, weights: Floats, biases: Floats) -> "DraftLayer":
        resized = self.with_keys(filters=len(biases))
        return replace(resized, channels=len(biases), weights=weights, biases=biases)


class Span(NamedTuple):
    """A run of one layer's channels."""

    layer: DraftLayer
    start: int
    stop: int

    @property
    def width(self) -> int:
        return self.stop - self.start

    @property
    def is_whole(self) -> bool:
        return self.width == self.layer.channels

    @property
    def is_group(self) -> bool:
        """Whether a route's `groups` can name it."""
        return not (self.layer.channels % self.width or self.start % self.width)


@dataclass(frozen=True)
class FeatureMap:
    spans: tuple[Span, ...]

    @staticmethod
    def joined(maps: Iterable["FeatureMap"]) -> "FeatureMap":
        spans: list[Span] = []
        for span in (span for part in maps for span in part.spans):
            if spans and (spans[-1].layer, spans[-1].stop) == (span.layer, span.start):
                span = span._replace(start=spans.pop().start)
            spans.append(span)
        return FeatureMap(tuple(spans))

    @property
    def width(self) -> int:
        return sum(span.width for span in self.spans)

    @property
    def layer(self) -> DraftLayer | None:
        """The one whose whole output this is."""
        first, *others = self.spans
        return first.layer if first.is_whole and not others else None

    def part(self, start: int, stop: int) -> "FeatureMap":
        spans = []
        for span in self.spans:
            first, last = max(start, 0), min(stop, span.width)
            if first < last:
                spans.append(Span(span.layer, span.start + first, span.start + last))
            start, stop = start - span.width, stop - span.width
        if not spans:
            raise UnsupportedError("it gives no channels")
        return FeatureMap(tuple(spans))
