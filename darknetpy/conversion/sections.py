"""Putting layers in a cfg's order, with the fewest routes."""

from collections.abc import Sequence
from typing import Any

from darknetpy.conversion.layers import DraftLayer, FeatureMap, Span, UnsupportedError
from darknetpy.conversion.order import postorder
from darknetpy.graph.layers import IMAGE
from darknetpy.graph.vocabulary import ACTIVATIONS
from darknetpy.zoo.builder import Builder


class Sections:
    """Each head follows the layers that only it needs, so the backbone comes first."""

    def __init__(self, heads: Sequence[DraftLayer]) -> None:
        self._builder = Builder(classes=0)
        self._routes: dict[FeatureMap, DraftLayer] = {}
        self._indices: dict[DraftLayer, int] = {}
        self._pools: dict[FeatureMap, DraftLayer] = {}
        self._last_convolutions = {x.layer for head in heads for x in head.inputs[0].spans}
        self.convolutions: list[tuple[DraftLayer, bool]] = []  # and whether each has batch norm
        layers = postorder(heads, self._sources)
        self._image = IMAGE
        if sum(not layer.inputs for layer in layers) > 1:  # as in YOLOv9e; no route can name it
            self._image = self._builder.add("maxpool", size=1, stride=1)
        for layer in layers:
            self._write(layer)
        self.text = "\n".join(self._builder.sections)

    def _sources(self, layer: DraftLayer) -> list[DraftLayer]:
        return [self._layer_for(x) for x in layer.inputs]

    def _layer_for(self, x: FeatureMap) -> DraftLayer:
        if x.layer is None and x not in self._routes:
            self._routes[x] = _route(x)
        return x.layer or self._routes[x]

    def _write(self, layer: DraftLayer) -> None:
        _check(layer)
        layer_keys = dict(layer.keys)
        links = [self._indices[source] for source in self._sources(layer)]
        if layer.kind == "route":
            self._indices[layer] = self._builder.route(*links, **layer_keys)
            return
        if layer.kind == "maxpool":
            links, layer_keys = self._pyramid_step(layer) or (links, layer_keys)
        # A layer reads the one before it. A shortcut's other inputs may be anywhere.
        *others, first = sorted(links) or [self._image]
        if first != self._builder.last:
            self._builder.route(first)
        if others:
            offsets = (link - self._builder.last - 1 for link in others)
            layer_keys = {"from": ",".join(map(str, offsets)), **layer_keys}
        if layer.kind == "convolutional":
            is_normalised = layer not in self._last_convolutions
            self.convolutions.append((layer, is_normalised))
            layer_keys = _convolution_keys(layer_keys, is_normalised)
        self._indices[layer] = self._builder.add(layer.kind, **layer_keys)

    def _pyramid_step(self, pool: DraftLayer) -> tuple[list[int], dict[str, Any]] | None:
        """A pool of 9 is a pool of 5 over a pool of 5, which is less work and needs no route."""
        size = pool.keys["size"]
        if (pool.keys["stride"], pool.keys["padding"]) != (1, size - 1):
            return None
        earlier = self._pools.get(pool.inputs[0])
        self._pools[pool.inputs[0]] = pool
        if earlier is None or earlier.keys["size"] >= size:
            return None
        rest = size - earlier.keys["size"]
        return [self._indices[earlier]], {"size": rest + 1, "stride": 1, "padding": rest}


def _route(x: FeatureMap) -> DraftLayer:
    if len(x.spans) > 1:
        return DraftLayer("route", x.width, tuple(FeatureMap((span,)) for span in x.spans))
    span = x.spans[0]
    if not span.is_group:
        return _own_convolution(span)
    keys = {"groups": span.layer.channels // span.width, "group_id": span.start // span.width}
    return DraftLayer("route", span.width, (span.layer.output,), keys)


def _own_convolution(span: Span) -> DraftLayer:
    """A route takes only equal parts, so an unequal one gets its filters to itself."""
    layer, filters = span.layer, slice(span.start, span.stop)
    if layer.kind != "convolutional" or layer.keys["groups"] > 1:
        raise UnsupportedError(f"a Split or Slice cuts a {layer.kind} layer into unequal parts")
    return layer.with_filters(layer.weights[filters], layer.biases[filters])


def _check(layer: DraftLayer) -> None:
    if layer.kind == "image":
        raise UnsupportedError("another operator than Conv reads the image")
    if layer.keys.get("activation", "linear") not in ACTIVATIONS:
        raise UnsupportedError("it has a Softplus that is not part of a Mish")


def _convolution_keys(keys: dict[str, Any], is_normalised: bool) -> dict[str, Any]:
    """As people write them."""
    is_usual = keys["padding"] == keys["size"] // 2
    return {
        "batch_normalize": 1 if is_normalised else None,
        "filters": keys["filters"],
        **{key: keys[key] for key in ("groups", "dilation") if keys[key] > 1},
        "size": keys["size"],
        "stride": keys["stride"],
        **({"pad": 1} if is_usual else {"padding": keys["padding"]}),
        "activation": keys["activation"],
    }
