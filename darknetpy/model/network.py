"""A graph as a torch module."""

from collections.abc import Iterator
from dataclasses import replace

import torch
from torch import Tensor, nn

from darknetpy.graph import heads as head_specs
from darknetpy.graph.graph import Graph
from darknetpy.graph.layers import IMAGE, Convolutional, Layer
from darknetpy.model.heads import Head, RegionHead, YoloHead
from darknetpy.model.layers import Convolution, Pass, Stateless, Weighted
from darknetpy.ops.source import Source, materialise


def build_layer(graph: Graph, spec: Layer) -> nn.Module:
    match spec:
        case Convolutional():
            feeds_head = any(spec.index in head.inputs for head in graph.heads)
            return Convolution(spec, graph.input_channels(spec), feeds_head)
        case head_specs.Yolo():
            return YoloHead(spec)
        case head_specs.Region():
            return RegionHead(spec)
    return Stateless(spec)


class Network(nn.Module):
    """Takes NHWC images, as bytes or as floats from 0 to 1, and gives each head's input."""

    def __init__(self, graph: Graph, seed: int | None) -> None:
        """Without a seed the weights are left unset, for a whole .weights file to fill."""
        super().__init__()
        self.graph = graph
        self.layers = nn.ModuleList(build_layer(graph, spec) for spec in graph.layers)
        self.heads = [layer for layer in self.layers if isinstance(layer, Head)]
        self.weighted = [layer for layer in self.layers if isinstance(layer, Weighted)]
        self.convolutions = [layer for layer in self.layers if isinstance(layer, Convolution)]
        self._last_reader = {link: spec.index for spec in graph.layers for link in spec.inputs}
        # stopbackward=1 freezes the layers before its own, batch-norm statistics too.
        self._frozen = max(
            (spec.index for spec in graph.layers if spec.stopbackward == 1), default=0
        )
        generator = torch.Generator().manual_seed(seed or 0)
        for layer in self.convolutions:
            if seed is not None:
                layer.randomise(generator)
            layer.requires_grad_(layer.spec.index >= self._frozen)

    def forward(self, images: Tensor, run: Pass, iterations_done: int = 0) -> list[Tensor]:
        outputs = zip(self.layers, self.outputs(images, run, iterations_done), strict=True)
        return [output.values for layer, output in outputs if isinstance(layer, Head)]

    def outputs(self, images: Tensor, run: Pass, iterations_done: int = 0) -> Iterator[Source]:
        """Each layer's output in turn. None is kept once its last reader has run."""
        live = {IMAGE: Source(images)}
        if run.backend.kernels is None:
            live[IMAGE] = Source(materialise(run.backend, live[IMAGE], run.backend.dtype))
        cut, frozen_run = self._gradient_cut(iterations_done), replace(run, clock=None)
        for spec, layer in zip(self.graph.layers, self.layers, strict=True):
            inputs = [live[link] for link in spec.inputs]
            if spec.index > cut:
                output = layer.forward(inputs, run)
            else:
                with torch.no_grad():
                    output = layer.forward(inputs, frozen_run if spec.index < self._frozen else run)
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
        return max(stops, default=IMAGE)
