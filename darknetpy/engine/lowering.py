"""From a network's layers to kernel calls.

Batch norm is folded into each convolution's weights, and a convolution adds the shortcut after it.
Dropout, heads and most routes need no call, since their output is already where they would put it.
"""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np

from darknetpy.engine.buffers import Buffer, Channels
from darknetpy.engine.patterns import Patterns
from darknetpy.extension import CURVES, FUSED_ACTIVATIONS, describe
from darknetpy.graph import layers as specs
from darknetpy.graph.graph import Graph
from darknetpy.graph.heads import Head
from darknetpy.graph.weights import Floats, layer_spans

EPSILON = 1e-5  # batch norm's, as in csrc/math/norm.h


class AsSource(NamedTuple):
    """An argument of a kernel that takes a Source."""

    values: Channels | Floats


class Call(NamedTuple):
    kernel: str
    arguments: tuple[object, ...]

    def touched(self) -> list[Channels]:
        values = (each.values if isinstance(each, AsSource) else each for each in self.arguments)
        return [each for each in values if isinstance(each, Channels)]


class Lowering:
    """The calls that run a network. The outputs of the `kept` layers are never fused away."""

    def __init__(
        self,
        graph: Graph,
        values: Floats,
        pack: Callable[[tuple[object, ...]], object],
        kept: Collection[int],
        in_bf16: bool,
    ) -> None:
        """`values` are those of a .weights file, and `pack` takes a dn::FoldedConv."""
        self._graph = graph
        self._stored = {index: values[span] for index, span in layer_spans(graph).items()}
        self._pack = pack
        self._in_bf16 = in_bf16
        self._patterns = Patterns(graph, kept)
        self._coarse: dict[int, Channels] = {}  # by route, its first channels before upsampling
        image = self._graph.shapes[specs.IMAGE]
        self.calls: list[Call] = []
        self._convolutions: dict[int, Call] = {}
        self.outputs = {specs.IMAGE: Channels(Buffer(image, is_dense=True), 0, image.channels)}
        for spec in self._graph.layers:
            if spec.index not in self.outputs:
                self.outputs[spec.index] = self._lower(spec)
        # By head, the calls that are needed only at the cells where a score may pass the threshold.
        self.towers = {
            head.index: [self._convolutions[spec.index] for spec in self._patterns.tower(head)]
            for head in graph.heads
        }
        late = {id(call) for tower in self.towers.values() for call in tower}
        self.calls = [call for call in self.calls if id(call) not in late]

    def _lower(self, spec: specs.Layer) -> Channels:
        inputs = [self.outputs[link] for link in spec.inputs]
        x = inputs[0]
        shape = self._graph.shapes[spec.index]
        match spec:
            case specs.Convolutional():
                return self._convolve(spec, x)
            case specs.Dropout() | Head():
                return x
            case specs.Route():
                return self._route(spec, inputs)
            case specs.Shortcut():
                return self._activate(self._add(spec, inputs), spec.activation)
            case specs.Product():
                product = self._call("multiply", shape, AsSource(inputs[1]), AsSource(x))
                return self._activate(product, spec.activation)
            case specs.Maxpool():
                pool = spec.size, spec.stride_y, spec.stride_x, spec.padding
                return self._call("max_pool", shape, x, pool)
            case specs.Avgpool():
                window = x.shape.height, x.shape.width, 1, 1, 0
                return self._call("avgpool_forward", shape, AsSource(x), window)
            case specs.LocalAvgpool():
                window = spec.size, spec.size, spec.stride_y, spec.stride_x, spec.padding
                return self._call("avgpool_forward", shape, AsSource(x), window)
            case specs.Upsample():
                return self._upsample(spec, x)
            case specs.Reorg():
                return self._call("reorg_forward", shape, AsSource(x))
            case specs.Reorg3d():
                return self._call("reorg3d_forward", shape, AsSource(x))
        raise TypeError(f"the engine cannot run {spec}")

    def _call(self, kernel: str, shape: specs.Shape, *arguments: object) -> Channels:
        """Each kernel's last argument is its output."""
        output = Channels.fresh(shape)
        self.calls.append(Call(kernel, (*arguments, output)))
        return output

    def _activate(self, x: Channels, name: str) -> Channels:
        if name == "linear":
            return x
        return self._call("activate_forward", x.shape, AsSource(x), CURVES.index(name))

    def _convolve(self, spec: specs.Convolutional, x: Channels) -> Channels:
        owner: specs.Layer = spec
        while isinstance(owner, specs.Convolutional) and owner.share_index is not None:
            owner = self._graph.layers[owner.share_index]
        weights, gains, biases = _fold(spec, self._stored[owner.index])
        pad = spec.padding * spec.dilation
        window = spec.stride_y, spec.stride_x, pad, spec.dilation, spec.groups

        def pack(weights: Floats, x: Channels, activation: str) -> object:
            arrays = np.ascontiguousarray(weights), gains, biases
            folded = *map(describe, arrays), window, CURVES.index(activation), *x.shape[1:]
            return self._pack((*folded, self._in_bf16 and spec.index not in self._graph.feeders))

        coarse = None
        if small := self._coarse.get(spec.inputs[0]):
            own = pack(weights[..., : small.width], small, "linear")
            shape = small.shape._replace(channels=spec.filters)
            coarse = self._call("convolve", shape, own, small, None, None)
            weights = weights[..., small.width :]
        is_fused = spec.activation in FUSED_ACTIVATIONS
        fused, rest = (spec.activation, "linear") if is_fused else ("linear", spec.activation)
        packed = pack(weights, x, fused)
        shortcut = self._patterns.shortcut_after(spec) if rest == "linear" else None
        residual = self.outputs[shortcut.inputs[1]] if shortcut else None
        y = self._call("convolve", self._graph.shapes[spec.index], packed, x, coarse, residual)
        self._convolutions[spec.index] = self.calls[-1]
        if shortcut:
            self.outputs[shortcut.index] = self._activate(y, shortcut.activation)
        return self._activate(y, rest)

    def _upsample(self, spec: specs.Upsample, x: Channels) -> Channels:
        routes = self._patterns.pointwise_routes(spec)
        if not routes:
            shape = self._graph.shapes[spec.index]
            return self._call("upsample_forward", shape, AsSource(x), spec.scale)
        for route in routes:
            self._coarse[route.index] = x
            self.outputs[route.index] = self.outputs[routes[0].inputs[1]]
        return x

    def _add(self, spec: specs.Shortcut, inputs: Sequence[Channels]) -> Channels:
        width = inputs[0].width
        terms = [x.part(0, min(x.width, width)) for x in inputs]
        if spec.weights_type != "none":
            weights = self._stored[spec.index].reshape(len(inputs), -1)
            factors = _factors(weights, spec.weights_normalization)
            for i, (x, row) in enumerate(zip(terms, factors, strict=True)):
                gate = np.resize(row, (1, 1, 1, x.width))
                terms[i] = self._call("multiply", x.shape, AsSource(x), AsSource(gate))
        total, *others = terms
        for term in others:
            total = self._call("store", total.shape, AsSource(total), AsSource(term))
        return total

    def _route(self, spec: specs.Route, inputs: Sequence[Channels]) -> Channels:
        widths = [x.width // spec.groups for x in inputs]
        parts = [x.part(spec.group_id * n, n) for x, n in zip(inputs, widths, strict=True)]
        if len(parts) == 1:
            return parts[0]
        joined = Channels.fresh(self._graph.shapes[spec.index])
        first = 0
        for part in parts:
            place = joined.part(first, part.width)
            source = part.resolved()
            buffer = source.buffer
            # A buffer can lie in only one route's, and only as a whole. Anything else is copied.
            if source.shape == buffer.shape and not buffer.is_dense:
                buffer.inside = place
            else:
                self.calls.append(Call("store", (AsSource(part), None, place)))
            first += part.width
        return joined


def _fold(spec: specs.Convolutional, stored: Floats) -> tuple[Floats, Floats, Floats]:
    """The weights as NHWC, and each filter's gain and bias, which stand for its batch norm."""
    filters = spec.filters
    vectors, weights = np.split(stored, [filters * (4 if spec.batch_normalize else 1)])
    weights = weights.reshape(filters, -1, spec.size, spec.size).transpose(0, 2, 3, 1)
    if not spec.batch_normalize:
        return weights, np.ones_like(vectors), vectors
    biases, scales, means, variances = vectors.reshape(4, filters).astype(np.float64)
    with np.errstate(all="ignore"):  # training validates a net that has blown up, too
        gains = scales / np.sqrt(variances + EPSILON)
        return weights, gains.astype(np.float32), (biases - means * gains).astype(np.float32)


def _factors(weights: Floats, normalization: str) -> Floats:
    """As ops.shortcut.coefficients."""
    if normalization == "none":
        return weights
    parts = weights.clip(0.001) if normalization == "relu" else np.exp(weights - weights.max(0))
    return np.asarray(parts / (parts.sum(0) + 1e-4), np.float32)
