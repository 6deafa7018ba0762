"""The memory that training needs, worked out from the cfg alone."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from darknetpy.errors import FileError
from darknetpy.graph import layers
from darknetpy.graph.graph import Graph
from darknetpy.graph.heads import Head
from darknetpy.loader.batches import PREFETCH
from darknetpy.loader.plan import Planner
from darknetpy.loader.windows import Size
from darknetpy.training.step.micro_batches import BatchSplit

PROCESS = 300 << 20  # Python, torch and OpenCV
GPU_SCRATCH = 512 << 20  # our workspace and cuDNN's
GPU_SLACK = 1.25  # for outputs that are kept activated too, and blocks that torch cannot reuse


@dataclass(frozen=True)
class MemoryNeed:
    """Bytes, at one size."""

    fixed: int
    per_image: int  # in a launch
    least: int = 0  # to take a backup, when no activations are held

    def total(self, images: int) -> int:
        return max(self.fixed + self.per_image * images, self.least)

    def images_in(self, room: float) -> int:
        return max(int(room - self.fixed) // self.per_image, 0) if room >= self.least else 0


@dataclass(frozen=True)
class MemoryEstimate:
    on_gpu: bool
    precision: str
    references: bool = False  # -kernels torch
    ranks: int = 1
    keeps_inputs: bool = False  # see Backend

    def need(self, graph: Graph) -> MemoryNeed:
        """For one rank, at the largest size that random= trains at."""
        net = graph.net
        width, height = largest_size(graph)
        sizes = {
            layer.index: 4 * layer.stored_floats(graph.input_channels(layer))
            for layer in graph.layers
            if isinstance(layer, layers.Convolutional)
        }
        trained = [size for index, size in sizes.items() if index >= graph.frozen]
        batch = -(-net.batch // self.ranks) * width * height * net.channels
        moments = 1 + net.adam + bool(net.ema_alpha)  # momentum, Adam's squares, and the average
        kept = sum(sizes.values()) + moments * sum(trained)
        if self.precision != "fp32" and not self.references:
            kept += sum(sizes.values()) // 2  # the weights in 16 bits, at most
        gradients = sum(trained) + 2 * max(trained, default=0)
        per_image = self._activations(graph, width, height)
        if self.on_gpu:
            return MemoryNeed(
                GPU_SCRATCH + kept + gradients + 2 * batch, int(GPU_SLACK * per_image)
            )
        fixed = PROCESS + kept + (PREFETCH + 2) * batch
        return MemoryNeed(
            fixed + gradients, per_image, least=fixed + (1 + moments) * sum(sizes.values())
        )

    def _activations(self, graph: Graph, width: int, height: int) -> int:
        """Backward frees from the last layer down, so at each layer it holds what that and the
        earlier ones kept, with that layer's gradients and copies."""
        values = {i: math.prod(shape) for i, shape in graph.shapes_at(width, height).items()}
        size = 4 if self.precision == "fp32" else 2
        kept = peak = 0
        for layer in graph.layers:
            out = values[layer.index]
            passing = size * (out + values[layer.inputs[0]])
            if layer.index < graph.frozen:
                kept = size * out  # for the first layer that learns
            elif isinstance(layer, Head):
                kept += out * (32 if self.references else 12 - size)
            elif isinstance(layer, layers.Convolutional):
                copies = 1 + layer.batch_normalize + (layer.activation != "linear")
                kept += size * out * (copies if self.references else 1)
                if self.keeps_inputs and _is_stored_on_demand(graph, layer.inputs[0]):
                    kept += size * values[layer.inputs[0]]
                passing *= 2 if self.on_gpu or self.references else 1
            elif isinstance(layer, layers.Maxpool):
                kept += out * (size + (8 if self.references else 2))
            elif not isinstance(layer, layers.Route) or len(layer.inputs) > 1:
                kept += size * out
            peak = max(peak, kept + passing)
        return peak


def _is_stored_on_demand(graph: Graph, index: int) -> bool:
    """Whether a convolution that reads this output must first activate it, or make it dense."""
    if index == layers.IMAGE:
        return True
    layer = graph.layers[index]
    if isinstance(layer, layers.Route) and len(layer.inputs) == 1:
        return layer.groups > 1 or _is_stored_on_demand(graph, layer.inputs[0])
    if isinstance(layer, layers.Shortcut):
        return layer.activation != "linear"
    return isinstance(layer, layers.Convolutional)


def largest_size(graph: Graph) -> Size:
    return Planner(graph, 1, 0).sizes()[-1]


def smaller_nets(graph: Graph) -> Iterator[Graph]:
    """The net at each smaller size that it can train at, in the same proportions, largest first."""
    net = graph.net
    step = 32
    longer = max(net.width, net.height)
    for side in range((longer - 1) // step * step, 0, -step):
        width, height = (max(round(x * side / longer / step), 1) for x in (net.width, net.height))
        smaller = replace(graph, net=replace(net, width=width * step, height=height * step))
        with suppress(FileError):
            for size in [(width * step, height * step), *Planner(smaller, 1, 0).sizes()]:
                smaller.shapes_at(*size)
            yield smaller


def gpu_peak(graph: Graph, precision: str) -> int:
    """The bytes on the card, for one subdivision at a time."""
    need = MemoryEstimate(True, precision).need(graph)
    return need.total(BatchSplit.whole(graph.net).images)
