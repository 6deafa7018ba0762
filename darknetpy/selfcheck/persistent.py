"""Persistent batch norm at a size that fills this card, which a net's small layers do not."""

from collections.abc import Iterator
from dataclasses import replace

import torch

from darknetpy.ops.activation import Activation
from darknetpy.ops.backend import Backend
from darknetpy.ops.conv import Block, Norm, conv_block
from darknetpy.ops.conv_library import ConvShape
from darknetpy.ops.source import Source, materialise
from darknetpy.selfcheck.layers import Comparison

GROUPS, WIDTH, INPUTS, FILTERS = 2, 33, 8, 64
RESULTS = "output", "rolling mean", "rolling variance", *["gradient"] * 4


def compare_persistent(backend: Backend) -> Iterator[Comparison]:
    if not (backend.kernels and backend.use_cudnn and backend.kernels.persistent_strips):
        return
    # Over a third of what the card holds, so that both directions take several rounds.
    grid = GROUPS, backend.kernels.persistent_strips * 2 // 5 // WIDTH, WIDTH
    x, dy, weights = (
        torch.randn(shape, device=backend.device).to(backend.dtype)
        for shape in ((*grid, INPUTS), (*grid, FILTERS), (FILTERS, 1, 1, INPUTS))
    )
    vectors = torch.rand(4, FILTERS, device=backend.device) + 0.5
    momentum = vectors.new_tensor([0.5, 0.25])
    block = Block(ConvShape(), Activation.mish, True, backend.dtype, feeds_convolution=True)
    results = []
    for path in (replace(backend, keeps_inputs=True), backend.references()):
        leaves = [leaf.clone().requires_grad_() for leaf in (x, weights.float(), *vectors[:2])]
        mean, variance = vectors[2].clone(), vectors[3].clone()
        norm = Norm(leaves[2], leaves[3], mean, variance, momentum)
        y = materialise(path, conv_block(path, Source(leaves[0]), leaves[1], norm, block), x.dtype)
        results.append([y.detach(), mean, variance, *torch.autograd.grad(y, leaves, dy)])
    for what, ours, reference in zip(RESULTS, *results, strict=True):
        yield f"the {what} of persistent batch norm", ours, reference
