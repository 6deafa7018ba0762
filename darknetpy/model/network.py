"""A graph as a torch module."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import torch
from torch import Tensor, nn

from darknetpy.graph import heads as head_specs
from darknetpy.graph.graph import Graph
from darknetpy.graph.layers import IMAGE, Convolutional, Layer, Route, Shortcut
from darknetpy.model.heads import (
    AnchorFreeHead,
    GaussianHead,
    HeadLayer,
    QualityHead,
    RegionHead,
    YoloHead,
)
from darknetpy.model.layers import (
    Convolution,
    FeedersRoute,
    Pass,
    SharedConvolution,
    Stateless,
    Weighted,
    WeightedShortcut,
)
from darknetpy.model.loss import HeadsLoss
from darknetpy.model.placement import Placement
from darknetpy.ops.route import Joint, fork
from darknetpy.ops.source import Source, materialise


def build_layer(graph: Graph, spec: Layer, earlier: Sequence[nn.Module] = ()) -> nn.Module:
    """Without the `earlier` modules, a convolution with share_index gets parameters of its own."""
    match spec:
        case Convolutional():
            feeds_head = spec.index in graph.feeders
            if spec.share_index is None or not earlier:
                return Convolution(spec, graph.input_channels(spec), feeds_head)
            other = earlier[spec.share_index]
            owner = other.owner if isinstance(other, SharedConvolution) else other
            assert isinstance(owner, Convolution)
            return SharedConvolution(spec, owner, feeds_head)
        case Shortcut() if spec.weights_type != "none":
            return WeightedShortcut(spec, graph.input_channels(spec))
        case head_specs.GaussianYolo():
            return GaussianHead(spec)
        case head_specs.Yolo():
            return QualityHead(spec) if spec.loss == "quality" else YoloHead(spec)
        case head_specs.Region():
            return RegionHead(spec)
        case head_specs.AnchorFree():
            return AnchorFreeHead(spec)
        case Route() if spec.index in graph.in_fp32:
            return FeedersRoute(spec)
    return Stateless(spec)


class Network(nn.Module):
    """Takes NHWC images, as bytes or as floats from 0 to 1, and gives each head's input."""

    def __init__(self, graph: Graph, seed: int | None) -> None:
        """Without a seed the weights are left unset, for a whole .weights file to fill."""
        super().__init__()
        self.graph = graph
        modules: list[nn.Module] = []
        for spec in graph.layers:
            modules.append(build_layer(graph, spec, modules))
        self.layers = nn.ModuleList(modules)
        self.heads = [layer for layer in self.layers if isinstance(layer, HeadLayer)]
        self.loss = HeadsLoss(self.heads)
        self.weighted = [layer for layer in self.layers if isinstance(layer, Weighted)]
        self.convolutions = [layer for layer in self.layers if isinstance(layer, Convolution)]
        self._last_reader = {link: spec.index for spec in graph.layers for link in spec.inputs}
        self._placement = Placement(graph)
        if seed is not None:
            self._randomise(torch.Generator().manual_seed(seed))
        self._hold_frozen_parameters()

    def _randomise(self, generator: torch.Generator) -> None:
        for layer in self.convolutions:
            layer.randomise(generator)
        for head in self.heads:
            if (priors := head.priors()) is None:
                continue
            feeders = self.graph.feeders_of(head.spec)
            parts = torch.split(priors, [spec.filters for spec in feeders])
            for spec, part in zip(feeders, parts, strict=True):
                if isinstance(feeder := self.layers[spec.index], Convolution):
                    feeder.biases.detach().copy_(part)

    def balance_classes(self, counts: Sequence[int]) -> None:
        """Gives the heads that have class_balance each class's number of training boxes."""
        for head in self.heads:
            if isinstance(head, QualityHead):
                head.balance_classes(counts)

    def freeze(self, count: int) -> None:
        """The first `count` layers keep their parameters and statistics. Precedes the optimiser."""
        self.graph = self.graph.frozen_before(count)
        self._hold_frozen_parameters()

    def _hold_frozen_parameters(self) -> None:
        for layer in self.weighted:
            layer.requires_grad_(layer.spec.index >= self.graph.frozen)

    def forward(self, images: Tensor, run: Pass, iterations_done: int = 0) -> list[Tensor]:
        sources = self.outputs(images, run, iterations_done, fuse=True)
        outputs = zip(self.layers, sources, strict=True)
        return [output.values for layer, output in outputs if isinstance(layer, HeadLayer)]

    def outputs(
        self, images: Tensor, run: Pass, iterations_done: int = 0, fuse: bool = False
    ) -> Iterator[Source]:
        """Each layer's output in turn. None is kept once its last reader has run.

        With `fuse`, a layer may do the next one's work too, and then gives that one's output.
        """
        live = {IMAGE: Source(images)}
        if run.backend.kernels is None:
            live[IMAGE] = Source(materialise(run.backend, live[IMAGE], run.backend.dtype))
        cut = self._gradient_cut(iterations_done)
        frozen = self.graph.frozen
        frozen_run = replace(run, clock=None)
        placement = self._placement if run.backend.kernels and run.backend.on_gpu else None
        fused = placement.fused if placement and fuse else {}
        forks = placement.forks if placement and fuse else {}
        joints: dict[int, Joint] = {}
        for spec, layer in zip(self.graph.layers, self.layers, strict=True):
            inputs = [live[link] for link in spec.inputs]
            if route := forks.get(spec.index):
                live[spec.inputs[0]], inputs[0] = fork(inputs[0], route.groups, route.group_id)
            here = frozen_run if spec.index < frozen else run
            if placement:
                here = placement.direct(spec.index, here, joints)
            forward = fused.get(spec.index, layer.forward)
            if spec.index > cut and not spec.onlyforward:
                output = forward(inputs, here)
            else:
                # Detached too, since a route or a head may hand on the tensor that it is given.
                inputs = [x._replace(values=x.values.detach()) for x in inputs]
                with torch.no_grad():
                    output = forward(inputs, here)
            if placement:
                output = placement.settle(spec.index, run, output)
            for link in spec.inputs:
                if self._last_reader[link] == spec.index:
                    live.pop(link, None)
            if spec.index in self._last_reader:
                live[spec.index] = output
            yield output

    def _gradient_cut(self, iterations_done: int) -> int:
        """The last layer without a gradient. A stopbackward above 1 ends at that iteration."""
        stops = (
            spec.index
            for spec in self.graph.layers
            if spec.stopbackward == 1 or spec.stopbackward > iterations_done
        )
        return max([*stops, self.graph.frozen - 1])
