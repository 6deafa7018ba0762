"""The arrangements of layers that the engine runs with less work than one by one."""

from collections import defaultdict
from collections.abc import Collection
from typing import TypeGuard

from darknetpy.extension import FUSED_ACTIVATIONS
from darknetpy.graph.graph import Graph
from darknetpy.graph.heads import AnchorFree, Head
from darknetpy.graph.layers import IMAGE, Convolutional, Dropout, Layer, Route, Shortcut, Upsample


class Patterns:
    """None of them does away with the output of a `kept` layer."""

    def __init__(self, graph: Graph, kept: Collection[int]) -> None:
        self._graph = graph
        self._readers: dict[int, list[Layer | None]] = defaultdict(list)
        for spec in graph.layers:
            for link in spec.inputs:
                self._readers[link].append(spec)
        for index in kept:
            self._readers[index].append(None)

    def shortcut_after(self, spec: Convolutional) -> Shortcut | None:
        """A plain sum of this layer and an earlier one, if nothing else reads this layer."""
        shapes = self._graph.shapes
        for after in self._graph.layers[spec.index + 1 :]:
            if not self._has_one_reader(after.index - 1):
                break
            if isinstance(after, Shortcut):
                is_plain = after.weights_type == "none" and len(after.inputs) == 2
                return after if is_plain and shapes[after.inputs[1]] == shapes[spec.index] else None
            if not isinstance(after, Dropout):
                break
        return None

    def pointwise_routes(self, spec: Upsample) -> list[Route]:
        """The route that joins an earlier layer to this one, and then the routes that repeat it.

        There are none unless only 1x1 layers read them, which can work on the smaller grid.
        """
        route = self._readers[spec.index][0] if self._has_one_reader(spec.index) else None
        if not _is_route_of(route, 2) or route.inputs[1] >= spec.index or spec.scale != 1:
            return []
        routes = [route, *(each for each in self._readers[route.index] if _is_route_of(each, 1))]
        readers = [each for link in routes for each in self._readers[link.index]]
        is_all_pointwise = sum(map(_is_pointwise, readers)) == len(readers) - len(routes[1:])
        return routes if is_all_pointwise else []

    def tower(self, head: Head) -> list[Convolutional]:
        """The layers that are needed only at the cells where a score may pass the threshold.

        They are the classes' if the head has objectness, and else the boxes'.
        """
        feeders = self._graph.feeders_of(head)
        if not isinstance(head, AnchorFree) or len(feeders) != 2:
            return []
        if feeders[1].filters != head.classes or not self._has_one_reader(head.index - 1):
            return []
        tower: list[Convolutional] = []
        link = feeders[head.objectness].index
        while link != IMAGE and self._has_one_reader(link):
            if not _is_local(spec := self._graph.layers[link]):
                break
            tower.insert(0, spec)
            link = spec.inputs[0]
        return tower

    def _has_one_reader(self, index: int) -> bool:
        return len(self._readers[index]) == 1


def _is_route_of(spec: Layer | None, count: int) -> TypeGuard[Route]:
    return isinstance(spec, Route) and len(spec.inputs) == count and spec.groups == 1


def _is_pointwise(spec: Layer | None) -> bool:
    if not isinstance(spec, Convolutional) or spec.padding or spec.filters == 1:
        return False
    return spec.size == spec.stride_x == spec.stride_y == spec.groups == 1


def _is_local(spec: Layer) -> TypeGuard[Convolutional]:
    """Whether it is one call, in which each cell depends only on those round it."""
    return (
        isinstance(spec, Convolutional)
        and spec.activation in FUSED_ACTIVATIONS
        and spec.stride_x == spec.stride_y == spec.dilation == 1
        and spec.size == 2 * spec.padding + 1 <= 5
    )
