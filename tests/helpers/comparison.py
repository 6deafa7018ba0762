"""Running an op on the kernels and on its reference."""

from dataclasses import replace

import torch
from support import assert_near

from darknetpy.ops.activation import Activation
from darknetpy.ops.conv import Block, Norm, conv_block
from darknetpy.ops.source import Source, materialise

# fp32 sums in another order; bf16 keeps 8 bits and fp16 11, and each is rounded up to four times.
TOLERANCES = {torch.float32: 2e-5, torch.bfloat16: 4 * 2**-8, torch.float16: 4 * 2**-11}


def compare(backend, op, inputs, parameters=()):
    """Runs op(backend, *sources, *parameters) on the kernels, and on the reference in fp32."""
    results, dy = [], None
    for path in (replace(backend.references(), dtype=torch.float32), backend):
        xs = [x.to(backend.dtype).to(path.device, path.dtype, copy=True) for x in inputs]
        weights = [part.to(path.device, copy=True) for part in parameters]
        leaves = [leaf.requires_grad_() for leaf in xs + weights]
        # The reference avoids oneDNN, which in torch 2.13 overruns its heap on some odd shapes.
        with path.library_settings(), torch.backends.mkldnn.flags(path is backend, allow_tf32=None):
            y = materialise(path, op(path, *map(Source, xs), *weights), torch.float32)
            dy = torch.randn_like(y).to(backend.dtype).float() if dy is None else dy
            results.append([y, *torch.autograd.grad(y, leaves, dy)])
    for expected, actual in zip(*results, strict=True):
        assert_near(actual, expected, TOLERANCES[backend.dtype])


def block(backend, x, weights, biases, scales, shape, activation=Activation.mish):
    rolling = (torch.zeros_like(biases), torch.ones_like(biases)) if scales is not None else ()
    settings = Block(shape, activation, scales is not None, backend.dtype)
    return conv_block(backend, x, weights, Norm(biases, scales, *rolling), settings)


def conv_parameters(filters, size, channels):
    weights = torch.randn(filters, size, size, channels) / (size * channels**0.5)
    return weights.bfloat16().float(), torch.randn(filters), torch.rand(filters) + 0.5
