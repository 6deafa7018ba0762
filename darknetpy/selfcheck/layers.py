"""Each distinct layer of a net, on the kernels and on the references.

Layers are compared one at a time on the same inputs: through a whole untrained net, rounding would
grow to hide real faults.
"""

import copy
import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain

import torch
from torch import Tensor, nn

from darknetpy.errors import FileError
from darknetpy.graph.graph import Graph
from darknetpy.graph.layers import IMAGE, Layer, Shape
from darknetpy.model.heads import AnchorFreeHead, HeadLayer
from darknetpy.model.layers import Convolution, Pass
from darknetpy.model.loss import HeadsLoss
from darknetpy.model.network import build_layer
from darknetpy.ops.activation import Activation
from darknetpy.ops.backend import Backend
from darknetpy.ops.head import Truths
from darknetpy.ops.shortcut import shortcut
from darknetpy.ops.source import Source, materialise

IMAGES = 2
LEAST_PIXELS = 16  # in half of the images: batch norm over fewer would magnify the rounding

Comparison = tuple[str, Tensor, Tensor]  # what it is, ours, the reference's


def small_shapes(graph: Graph) -> dict[int, Shape]:
    for side in (64, 128):
        with suppress(FileError):  # this net does not take that size
            return graph.shapes_at(side + 64, side)
    return graph.shapes


def compare_layers(graph: Graph, backend: Backend) -> Iterator[Comparison]:
    shapes, done = small_shapes(graph), set[tuple[Layer, tuple[Shape, ...]]]()
    clock = torch.tensor([1, 0], device=backend.device)
    run = Pass(backend, shapes[-1].width, shapes[-1].height, clock)
    for spec in graph.layers:
        sizes = tuple(shapes[link] for link in spec.inputs)
        if (spec, sizes) in done:
            continue
        done.add((spec, sizes))
        layer = _random_layer(graph, spec, backend)
        pixels = shapes[spec.index].height * shapes[spec.index].width
        images = IMAGES * (1 if isinstance(layer, HeadLayer) else math.ceil(LEAST_PIXELS / pixels))
        inputs = [torch.randn(images, h, w, c).to(backend.device) for c, h, w in sizes]
        if isinstance(layer, HeadLayer):
            found = _compare_head(layer, inputs[0], run)
        else:
            inputs = [x.to(backend.dtype) for x in inputs]
            if spec.inputs == (IMAGE,):
                inputs = [torch.randint_like(inputs[0], 256, dtype=torch.uint8)]
            found = chain(
                _compare_training(layer, inputs, run), _compare_inference(layer, inputs, run)
            )
        for what, ours, reference in found:
            yield f"the {what} of layer {spec.index} ({spec.place})", ours, reference


def _random_layer(graph: Graph, spec: Layer, backend: Backend) -> nn.Module:
    layer = build_layer(graph, spec)
    if isinstance(layer, Convolution):
        for part in (*layer.parameters(), *layer.buffers()):
            part.detach().uniform_(0.5, 1)
        layer.randomise(torch.default_generator)
        layer.weights.data = layer.weights.data.to(backend.dtype).float()
    return layer.to(backend.device)


def _output(layer: nn.Module, inputs: list[Tensor], run: Pass) -> Tensor:
    """As in a network, each input is bytes, or is read through an activation by the kernels."""
    backend, sources = run.backend, []
    for x in inputs:
        if x.dtype == torch.uint8:
            sources.append(
                Source(x if backend.kernels else materialise(backend, Source(x), backend.dtype))
            )
        else:
            sources.append(
                shortcut(backend, [Source(x), Source(torch.zeros_like(x))], Activation.relu)
            )
    return materialise(backend, layer(sources, run), torch.float32)


def _compare_inference(layer: nn.Module, inputs: list[Tensor], run: Pass) -> list[Comparison]:
    with torch.no_grad():
        ours, reference = (
            _output(layer, inputs, replace(run, backend=backend, clock=None))
            for backend in (run.backend, run.backend.references())
        )
    return [("output at inference", ours, reference)]


def _compare_training(layer: nn.Module, inputs: list[Tensor], run: Pass) -> Iterator[Comparison]:
    outputs, leaves, statistics = [], [], []
    # A GPU runs several subdivisions at once, each with statistics of its own.
    momentum = torch.tensor([0.5, 0.25], device=run.backend.device)
    run = replace(run, momentum=momentum if run.backend.takes_groups else 0.5)
    for backend in (run.backend, run.backend.references()):
        module, xs = (
            copy.deepcopy(layer),
            [x.clone().requires_grad_(x.is_floating_point()) for x in inputs],
        )
        outputs.append(_output(module, xs, replace(run, backend=backend)))
        leaves.append([leaf for leaf in (*xs, *module.parameters()) if leaf.requires_grad])
        statistics.append(module.buffers())
    yield "output", outputs[0].detach(), outputs[1].detach()
    for moved, expected in zip(*statistics, strict=True):
        yield "rolling statistics", moved, expected
    if leaves[0]:
        # Where rounding put the two on different sides of an activation's kink, neither is wrong.
        # Every kink is at a whole number, and bf16 often lands right on one that is not 0.
        sides, y = [y.floor() + y.ceil() for y in outputs], outputs[0]
        dy = torch.randn_like(y) * ((sides[0] == sides[1]) & ((y.frac() != 0) | (y == 0)))
        ours, reference = map(torch.autograd.grad, outputs, leaves, [dy, dy])
        for pair in zip(ours, reference, strict=True):
            yield "gradient", *pair


def _compare_head(head: HeadLayer, x: Tensor, run: Pass) -> Iterator[Comparison]:
    classes = head.spec.classes
    sizes = 0.05 + 0.9 * torch.rand(IMAGES, 8, 1) ** 2 * (0.5 + torch.rand(IMAGES, 8, 2) / 2)
    rows = torch.cat([torch.randint(classes, (IMAGES, 8, 1)), torch.rand(IMAGES, 8, 2), sizes], 2)
    truths, plain = (
        Truths.of(list(rows.numpy()), x.device),
        replace(run, backend=run.backend.references()),
    )
    x = x.sigmoid() if getattr(head.spec, "new_coords", False) else x
    yield "detections", head.decode(x, run), head.decode(x, plain)
    # A loss that heads share is given a second, coarser scale.
    xs = [x, x[:, ::2, ::2].flip(0).contiguous()] if isinstance(head, AnchorFreeHead) else [x]
    ours, reference = (HeadsLoss([head])(xs, truths, each) for each in (run, plain))
    for pair in zip(ours.gradients, reference.gradients, strict=True):
        yield "deltas", *pair
    yield "cost", ours.costs[0], reference.costs[0]
