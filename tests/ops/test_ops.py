"""Each kernel against its reference, forward and backward, at awkward shapes."""

import mmap

import pytest
import torch
from comparison import block, compare, conv_parameters
from support import CPU_PATHS, assert_near, make_backend

from darknetpy import native
from darknetpy.inference.nms import suppress
from darknetpy.ops import conv_library
from darknetpy.ops.activation import Activation
from darknetpy.ops.conv import Block, Norm, conv_block
from darknetpy.ops.conv_library import ConvShape
from darknetpy.ops.dropout import dropout
from darknetpy.ops.maxpool import PoolShape, maxpool
from darknetpy.ops.nms import Suppression, nms
from darknetpy.ops.reorg import reorg
from darknetpy.ops.route import route
from darknetpy.ops.sgd import Sgd, sgd
from darknetpy.ops.shortcut import shortcut
from darknetpy.ops.source import Source, materialise
from darknetpy.ops.upsample import upsample

# images, height, width, channels, filters, size, shape
CONVOLUTIONS = [
    (2, 13, 17, 3, 18, 3, ConvShape(pad=1)),
    (3, 9, 7, 4, 4, 1, ConvShape()),
    (2, 6, 5, 70, 67, 1, ConvShape()),
    (1, 5, 4, 300, 40, 1, ConvShape()),
    (2, 7, 9, 64, 24, 3, ConvShape(2, 2, 1)),
    (2, 12, 10, 5, 64, 3, ConvShape(2, 2, 1)),
    (1, 11, 12, 6, 7, 3, ConvShape(1, 2, 2, 2)),
    (2, 10, 9, 3, 5, 2, ConvShape()),
    (2, 11, 10, 3, 5, 3, ConvShape(3, 3)),
    (2, 9, 8, 5, 6, 1, ConvShape(2, 2)),
    (2, 5, 4, 2, 3, 1, ConvShape(pad=2)),
    (3, 2, 1, 4, 9, 5, ConvShape(2, 2, 2)),
    (2, 8, 9, 12, 18, 3, ConvShape(pad=1, groups=3)),
    (2, 8, 9, 6, 12, 3, ConvShape(pad=1, groups=6)),
    (2, 21, 19, 8, 8, 3, ConvShape(pad=1, groups=8)),
    (2, 11, 14, 37, 37, 3, ConvShape(2, 2, 1, groups=37)),
    (1, 9, 9, 64, 64, 5, ConvShape(pad=2, groups=64)),
    (2, 9, 10, 3, 3, 3, ConvShape(pad=3, dilation=3, groups=3)),
    (1, 70, 130, 8, 8, 3, ConvShape(pad=1, groups=8)),
    # Several pixels to a vector, on a CPU
    (2, 6, 8, 4, 8, 1, ConvShape()),
    (2, 5, 12, 4, 4, 3, ConvShape(pad=1, groups=4)),
    (2, 7, 6, 24, 24, 5, ConvShape(2, 1, 2, groups=24)),
    # Winograd's, on a CPU
    (2, 9, 10, 35, 37, 3, ConvShape(pad=1)),
    (1, 3, 4, 16, 32, 3, ConvShape(pad=1)),
    (1, 13, 5, 150, 70, 3, ConvShape(pad=1)),
]


@pytest.mark.parametrize(
    "case", CONVOLUTIONS, ids=lambda case: "-".join(map(str, (*case[:6], *case[6])))
)
def test_convolution(typed, case, monkeypatch):
    monkeypatch.setattr(conv_library, "is_faster", lambda *_: False)
    *sizes, filters, size, shape = case
    parameters = conv_parameters(filters, size, sizes[3] // shape.groups)
    compare(typed, lambda *arguments: block(*arguments, shape), [torch.randn(sizes)], parameters)


@pytest.mark.parametrize("instruction_set", CPU_PATHS)
@pytest.mark.parametrize("threads", [2, 16])
@pytest.mark.parametrize(
    "shape", [ConvShape(pad=1), ConvShape(2, 2, 1)], ids=["winograd", "strips"]
)
def test_convolution_larger_than_the_caches(instruction_set, threads, shape):
    torch.set_num_threads(threads)
    x, parameters = torch.randn(3, 70, 75, 64), conv_parameters(64, 3, 64)
    compare(
        make_backend(instruction_set), lambda *arguments: block(*arguments, shape), [x], parameters
    )


def test_library_convolution_between_our_kernels(typed, monkeypatch):
    monkeypatch.setattr(conv_library, "is_faster", lambda *_: True)
    shape, parameters = ConvShape(2, 1, 1), conv_parameters(7, 3, 5)
    compare(
        typed, lambda *arguments: block(*arguments, shape), [torch.randn(2, 9, 8, 5)], parameters
    )


@pytest.mark.parametrize("activation", Activation, ids=lambda activation: activation.name)
@pytest.mark.parametrize("normalised", [True, False])
def test_a_convolution_reads_through_the_activation_before_it(backend, activation, normalised):
    def two(path, x, weights, biases, scales, *second):
        y = block(path, x, weights, biases, scales if normalised else None, ConvShape(), activation)
        return block(path, y, *second, ConvShape(pad=1))

    def without_scales(path, x, weights, biases, *second):
        return two(path, x, weights, biases, None, *second)

    first, second = conv_parameters(12, 1, 5), conv_parameters(6, 3, 12)
    op, parameters = (two, first + second) if normalised else (without_scales, first[:2] + second)
    compare(backend, op, [torch.randn(2, 9, 11, 5)], parameters)


@pytest.mark.parametrize("activation", Activation, ids=lambda activation: activation.name)
def test_activations_are_finite_for_finite_inputs(any_backend, activation):
    extremes = torch.tensor([0, 1e-30, 19.9, 20.1, 45, 87, 89, 104, 1e4, 1e30, 3e38])
    x = torch.cat([extremes, -extremes]).view(1, 1, 1, -1).to(any_backend.device).requires_grad_()
    y = materialise(
        any_backend, shortcut(any_backend, [Source(x), Source(0 * x)], activation), x.dtype
    )
    (gradient,) = torch.autograd.grad(y, x, torch.ones_like(y))
    assert y.isfinite().all() and gradient.isfinite().all()
    assert y.flatten()[-1] == {"linear": x.min(), "leaky": x.min() * 0.1}.get(activation.name, 0)


def test_rolling_statistics_survive_a_mean_far_from_zero(any_backend):
    x = (1000 + torch.randn(4, 20, 20, 3)).to(any_backend.device)
    weights = torch.eye(3, device=x.device).view(3, 1, 1, 3)
    norm = Norm(*(torch.full((3,), value, device=x.device) for value in (0.0, 1.0, 0.0, 1.0)), 0.25)
    conv_block(
        any_backend, Source(x), weights, norm, Block(ConvShape(), Activation.linear, True, x.dtype)
    )
    assert_near(norm.rolling_mean, 0.25 * x.double().mean((0, 1, 2)), 1e-6)
    assert_near(norm.rolling_variance, 0.75 + 0.25 * x.double().var((0, 1, 2)), 1e-5)


@pytest.mark.parametrize(
    "shape",
    [(2, 2, 2, 1), (2, 1, 1, 1), (3, 2, 1, 2), (2, 2, 2, 0), (13, 1, 1, 12), (2, 3, 3, 1)],
    ids=str,
)
@pytest.mark.parametrize("channels", [3, 64])
def test_maxpool(typed, shape, channels):
    x = torch.randn(2, 9, 11, channels).round()  # with ties
    compare(typed, lambda path, x: maxpool(path, x, PoolShape(*shape)), [x])


@pytest.mark.parametrize(("stride", "scale"), [(2, 1.0), (3, 0.5)])
def test_upsample(typed, stride, scale):
    compare(typed, lambda path, x: upsample(path, x, stride, scale), [torch.randn(2, 3, 5, 19)])


@pytest.mark.parametrize(("stride", "channels"), [(2, 12), (3, 9)])
def test_reorg(typed, stride, channels):
    compare(typed, lambda path, x: reorg(path, x, stride), [torch.randn(3, 6, 12, channels)])


@pytest.mark.parametrize(("widths", "groups"), [((6, 21, 3), 1), ((6, 21, 3), 3), ((18,), 2)])
def test_route(typed, widths, groups):
    inputs = [torch.randn(2, 5, 3, width) for width in widths]
    compare(typed, lambda path, *xs: route(path, xs, groups, groups - 1), inputs)


@pytest.mark.parametrize("widths", [(9, 9), (9, 4), (4, 19), (8, 3, 17)], ids=str)
@pytest.mark.parametrize(
    "activation", [Activation.linear, Activation.swish], ids=["linear", "swish"]
)
def test_shortcut(typed, widths, activation):
    inputs = [torch.randn(2, 31, 9, width) for width in widths]
    compare(typed, lambda path, *xs: shortcut(path, xs, activation), inputs)


def test_dropout(typed):
    clock = torch.tensor([2**40 + 5, 77], device=typed.device)
    compare(typed, lambda path, x: dropout(path, x, 0.3, 4, clock), [torch.randn(3, 33, 17, 5)])


def test_a_dropout_mask_depends_on_the_seed_the_image_and_the_layer(any_backend):
    def masks(seed, before, layer):
        ones = Source(torch.ones(2, 40, 40, 8, device=any_backend.device))
        clock = torch.tensor([seed, before], device=any_backend.device)
        return dropout(any_backend, ones, 0.25, layer, clock).values > 0

    mask = masks(1, 10, 3)
    assert mask.float().mean() == pytest.approx(0.75, abs=0.01)
    assert mask[1].equal(masks(1, 11, 3)[0])
    for other in (mask[1], masks(2, 10, 3)[0], masks(1, 10, 4)[0]):
        assert (mask[0] & other).float().mean() == pytest.approx(0.75**2, abs=0.02)


def test_backward_takes_a_gradient_without_strides(backend):
    x = torch.randn(2, 4, 4, 3, device=backend.device, requires_grad=True)
    upsample(backend, Source(x), 2, 1.0).values.sum().backward()
    assert x.grad.equal(torch.full_like(x, 4))


def test_sgd(any_backend):
    parameters, gradients, velocities = state = torch.randn(3, 9001, device=any_backend.device)
    decay = 0.3 * (torch.arange(9001, device=state.device) < 4099)
    velocity = 0.9 * velocities + gradients / 4 + decay * parameters
    expected = torch.stack([parameters - 0.5 * velocity, 0 * gradients, velocity])
    sgd(any_backend, Sgd(state.new_tensor([0.5]), 0.9, 0.3, 1 / 4, 4099), *state)
    assert_near(state, expected, 1e-6)


def test_nms_is_greedy(backend):
    # The second box goes, so the third, which only the second covers, stays.
    boxes = torch.tensor([[x, 0.5, 0.3, 0.3] for x in (0.3, 0.39, 0.48, 0.3)]).to(backend.device)
    starts = torch.tensor([0, 3, 4], dtype=torch.int32, device=boxes.device)
    assert nms(backend, boxes, starts, Suppression(0.45)).tolist() == [True, False, True, True]
    assert nms(backend, boxes, starts, Suppression(0.45, True, 0.6)).all()


@pytest.mark.parametrize(
    "rule", [Suppression(0.45), Suppression(0.45, True, 0.6)], ids=["iou", "diou"]
)
def test_nms(backend, rule):
    boxes = (torch.rand(900, 4) * 0.4 + 0.05).to(backend.device)
    starts = torch.tensor([0, 1, 1, 700, 900], dtype=torch.int32, device=boxes.device)
    keep = nms(backend, boxes, starts, rule)
    expected = suppress(boxes.cpu().numpy(), starts.cpu().numpy(), 0.45, rule.beta or None)
    assert 0 < keep.sum() < 900 and keep.tolist() == expected.tolist()


@pytest.mark.parametrize("threads", [1, 3, 7])
def test_convolution_on_any_number_of_threads(backend, threads):
    torch.set_num_threads(threads)
    parameters, shape = conv_parameters(10, 3, 6), ConvShape(2, 2, 1)
    compare(
        backend, lambda *arguments: block(*arguments, shape), [torch.randn(2, 23, 9, 6)], parameters
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x: x[:, :, :, :2], "check failed"),
        (lambda x: x.transpose(1, 2), "not evenly spaced"),
        (lambda x: x.double(), "cannot take"),
        (lambda x: x.int(), "check failed"),
        (lambda x: x[0], "NHWC"),
    ],
)
def test_the_extension_refuses_wrong_tensors(backend, change, message):
    x = torch.ones(2, 4, 4, 3, device=backend.device)
    with pytest.raises(ValueError, match=message):
        backend.kernels.call("store", Source(x), None, change(x.clone()))


def test_offsets_past_32_bits():
    """Pixels 2^30 elements apart, in memory that is never touched between them."""
    kernels = native.cpu_kernels()
    memory = torch.frombuffer(
        mmap.mmap(-1, 3 << 30 | 64, access=mmap.ACCESS_COPY), dtype=torch.uint8
    )
    image = memory.as_strided((1, 1, 4, 3), (4 << 30, 4 << 30, 1 << 30, 1))
    image.copy_(torch.arange(12).view(1, 1, 4, 3))
    z = kernels.empty((1, 1, 4, 3))
    kernels.call("conv_forward", Source(image), torch.eye(3).view(3, 1, 1, 3), ConvShape(), z, None)
    assert_near(255 * z.flatten(), torch.arange(12), 1e-6)
