"""The kernels that belong to no layer, beside their references."""

from collections.abc import Iterator

import torch

from darknetpy.ops.adam import Adam, adam
from darknetpy.ops.backend import Backend
from darknetpy.ops.nms import Suppression, nms
from darknetpy.ops.sgd import Sgd, sgd
from darknetpy.selfcheck.layers import Comparison


def compare_others(backend: Backend) -> Iterator[Comparison]:
    paths = backend, backend.references()
    ours = torch.randn(3, 1001).to(backend.device)
    states, step = (ours, ours.clone()), Sgd(ours.new_tensor([0.1]), 0.9, 0.5, 0.25, 700)
    for path, state in zip(paths, states, strict=True):
        sgd(path, step, *state)
    yield "the SGD update", *states

    ours = torch.rand(4, 1001).to(backend.device)
    states, rates = (ours, ours.clone()), ours.new_tensor([0.1, 2, 3])
    for path, state in zip(paths, states, strict=True):
        adam(path, Adam(rates, 0.9, 0.99, 1e-6, 0.5, 0.25, 700, False), *state)
    yield "Adam's update", *states

    boxes = (torch.rand(600, 4) * 0.4 + 0.05).to(backend.device)
    starts = torch.tensor([0, 500, 600], dtype=torch.int32, device=backend.device)
    kept, expected = (nms(path, boxes, starts, Suppression(0.45, True, 0.6)) for path in paths)
    yield "NMS", kept, expected
