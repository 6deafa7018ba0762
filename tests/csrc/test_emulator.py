"""The emulator must catch the bugs planted in emulator/planted.cu."""

import pytest
import torch
from emulator import EmulatedKernels

BUGS = [
    *("none", "missing barrier", "overrun", "shared overrun", "early exit", "too many threads"),
    *("unwritten", "overread", "none async", "short wait", "misaligned", "async overread"),
    *("bank conflict", "divergent warp"),
]


def rotate(bug):
    kernels = EmulatedKernels()
    out = kernels.empty((64,))
    kernels.call("rotate", BUGS.index(bug), torch.arange(64.0), out)
    return out


@pytest.mark.parametrize("bug", ["none", "none async"])
def test_a_sound_kernel_passes(bug):
    assert rotate(bug).equal(torch.arange(64.0).roll(-1))


@pytest.mark.parametrize(
    ("bug", "message"),
    [
        ("missing barrier", "order of its threads"),
        ("overrun", "outside a buffer"),
        ("shared overrun", "outside shared memory"),
        ("early exit", "waited at a barrier"),
        ("too many threads", "outside CUDA's limits"),
        ("misaligned", "misaligned vector"),
        ("async overread", "outside every buffer"),
        ("bank conflict", "bank conflict"),
        ("divergent warp", "only part of a warp"),
    ],
)
def test_a_bug_is_reported(bug, message):
    with pytest.raises(RuntimeError, match=message):
        rotate(bug)


@pytest.mark.parametrize("bug", ["unwritten", "overread"])
def test_a_bug_shows_as_nan(bug):
    assert rotate(bug).isnan().sum() == 1


def test_a_copy_has_not_landed_before_its_wait():
    assert rotate("short wait").isnan().all()
