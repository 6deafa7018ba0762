"""Each family of CUDA convolution, on small whole numbers, whose sums are exact in any order."""

import random

import pytest
import torch
import torch.nn.functional as F
from emulator import EmulatedKernels
from support import CPU, GPU_PATHS, assert_near, make_backend

from darknetpy.ops import conv_operands
from darknetpy.ops.backend import Backend
from darknetpy.ops.conv import TABLE_ROWS, Norm
from darknetpy.ops.conv_library import ConvShape
from darknetpy.ops.source import Source, nchw, nhwc

BF16 = torch.bfloat16


def name(case):
    return "-".join(map(str, (*case[:6], *case[6])))


def whole(*sizes):
    return torch.randint(-2, 3, sizes).double()


def check(backend, case, z_dtype=None, groups=1):
    """Forward with its statistics, and both gradients. Returns the kernels' operands."""
    *sizes, filters, size, shape = case
    kernels, dtype, device = backend.kernels, backend.dtype, backend.device
    x = whole(*sizes).requires_grad_()
    weights = whole(filters, size, size, sizes[3] // shape.groups).requires_grad_()
    z = nhwc(F.conv2d(nchw(x).contiguous(), nchw(weights), None, *shape.torch_arguments()))
    dz = whole(*z.shape)
    dx, dweights = torch.autograd.grad(z, (x, weights), dz)

    given = Source(x.detach().to(device, dtype)), weights.detach().to(device, torch.float32)
    operands = conv_operands.prepare(backend, *given, shape)
    our_z = kernels.empty(z.shape, z_dtype or dtype)
    table = kernels.empty((groups, 1, TABLE_ROWS, filters))
    norm = Norm(*torch.ones(4, filters, device=device), torch.ones(groups, device=device))
    kernels.call("conv_forward", *operands, our_z, (table, *norm))
    assert our_z.cpu().equal(z.to(our_z.dtype))
    of_group = our_z.double().view(groups, -1, filters)
    assert_near(table[:, 0, 0], of_group.mean(1), 1e-5)
    assert_near(table[:, 0, 1], (of_group.var(1, correction=0) + 1e-5).rsqrt(), 1e-5)

    our_dx, our_dweights = kernels.empty(x.shape, dtype), kernels.empty(weights.shape)
    gradient = Source(dz.to(device, our_z.dtype))
    gradient = conv_operands.prepare_gradient(kernels, operands, gradient, True)
    kernels.call("conv_backward", *operands, gradient, our_dx, our_dweights)
    assert our_dx.cpu().equal(dx.to(dtype))
    assert our_dweights.cpu().equal(dweights.float())
    return operands


@pytest.fixture(params=GPU_PATHS)
def tensor_cores(request):
    backend = make_backend(request.param, BF16)
    if not backend.kernels.has_mma:
        pytest.skip("this GPU, or the code built for it, is older than sm_80")
    return backend


# images, height, width, channels, filters, size, shape
@pytest.mark.parametrize(
    "case",
    [
        (2, 9, 8, 136, 144, 1, ConvShape()),  # the widest tiles, and more than one each way
        (1, 12, 11, 72, 136, 3, ConvShape(pad=1)),
        (2, 13, 10, 136, 40, 3, ConvShape(2, 2, 1)),
        (2, 7, 9, 18, 255, 1, ConvShape()),
        (2, 7, 5, 255, 18, 3, ConvShape(2, 1, 1)),
        (1, 20, 19, 3, 16, 7, ConvShape(2, 2, 3)),
        (3, 20, 21, 16, 24, 3, ConvShape(pad=1)),  # the weight gradient in shares
        (2, 9, 8, 32, 48, 3, ConvShape(pad=1, groups=2)),
        (2, 11, 10, 8, 8, 1, ConvShape(2, 2)),  # phases that meet no tap
        (2, 14, 13, 8, 16, 3, ConvShape(4, 3, 2, 2)),
        (1, 16, 15, 8, 8, 15, ConvShape(4, 4, 7)),
        (2, 1, 1, 5, 7, 3, ConvShape(2, 2, 1)),
    ],
    ids=name,
)
def test_tensor_cores(tensor_cores, case):
    assert check(tensor_cores, case).weights.dtype == BF16


def test_tensor_cores_write_a_head_in_fp32(tensor_cores):
    case = (2, 9, 8, 64, 255, 1, ConvShape())
    assert check(tensor_cores, case, torch.float32).weights.dtype == BF16


@pytest.mark.parametrize("seed", range(24))
def test_tensor_cores_at_random_shapes(tensor_cores, seed):
    pick = random.Random(seed).randint
    shape, size = ConvShape(pick(1, 3), pick(1, 3), pick(0, 3), pick(1, 3)), pick(1, 4)
    least = max((size - 1) * shape.dilation + 1 - 2 * shape.pad, 1)
    case = (
        pick(2, 3),
        least + pick(0, 9),
        least + pick(0, 9),
        pick(4, 70),
        pick(1, 70),
        size,
        shape,
    )
    assert check(tensor_cores, case).weights.dtype == BF16


@pytest.mark.parametrize("path", GPU_PATHS)
@pytest.mark.parametrize(
    ("case", "groups"),
    [
        ((3, 9, 8, 16, 72, 1, ConvShape()), 3),
        ((24, 17, 16, 8, 8, 1, ConvShape()), 24),  # several tiles to a block
        ((70, 3, 2, 8, 8, 1, ConvShape()), 70),  # more groups than one round of the last kernel
        ((4, 19, 17, 3, 40, 3, ConvShape(pad=1)), 2),
        ((4, 9, 7, 24, 24, 3, ConvShape(pad=1, groups=24)), 2),
    ],
    ids=["dense", "tiles", "rounds", "first", "depthwise"],
)
def test_statistics_of_each_group_in_the_epilogue(path, case, groups):
    check(make_backend(path, BF16), case, groups=groups)


@pytest.mark.parametrize("path", GPU_PATHS)
@pytest.mark.parametrize("dtype", [torch.float32, BF16, torch.float16], ids=str)
@pytest.mark.parametrize(
    "case",
    [
        (2, 33, 30, 3, 32, 3, ConvShape(2, 2, 1)),
        (1, 18, 17, 1, 35, 3, ConvShape(pad=2, dilation=2)),
        (2, 9, 10, 264, 264, 3, ConvShape(2, 2, 1, groups=264)),
        (2, 11, 9, 16, 16, 5, ConvShape(3, 1, 4, 2, groups=16)),
    ],
    ids=name,
)
def test_first_and_depthwise_layers(path, dtype, case):
    assert check(make_backend(path, dtype), case).weights.dtype == torch.float32


@pytest.mark.parametrize("path", [path for path in GPU_PATHS if path != "emulated"])
@pytest.mark.parametrize(
    "case",
    [(64, 96, 96, 8, 8, 1, ConvShape()), (64, 19, 19, 136, 136, 3, ConvShape(2, 2, 1))],
    ids=name,
)
def test_more_tiles_than_a_real_card_runs_at_once(path, case):
    check(make_backend(path, BF16), case, groups=64)


def test_code_for_an_older_card_never_runs_the_tensor_core_kernels():
    backend, case = Backend(CPU, BF16, EmulatedKernels(75)), (2, 5, 4, 8, 8, 1, ConvShape())
    x, weights, shape = check(backend, case)
    assert weights.dtype == torch.float32
    with pytest.raises(ValueError, match="no tensor-core kernels"):
        backend.kernels.call("conv_forward", x, weights.to(BF16), shape, x.values.clone(), None)


def test_tensor_cores_refuse_a_misaligned_operand(tensor_cores):
    wide = torch.ones(2, 3, 3, 16, dtype=BF16, device=tensor_cores.device)
    weights, z = wide.new_ones(8, 1, 1, 8), wide.new_ones(2, 3, 3, 8)
    with pytest.raises(ValueError, match="is_aligned"):
        tensor_cores.kernels.call(
            "conv_forward", Source(wide[..., 4:12]), weights, ConvShape(), z, None
        )
