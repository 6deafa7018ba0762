"""The emulator must catch the bugs planted in emulator/planted.cu."""

import pytest
import torch
from emulator import EmulatedKernels

BUGS = [
    *("none", "missing barrier", "overrun", "shared overrun", "early exit", "too many threads"),
    *("unwritten", "overread"),
]


def rotate(bug):
    kernels = EmulatedKernels()
    out = kernels.empty((64,))
    kernels.call("rotate", BUGS.index(bug), torch.arange(64.0), out)
    return out


def test_a_sound_kernel_passes():
    assert rotate("none").equal(torch.arange(64.0).roll(-1))


@pytest.mark.parametrize(
    ("bug", "message"),
    [
        ("missing barrier", "order of its threads"),
        ("overrun", "outside a buffer"),
        ("shared overrun", "outside shared memory"),
        ("early exit", "waited at a barrier"),
        ("too many threads", "outside CUDA's limits"),
    ],
)
def test_a_bug_is_reported(bug, message):
    with pytest.raises(RuntimeError, match=message):
        rotate(bug)


@pytest.mark.parametrize("bug", ["unwritten", "overread"])
def test_a_bug_shows_as_nan(bug):
    assert rotate(bug).isnan().sum() == 1
