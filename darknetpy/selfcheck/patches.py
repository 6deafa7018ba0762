"""Random work for the augment op, which reaches every branch of its kernels."""

import numpy as np
from numpy.typing import NDArray

from darknetpy.ops.patches import PATCH, PIXEL, Patches

PER_IMAGE, POOL_BYTES = 4, 12_000


def random_patches(
    shape: tuple[int, int, int, int], seed: int = 0
) -> tuple[list[NDArray[np.uint8]], Patches, NDArray[np.int32]]:
    """Pools, patches and starts for an NHWC output. Patches overlap, and crops leave images."""
    images, height, width, channels = shape
    count = images * PER_IMAGE
    random = np.random.default_rng(seed)
    patches = np.zeros(count, PATCH)
    patches["size"] = sizes = random.integers(1, 60, (count, 2))
    patches["pool"] = random.integers(2, size=count)
    last_offsets = POOL_BYTES - sizes.prod(axis=1) * channels
    patches["offset"] = np.where(random.random(count) < 0.5, 0, last_offsets)
    patches["start"] = random.integers(0, (width // 2, height // 2), (count, 2), endpoint=True)
    patches["stop"] = random.integers(patches["start"], (width, height), endpoint=True)
    patches["start"][::PER_IMAGE] = 0
    patches["stop"][::PER_IMAGE] = width, height
    patches["low"] = sizes * random.uniform(-0.4, 0.3, (count, 2))
    patches["high"] = sizes * random.uniform(0.7, 1.4, (count, 2))
    is_flipped = random.random((count, 2)) < 0.5
    steps = sizes / (width, height) * random.uniform(0.3, 3, (count, 2))
    patches["step"] = np.where(is_flipped, -steps, steps) * PIXEL
    patches["origin"] = sizes * (is_flipped + random.uniform(-0.3, 0.3, (count, 2))) * PIXEL
    patches["transpose"] = random.random(count) < 0.5
    patches["blend"] = random.random(count) < 0.3
    patches["fill"] = random.integers(256, size=(count, 3))
    patches["hue"] = random.uniform(-1, 1, count)
    patches["saturation"] = random.uniform(0.3, 2, count)
    patches["exposure"] = random.uniform(0.3, 2, count)
    pools = list(random.integers(256, size=(2, POOL_BYTES), dtype=np.uint8))
    return pools, patches, np.arange(0, count + 1, PER_IMAGE, dtype=np.int32)
