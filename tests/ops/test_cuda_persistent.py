"""Persistent batch norm: its results, the rule for when it runs, and that it reads a byte once."""

from dataclasses import replace

import pytest
import torch
from emulator import EmulatedKernels
from support import CPU, GPU_PATHS, assert_near, make_backend

from darknetpy.ops.activation import REFERENCE_ACTIVATIONS, Activation
from darknetpy.ops.backend import Backend
from darknetpy.ops.conv import TABLE_ROWS, Block, Norm, conv_block
from darknetpy.ops.conv_library import ConvShape
from darknetpy.ops.source import Source

ROUNDING = {torch.float32: 2e-5, torch.bfloat16: 2**-8, torch.float16: 2**-11}
A100_BYTES, RTX_BYTES = 163 << 10, 99 << 10


@pytest.fixture(params=GPU_PATHS)
def kernels(request):
    if request.param == "emulated":
        return EmulatedKernels(multiprocessors=5, block_bytes=A100_BYTES)
    kernels = make_backend(request.param).kernels
    if not kernels.persistent_strips:
        pytest.skip("this card has too little shared memory")
    return kernels


def run_both_ways(kernels, z, dy, vectors, momentum, activation):
    """`vectors` has the biases, the scales and the rolling statistics."""
    table = kernels.empty((len(momentum), 1, TABLE_ROWS, z.shape[3]))
    y, dz = (kernels.empty(z.shape, z.dtype) for _ in range(2))
    sums = kernels.empty((2, z.shape[3]))
    kernels.call("persistent_forward", z, (table, *Norm(*vectors, momentum)), activation, y)
    kernels.call("persistent_backward", Source(z, table, activation, dy), *sums, dz)
    return y, dz, sums


@pytest.mark.parametrize("dtype", ROUNDING, ids=str)
@pytest.mark.parametrize(
    ("groups", "share", "channels", "activation"),
    [
        (1, 1, 32, Activation.mish),
        (3, 0.35, 32, Activation.swish),
        (2, 0.004, 544, Activation.logistic),
    ],
    ids=["all that the card holds", "teams, with a short last round", "many small slabs"],
)
def test_the_results_are_those_of_fp64(kernels, dtype, groups, share, channels, activation):
    sizes = groups, int(share * kernels.persistent_strips / 2), 1, channels
    z, dy = (x.to(dtype).double() for x in torch.randn(2, *sizes))
    biases, scales, rolling_mean, rolling_variance = torch.rand(4, channels).double() + 0.5
    leaves = [leaf.requires_grad_() for leaf in (z, scales, biases)]
    variance, mean = torch.var_mean(z, 1, correction=0, keepdim=True)
    y = REFERENCE_ACTIVATIONS[activation]((z - mean) * (variance + 1e-5).rsqrt() * scales + biases)
    dz, *sums = torch.autograd.grad(y, leaves, dy)

    vectors = torch.stack([biases, scales, rolling_mean, rolling_variance]).detach()
    vectors = vectors.float().to(kernels.device)
    momentum = torch.tensor([0.5, 0.25, 0.125][:groups])
    route = kernels.empty((*sizes[:3], channels + 24), dtype)
    operands = z.detach().to(route), route[..., 8 : 8 + channels].copy_(dy)
    ours = run_both_ways(kernels, *operands, vectors, momentum.to(vectors), activation)
    assert_near(ours[0], y, ROUNDING[dtype])
    assert_near(ours[1], dz, 2 * ROUNDING[dtype])  # the gradient is rounded as it is held, too
    assert_near(ours[2], torch.stack(sums), ROUNDING[torch.float32])
    for group, rate in zip(z.detach(), momentum.tolist(), strict=True):
        rolling_mean.lerp_(group.mean((0, 1)), rate)
        rolling_variance.lerp_(group.var((0, 1)), rate)
    assert_near(vectors[2:], torch.stack([rolling_mean, rolling_variance]), ROUNDING[torch.float32])


def test_a_mean_that_dwarfs_the_spread_does_not_cancel_it(kernels):
    z = (1000 + torch.randn(1, 40, 40, 16)).to(kernels.device)
    vectors = torch.ones(4, 16).to(z)
    y, _, _ = run_both_ways(kernels, z, z, vectors, z.new_ones(1), Activation.linear)
    assert_near(y.std((0, 1, 2), correction=0), torch.ones(16), 1e-4)


def test_each_tensor_is_read_once_as_the_budget_counts_it():
    kernels = EmulatedKernels()
    z, dy = torch.randn(2, 2, kernels.persistent_strips // 2, 1, 32).bfloat16()
    before = kernels.target.bytes_read()
    run_both_ways(kernels, z, dy, torch.ones(4, 32), torch.ones(2), Activation.leaky)
    per_run = (kernels.target.bytes_read() - before) / 2  # the emulator runs each call twice
    # The rest is each thread's copy of the table's rows, which a card's cache serves.
    assert 3 * z.nbytes <= per_run < 3 * z.nbytes + 2 * 2 * 512 * 400


@pytest.mark.parametrize(
    ("pixels", "channels", "start"), [(3329, 32, 0), (8, 40, 0), (8, 32, 3)], ids=str
)
def test_what_it_cannot_take_is_refused(pixels, channels, start):
    kernels = EmulatedKernels()
    z = torch.randn(1, pixels, 1, channels).bfloat16()
    dy = torch.randn(1, pixels, 1, channels + 8).bfloat16()[..., start : start + channels]
    with pytest.raises(ValueError, match="check failed"):
        run_both_ways(kernels, z, dy, torch.ones(4, channels), torch.ones(1), Activation.leaky)


def kernels_called(card=None, pixels=16, filters=32, start=0, feeds=True, **settings):
    kernels, names = EmulatedKernels(**card or {}), []
    call = kernels.call
    kernels.call = lambda name, *rest: (names.append(name), call(name, *rest))
    backend = replace(Backend(CPU, torch.bfloat16, kernels, True, keeps_inputs=True), **settings)
    x = torch.randn(1, pixels, 1, 8).bfloat16().requires_grad_()
    block = Block(ConvShape(), Activation.leaky, True, x.dtype, feeds)
    norm = Norm(*torch.ones(4, filters), 0.1)
    y = conv_block(backend, Source(x), torch.randn(filters, 1, 1, 8), norm, block).values
    route = torch.randn(1, pixels, 1, filters + 8).bfloat16()
    torch.autograd.grad(y, x, route[..., start : start + filters])
    return [name.removeprefix("persistent_") for name in names if name.startswith("persistent_")]


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ({}, ["forward", "backward"]),
        ({"keeps_inputs": False}, ["forward", "backward"]),
        ({"pixels": 3328}, ["forward", "backward"]),
        ({"pixels": 3329}, ["forward"]),
        ({"pixels": 6657}, []),
        ({"feeds": False}, ["backward"]),
        ({"start": 3}, ["forward"]),
        ({"filters": 40}, []),
        ({"beside_nccl": True}, []),
        ({"use_cudnn": False}, []),
        ({"card": {"block_bytes": RTX_BYTES}}, []),
        ({"card": {"architecture": 75}}, []),
    ],
    ids=str,
)
def test_where_it_runs(case, expected):
    assert kernels_called(**case) == expected
