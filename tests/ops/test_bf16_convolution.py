"""The CPU's convolutions that multiply in bf16, on the processors that have them."""

import pytest
import torch
from comparison import block, compare, conv_parameters
from support import BF16_PATHS, assert_near, make_backend

from darknetpy.ops import conv_library
from darknetpy.ops.activation import Activation
from darknetpy.ops.conv import Block, Norm, conv_block
from darknetpy.ops.conv_library import ConvShape
from darknetpy.ops.route import route
from darknetpy.ops.source import Source, nchw, nhwc

# images, height, width, channels, filters, size, shape
CASES = {
    "blocks": (2, 13, 13, 64, 96, 3, ConvShape(pad=1)),
    "wide": (1, 5, 4, 200, 170, 3, ConvShape(pad=1)),
    "winograd-one-pixel": (1, 1, 1, 129, 128, 3, ConvShape(pad=1)),
    "winograd-own-chunks": (3, 50, 61, 33, 40, 3, ConvShape(pad=1)),
    "winograd-shared-chunks": (3, 27, 30, 144, 161, 3, ConvShape(pad=1)),
    "strips": (3, 50, 61, 33, 24, 3, ConvShape(pad=1)),
    "half-blocks": (2, 21, 20, 16, 48, 3, ConvShape(pad=1)),
    "odd-depth": (2, 9, 10, 35, 13, 3, ConvShape(2, 2, 1)),
    "planes": (2, 61, 50, 32, 64, 3, ConvShape(2, 2, 1)),
    "dilated": (2, 17, 16, 9, 33, 5, ConvShape(3, 2, 4, 2)),
    "unread-pixels": (2, 11, 12, 40, 5, 1, ConvShape(2, 3)),
    "folded": (2, 36, 40, 8, 24, 1, ConvShape()),
    "half-folded": (2, 5, 7, 48, 4, 1, ConvShape()),
    "streamed": (2, 131, 130, 32, 32, 1, ConvShape()),
}
FIRST_LAYERS = {
    "stride-1": (2, 5, 700, 3, 32, 3, ConvShape(pad=1)),
    "stride-2": (2, 31, 34, 3, 8, 3, ConvShape(2, 2, 1)),
    "focus": (2, 20, 700, 3, 16, 6, ConvShape(2, 2, 2)),
    "largest": (1, 9, 11, 8, 40, 7, ConvShape(1, 2, 3)),
    "grey": (2, 12, 9, 1, 40, 5, ConvShape(2, 1, 2)),
    "padding-only": (1, 3, 2, 2, 7, 2, ConvShape(pad=3)),
}


@pytest.fixture(params=["amx", "avx512bf16"])
def backend(request, monkeypatch):
    if request.param not in BF16_PATHS:
        pytest.skip(f"this processor or compiler has no {request.param}")
    monkeypatch.setattr(conv_library, "is_faster", lambda *_: False)
    return make_backend(request.param, torch.bfloat16)


def whole_numbers(*sizes):
    return torch.randint(-2, 3, sizes).float()


def assert_exact(backend, case, needs_dx):
    """Small whole numbers sum exactly in any order, so a single wrong term shows."""
    *sizes, filters, size, shape = case
    x = whole_numbers(*sizes).requires_grad_()
    weights = whole_numbers(filters, size, size, sizes[3]).requires_grad_()
    with torch.backends.mkldnn.flags(False, allow_tf32=None):
        z = nhwc(torch.conv2d(nchw(x), nchw(weights), None, *shape.torch_arguments()))
        dz = whole_numbers(*z.shape)
        expected_dx, expected_dweights = torch.autograd.grad(z, (x, weights), dz)

    source = Source(x.detach().bfloat16())
    ours = backend.kernels.empty(z.shape, torch.bfloat16).fill_(torch.nan)
    dx = backend.kernels.empty(x.shape, torch.bfloat16).fill_(torch.nan) if needs_dx else None
    dweights = torch.full_like(weights, torch.nan)
    backend.kernels.call("conv_forward", source, weights, shape, ours, None)
    gradient = Source(dz.bfloat16())
    backend.kernels.call("conv_backward", source, weights, shape, gradient, dx, dweights)
    assert ours.equal(z.bfloat16()) and dweights.equal(expected_dweights)
    assert dx is None or dx.equal(expected_dx.bfloat16())


@pytest.mark.parametrize("threads", [1, 2, 7])
@pytest.mark.parametrize("name", CASES)
def test_every_term_is_summed_once(backend, name, threads):
    torch.set_num_threads(threads)
    assert_exact(backend, CASES[name], needs_dx=True)


@pytest.mark.parametrize("name", FIRST_LAYERS)
def test_a_first_layer_packs_whole_patches(backend, name):
    assert_exact(backend, FIRST_LAYERS[name], needs_dx=False)


def test_bytes_read_as_fractions(backend):
    image = torch.randint(256, (2, 9, 50, 3), dtype=torch.uint8)
    weights, shape = conv_parameters(8, 3, 3)[0], ConvShape(pad=1)
    from_bytes, from_floats = torch.empty(2, 2, 9, 50, 8, dtype=torch.bfloat16)
    backend.kernels.call("conv_forward", Source(image), weights, shape, from_bytes, None)
    backend.kernels.call("conv_forward", Source(image / 255), weights, shape, from_floats, None)
    assert from_bytes.any() and from_bytes.equal(from_floats)


@pytest.mark.parametrize("activation", [Activation.linear, Activation.mish, Activation.swish])
@pytest.mark.parametrize(("channels", "size"), [(8, 1), (44, 3), (272, 3)])
@pytest.mark.parametrize("groups", [1, 2])
def test_reading_through_an_activation(backend, activation, channels, size, groups):
    def two(path, x, weights, biases, scales, *second):
        y = block(path, x, weights, biases, scales, ConvShape(), activation)
        y = route(path, [y], groups, groups - 1)
        return block(path, y, *second, None, ConvShape(pad=size // 2))

    second = conv_parameters(max(channels // 2, 20), size, channels // groups)[:2]
    compare(backend, two, [torch.randn(2, 12, 10, 16)], conv_parameters(channels, 1, 16) + second)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
@pytest.mark.parametrize("channels", [4, 40])
def test_statistics_are_those_of_the_stored_values(backend, channels, dtype):
    x = (100 + torch.randn(4, 40, 40, channels)).bfloat16()
    weights = 1.25 * torch.eye(channels).view(channels, 1, 1, channels)
    norm = Norm(*torch.ones(4, channels), 1.0)
    settings = Block(ConvShape(), Activation.linear, True, dtype)
    z = conv_block(backend, Source(x), weights, norm, settings).values.double()
    assert_near(norm.rolling_mean, z.mean((0, 1, 2)), 1e-6)
    assert_near(norm.rolling_variance, z.var((0, 1, 2)), 1e-5)


def test_results_repeat_whichever_thread_takes_a_share(backend):
    torch.set_num_threads(3)
    x = torch.randn(4, 90, 90, 32).bfloat16().requires_grad_()
    parameters = [part.requires_grad_() for part in conv_parameters(32, 1, 32)]

    def run():
        z = block(backend, Source(x), *parameters, ConvShape())
        return z.table.clone(), *torch.autograd.grad(z.values, (x, *parameters), x.detach())

    first = run()
    for _ in range(3):
        assert all(map(torch.equal, first, run()))
