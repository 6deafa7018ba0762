"""Several subdivisions in one pass must give what they give one after another."""

import pytest
import torch
from comparison import conv_parameters
from support import GPU_PATHS, assert_near, make_backend

from darknetpy import native
from darknetpy.doctor.kernels import every_layer
from darknetpy.model.heads import GaussianHead, QualityHead, RegionHead, YoloHead
from darknetpy.model.layers import Pass
from darknetpy.model.network import build_layer
from darknetpy.ops.activation import Activation
from darknetpy.ops.conv import Block, Norm, conv_block
from darknetpy.ops.conv_library import ConvShape
from darknetpy.ops.dropout import dropout
from darknetpy.ops.head import Truths
from darknetpy.ops.maxpool import PoolShape, maxpool
from darknetpy.ops.route import route
from darknetpy.ops.shortcut import shortcut
from darknetpy.ops.source import Source, materialise
from darknetpy.ops.upsample import upsample

MOMENTA = [0.5, 0.25, 0.125]


def every_reader(backend, x, layers, momentum, before):
    def conv(source, index, shape):
        weights, *norm = layers[index]
        block = Block(shape, Activation.mish, True, backend.dtype)
        return conv_block(backend, source, weights, Norm(*norm, momentum), block)

    first = conv(Source(x), 0, ConvShape(pad=1))
    depthwise = conv(first, 1, ConvShape(pad=1, groups=first.values.shape[3]))
    dense = conv(depthwise, 2, ConvShape())
    parts = [
        shortcut(backend, [dense, first], Activation.swish),
        maxpool(backend, first, PoolShape(3, 1, 1, 2)),
        upsample(backend, depthwise, 1, 0.5),
        dropout(backend, dense, 0.2, 3, torch.tensor([7, before], device=x.device)),
        route(backend, [first], 2, 1),
    ]
    return materialise(backend, route(backend, parts, 1, 0), torch.float32)


def run(backend, channels, together):
    torch.manual_seed(0)
    # Each group has a mean and a spread of its own, so that mixed statistics would show.
    x = (torch.randn(6, 7, 5, 3) + 1) * torch.arange(1, 4).repeat_interleave(2).view(6, 1, 1, 1)
    x = x.to(backend.device, backend.dtype).requires_grad_()
    layers = []
    for size, width in ((3, 3), (3, 1), (1, channels)):
        learnt = [p.to(x.device).requires_grad_() for p in conv_parameters(channels, size, width)]
        layers.append([*learnt, torch.zeros_like(learnt[1]), torch.ones_like(learnt[1])])
    if together:
        y = every_reader(backend, x, layers, torch.tensor(MOMENTA, device=x.device), 10)
    else:
        parts = enumerate(zip(x.chunk(3), MOMENTA, strict=True))
        y = torch.cat([every_reader(backend, p, layers, m, 10 + 2 * i) for i, (p, m) in parts])
    leaves = [x, *(part for layer in layers for part in layer[:3])]
    gradients = torch.autograd.grad(y, leaves, torch.randn(y.shape).to(x.device))
    return y, *gradients, *(part for layer in layers for part in layer[3:])


@pytest.mark.parametrize("path", ["torch", *GPU_PATHS])
@pytest.mark.parametrize("channels", [6, 16])
def test_groups_equal_subdivisions_in_turn(path, channels):
    backend = make_backend(path)
    assert backend.takes_groups
    with backend.library_settings():
        expected = run(backend.references(), channels, together=False)
        found = run(backend, channels, together=True)
    for ours, reference in zip(found, expected, strict=True):
        assert_near(ours, reference, 1e-4)


def test_the_cpu_kernels_refuse_groups_and_fp16():
    name = native.cpu_extension().targets[0]
    assert not make_backend(name).takes_groups
    with pytest.raises(ValueError, match="as 3 groups"):
        run(make_backend(name), 6, together=True)
    with pytest.raises(ValueError, match=r"cannot take a torch\.float16"):
        run(make_backend(name, torch.float16), 6, together=False)


@pytest.mark.parametrize("path", GPU_PATHS)
@pytest.mark.parametrize("kind", [YoloHead, QualityHead, GaussianHead, RegionHead])
def test_a_heads_groups_equal_subdivisions_in_turn(path, kind):
    backend = make_backend(path)
    graph = every_layer()
    heads = (build_layer(graph, spec) for spec in graph.heads)
    head = next(head for head in heads if type(head) is kind).to(backend.device)
    x = torch.rand(6, 3, 4, head.spec.channels, device=backend.device)
    boxes = [torch.rand(count, 5).numpy() * 0.8 for count in (1, 0, 3, 2, 0, 1)]

    def loss(start, stop, groups):
        # A region head's warm-up ends at 12,800 images, so between the second group and the third.
        clock = torch.tensor([0, 12_795 + start], device=x.device)
        truths = Truths.of(boxes[start:stop], x.device)
        return head.loss(x[start:stop], truths, Pass(backend, 128, 96, clock), groups)

    gradients, costs = zip(*(loss(start, start + 2, 1) for start in (0, 2, 4)), strict=True)
    together = loss(0, 6, 3)
    assert together.gradient.equal(torch.cat(gradients))
    assert together.cost.equal(torch.stack(costs))
