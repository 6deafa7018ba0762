"""The kernels that belong to no layer, beside their references."""

from collections.abc import Iterator

import torch
from torch import Tensor

from darknetpy.inference.nms import suppress
from darknetpy.ops.accumulate import accumulate
from darknetpy.ops.adam import Adam, adam
from darknetpy.ops.augment import augment
from darknetpy.ops.backend import Backend
from darknetpy.ops.nms import Suppression, nms
from darknetpy.ops.patches import as_words
from darknetpy.ops.sgd import Sgd, sgd
from darknetpy.selfcheck.layers import Comparison
from darknetpy.selfcheck.patches import random_patches


def compare_others(backend: Backend) -> Iterator[Comparison]:
    paths = backend, backend.references()
    sixteen_bits = torch.bfloat16 if backend.dtype == torch.float32 else backend.dtype
    ours = torch.randn(3, 1001).to(backend.device)
    states = ours, ours.clone()
    rounded = ours.new_zeros(700, dtype=sixteen_bits)
    step = Sgd(ours.new_tensor([0.1]), 0.9, 0.5, 0.25, 700)
    for path, state, copy in zip(paths, states, (rounded, None), strict=True):
        sgd(path, step, state[0], state[1], state[2], copy)
    yield "the SGD update", *states
    yield "SGD's 16-bit weights", rounded, ours[0, :700].to(sixteen_bits)

    ours = torch.rand(4, 1001).to(backend.device)
    states = ours, ours.clone()
    adaptive = Adam(ours.new_tensor([0.1, 2, 3]), 0.9, 0.99, 1e-6, 0.5, 0.25, 700, False)
    for path, state, copy in zip(paths, states, (rounded, None), strict=True):
        adam(path, adaptive, state[0], state[1], state[2], state[3], copy)
    yield "Adam's update", *states
    yield "Adam's 16-bit weights", rounded, ours[0, :700].to(sixteen_bits)

    ours = torch.randn(9001).to(backend.device)
    states = ours, ours.clone()
    terms = torch.randn_like(ours[:7]), torch.randn_like(ours[7:]).to(backend.dtype)
    for path, state in zip(paths, states, strict=True):
        accumulate(path.kernels, [(state[:7], terms[0]), (state[7:], terms[1])])
    yield "the sum of gradients", *states

    boxes = (torch.rand(600, 4) * 0.4 + 0.05).to(backend.device)
    starts = torch.tensor([0, 500, 600], dtype=torch.int32, device=backend.device)
    kept = nms(backend, boxes, starts, Suppression(0.45, True, 0.6))
    expected = suppress(boxes.cpu().numpy(), starts.cpu().numpy(), 0.45, 0.6)
    yield "NMS", kept, torch.from_numpy(expected).to(backend.device)

    yield "augmentation in colour", *_augmented(backend, (2, 20, 40, 3))
    yield "augmentation in grey", *_augmented(backend, (2, 20, 40, 1))


def _augmented(backend: Backend, shape: tuple[int, int, int, int]) -> tuple[Tensor, Tensor]:
    blocks, patches, starts = random_patches(shape)
    pools = [torch.tensor(block, device=backend.device) for block in blocks]
    plan = [torch.tensor(array, device=backend.device) for array in (as_words(patches), starts)]
    ours, expected = torch.zeros((2, *shape), dtype=torch.uint8, device=backend.device)
    augment(backend, pools, plan[0], plan[1], ours)
    augment(backend.references(), pools, plan[0], plan[1], expected)
    return ours, expected
