"""What the augment op draws, and its CPU kernel on numpy arrays. The loader has no torch."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from darknetpy import extension

PIXEL = 1 << 24  # positions in an image are whole numbers, with this many to a pixel
POOLS = 4  # the most blocks of bytes that one call reads images from

# A rectangle of an output image, and where its pixels come from. Pairs are x, then y.
# csrc/ops/augment.h has the same struct, and says what each field means.
PATCH = np.dtype(
    [
        ("origin", np.int64, 2),
        ("step", np.int64, 2),
        ("offset", np.int64),
        ("pool", np.int32),
        ("size", np.int32, 2),
        ("low", np.int32, 2),
        ("high", np.int32, 2),
        ("start", np.int32, 2),
        ("stop", np.int32, 2),
        ("transpose", np.int32),
        ("blend", np.int32),
        ("fill", np.int32, 3),
        ("hue", np.float32),
        ("saturation", np.float32),
        ("exposure", np.float32),
    ],
    align=True,
)
Patches = NDArray[np.void]


def copies(starts: ArrayLike, stops: ArrayLike) -> Patches:
    """Patches that copy a whole image, unchanged, into each of these rectangles."""
    sizes = np.subtract(stops, starts)
    patches = np.zeros(len(sizes), PATCH)
    patches["step"] = PIXEL
    patches["size"] = sizes
    patches["high"] = sizes - 1
    patches["start"] = starts
    patches["stop"] = stops
    patches["saturation"] = patches["exposure"] = 1
    return patches


def as_words(patches: Patches) -> NDArray[np.int64]:
    """The same memory, in a dtype that tensors have."""
    return patches.view(np.int64)


def draw(pools: Sequence[NDArray[np.uint8]], patches: Patches, out: NDArray[np.uint8]) -> None:
    """Draws one image of height x width x channels, on this thread and without the GIL."""
    described: list[Any] = [None] * POOLS
    described[: len(pools)] = map(extension.describe, pools)
    starts = np.array([0, len(patches)], np.int32)
    arrays: list[NDArray[Any]] = [as_words(patches), starts, out[None]]
    _kernel()(extension.ONE_THREAD, tuple(described), *map(extension.describe, arrays))


@cache
def _kernel() -> Callable[..., None]:
    module = extension.load_cpu()
    kernel: Callable[..., None] = getattr(module, module.targets[0]).augment
    return kernel
