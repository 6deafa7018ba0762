"""The baseline: a cfg's network in plain eager PyTorch, without loader or loss."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from darknetpy.graph import layers as specs
from darknetpy.graph.graph import Graph
from darknetpy.graph.heads import Head
from darknetpy.model.layers import Pass, conv_shape
from darknetpy.model.network import build_layer
from darknetpy.ops.backend import Backend
from darknetpy.ops.curve import REFERENCES
from darknetpy.ops.source import Source, nchw, nhwc


def _module(graph: Graph, spec: specs.Layer, earlier: nn.ModuleList) -> nn.Module:
    if not isinstance(spec, specs.Convolutional):
        return build_layer(graph, spec)
    sizes = graph.input_channels(spec), spec.filters, spec.size
    stride, pad, dilation, groups = conv_shape(spec).torch_arguments()
    conv = nn.Conv2d(*sizes, stride, pad, dilation, groups, bias=not spec.batch_normalize)
    block = nn.Sequential(conv, nn.BatchNorm2d(spec.filters)) if spec.batch_normalize else conv
    if spec.share_index is not None:
        for part, owner in zip(block.modules(), earlier[spec.share_index].modules(), strict=False):
            for name, parameter in owner.named_parameters(recurse=False):
                setattr(part, name, parameter)
    return block


class EagerNetwork(nn.Module):
    def __init__(self, graph: Graph) -> None:
        super().__init__()
        self.graph = graph
        self.layers = nn.ModuleList()
        for spec in graph.layers:
            self.layers.append(_module(graph, spec, self.layers))
        self.linked = {
            link for spec in graph.layers for link in spec.inputs if link != spec.index - 1
        }

    def forward(self, x: Tensor) -> list[Tensor]:
        kept: dict[int, Tensor] = {}
        heads = []
        for spec, module in zip(self.graph.layers, self.layers, strict=True):
            inputs = [x if link == spec.index - 1 else kept[link] for link in spec.inputs]
            x = _apply(spec, module, inputs)
            if spec.index in self.linked:
                kept[spec.index] = x
            if isinstance(spec, Head):
                heads.append(x)
        return heads


def _apply(spec: specs.Layer, module: nn.Module, inputs: list[Tensor]) -> Tensor:
    x = inputs[0]
    match spec:
        case specs.Convolutional():
            return nchw(REFERENCES[spec.activation](nhwc(module(x))))
        case specs.Route():
            parts = [
                part.chunk(spec.groups, 1)[spec.group_id] if spec.groups > 1 else part
                for part in inputs
            ]
            return torch.cat(parts, 1) if len(parts) > 1 else parts[0]
        case specs.Dropout():
            return nn.functional.dropout(x, spec.probability)
        case Head():
            return x
    # For the other layers, the references are the plain PyTorch that anyone would write.
    run = Pass(Backend(x.device, x.dtype, None), 0, 0)
    return nchw(module([Source(nhwc(part)) for part in inputs], run).values)


class EagerMode(NamedTuple):
    precision: str
    channels_last: bool

    def __str__(self) -> str:
        return f"{self.precision}, {'channels-last' if self.channels_last else 'NCHW'}"


class EagerTrainer:
    def __init__(
        self, graph: Graph, device: torch.device, dtype: torch.dtype, channels_last: bool = True
    ) -> None:
        net = graph.net
        self.dtype = dtype
        layout = torch.channels_last if channels_last else torch.contiguous_format
        # At its best, but with no TF32, so that fp32 means the same on both sides.
        torch.backends.cudnn.benchmark = True
        torch.backends.cudnn.conv.fp32_precision = "ieee"  # type: ignore[attr-defined]
        self.network = EagerNetwork(graph).to(device, memory_format=layout)  # type: ignore[call-overload]
        self.optimiser = torch.optim.SGD(
            self.network.parameters(), 0, net.momentum, weight_decay=net.decay
        )
        images = nchw(torch.rand(net.batch, net.height, net.width, net.channels, device=device))
        self.subdivisions = images.contiguous(memory_format=layout).tensor_split(net.subdivisions)

    def step(self) -> None:
        for images in self.subdivisions:
            with torch.autocast(images.device.type, self.dtype, self.dtype != torch.float32):
                heads = self.network(images)
            torch.autograd.backward(heads, [head.detach() for head in heads])
        self.optimiser.step()
        self.optimiser.zero_grad()
