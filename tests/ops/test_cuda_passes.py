"""The CUDA passes that move 16 bytes at a time, at sizes that take several blocks and rounds."""

import pytest
import torch
from support import GPU_PATHS, assert_near, make_backend

from darknetpy.ops.activation import REFERENCE_ACTIVATIONS, Activation
from darknetpy.ops.conv import TABLE_ROWS, Norm
from darknetpy.ops.source import Source

# Results in 16 bits are rounded once.
TOLERANCES = {torch.float32: 2e-5, torch.bfloat16: 2**-8, torch.float16: 2**-11}
GROUPS = 2


@pytest.fixture(params=GPU_PATHS)
def kernels(request):
    return make_backend(request.param).kernels


@pytest.mark.parametrize("dtype", TOLERANCES, ids=str)
@pytest.mark.parametrize(
    ("sizes", "start", "activation"),
    [
        ((4, 5, 6, 264), 8, Activation.mish),  # tiles of channels, the last one short
        ((2, 41, 43, 24), 16, Activation.swish),  # several blocks along the pixels
        ((2, 5, 3, 16), 0, Activation.logistic),
        ((2, 9, 7, 16), 3, Activation.leaky),  # whole packs, but misaligned
    ],
    ids=["wide", "long", "small", "misaligned"],
)
def test_batch_norm_with_its_activation_and_shortcut(kernels, dtype, sizes, start, activation):
    def within_a_route(tensor):
        wide = kernels.empty((*sizes[:3], tensor.shape[3] + 24), dtype)
        return wide[..., start : start + tensor.shape[3]].copy_(tensor.detach())

    channels = sizes[3]
    z, dy, other = (x.to(dtype).double() for x in torch.randn(3, *sizes))
    biases, scales = torch.rand(2, channels).double() + 0.5
    leaves = [leaf.requires_grad_() for leaf in (z, scales, biases)]
    grouped = z.view(GROUPS, -1, channels)
    variance, mean = torch.var_mean(grouped, 1, correction=0, keepdim=True)
    normal = ((grouped - mean) * (variance + 1e-5).rsqrt()).view(sizes)
    y = REFERENCE_ACTIVATIONS[activation](normal * scales + biases)
    dz, *sums = torch.autograd.grad(y, leaves, dy)
    other[..., channels - 8 :] = 0

    table = kernels.empty((GROUPS, 1, TABLE_ROWS, channels))
    vectors = torch.stack([biases, scales, scales, scales]).detach().to(table)
    source = Source(within_a_route(z), table, activation)
    out, our_sums = within_a_route(0 * z), kernels.empty((2, channels))
    kernels.call("norm_statistics", source.values, (table, *Norm(*vectors, table.new_ones(GROUPS))))
    kernels.call("store", source, Source(within_a_route(other[..., :-8])), out)
    assert_near(out, y + other, TOLERANCES[dtype])
    gradient = source._replace(gradient=within_a_route(dy))
    kernels.call("norm_backward", gradient, True, *our_sums)
    assert_near(our_sums, torch.stack(sums), TOLERANCES[torch.float32])
    kernels.call("store", gradient, None, out)
    assert_near(out, dz, TOLERANCES[dtype])


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
def test_rounding_is_torchs_and_overflow_is_infinite(kernels, dtype):
    ties = 1 + torch.arange(64) * 2**-11
    edges = torch.tensor([65504, 65519.9, 65520, 1e38, torch.inf, 2**-25, 1.5 * 2**-24, 0])
    x = torch.cat([ties, edges, torch.randn(200) * torch.logspace(-9, 6, 200)])
    x = torch.cat([x, -x]).view(1, 1, -1, 8).to(kernels.device)
    narrow, wide = kernels.empty(x.shape, dtype), kernels.empty(x.shape)
    kernels.call("store", Source(x), None, narrow)
    kernels.call("store", Source(narrow), None, wide)
    assert narrow.equal(x.to(dtype)) and wide.equal(narrow.float())
