"""Augmentation's pixels: crop, scale, flip, turn, mosaic, mixup and HSV, as a list of patches."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from darknetpy.ops.backend import Backend
from darknetpy.ops.patches import PATCH, PIXEL, POOLS

WHOLE_WEIGHT = 128


def augment(
    backend: Backend, pools: Sequence[Tensor | None], patches: Tensor, starts: Tensor, out: Tensor
) -> None:
    """Draws patches starts[i] up to starts[i + 1] into out[i], in order. Other pixels stay.

    `pools` are flat blocks of bytes that hold the images, and `patches` comes from `as_words`.
    """
    if backend.kernels is not None:
        padded = (*pools, *[None] * (POOLS - len(pools)))
        backend.kernels.call("augment", padded, patches, starts, out)
        return
    table = patches.cpu().numpy().view(PATCH)
    for image, (first, end) in zip(out, pairwise(starts.tolist()), strict=True):
        for patch in table[first:end]:
            pool = pools[patch["pool"]]
            assert pool is not None
            _draw(pool, patch, image)


def _draw(pool: Tensor, patch: np.void, out: Tensor) -> None:
    left, top = patch["start"].tolist()
    right, bottom = patch["stop"].tolist()
    width, height = patch["size"].tolist()
    channels = out.shape[2]
    image = pool[int(patch["offset"]) :][: height * width * channels].view(height, width, channels)
    fill = torch.tensor(patch["fill"][:channels].tolist(), device=out.device)
    if patch["transpose"]:
        target = out[top:bottom, left:right].transpose(0, 1)
    else:
        target = out[top:bottom, left:right]
    rows = _resample(image, patch, 1, target.shape[0], fill)
    pixels = _resample(rows.transpose(0, 1), patch, 0, target.shape[1], fill).transpose(0, 1)
    colour = [float(patch[name]) for name in ("hue", "saturation", "exposure")]
    if colour != [0, 1, 1]:
        pixels = _recolour(pixels.float(), *colour).round().long()
    target.copy_((target + pixels + 1) // 2 if patch["blend"] else pixels)


def _resample(lines: Tensor, patch: np.void, axis: int, count: int, fill: Tensor) -> Tensor:
    """Bilinear along the first dimension, which is the image's `axis`, to the nearest byte."""
    origin, step, low, high = (int(patch[name][axis]) for name in ("origin", "step", "low", "high"))
    exact = origin + step * torch.arange(count, device=lines.device)
    positions = (exact * WHOLE_WEIGHT + PIXEL // 2) // PIXEL
    positions = positions.clamp(low * WHOLE_WEIGHT, high * WHOLE_WEIGHT)
    weights = (positions % WHOLE_WEIGHT)[:, None, None]

    def read(numbers: Tensor) -> Tensor:
        inside = numbers.clamp(0, len(lines) - 1)
        return torch.where((inside == numbers)[:, None, None], lines[inside], fill)

    first = positions // WHOLE_WEIGHT
    mixed = read(first) * (WHOLE_WEIGHT - weights) + read(first + 1) * weights
    return (mixed + WHOLE_WEIGHT // 2) // WHOLE_WEIGHT


def _recolour(pixels: Tensor, hue: float, saturation: float, exposure: float) -> Tensor:
    value = pixels.amax(dim=2, keepdim=True)
    new_value = (value * exposure).clamp(max=255)
    if pixels.shape[2] == 1:
        return new_value
    red, green, blue = pixels.split(1, dim=2)
    chroma = value - pixels.amin(dim=2, keepdim=True)
    arc = torch.where(green == value, blue - red + 2 * chroma, red - green + 4 * chroma)
    sixths = torch.where(red == value, green - blue, arc) / chroma.clamp(min=1) + 6 * hue
    new_saturation = (chroma / value.clamp(min=1) * saturation).clamp(max=1)
    sectors = (sixths + pixels.new_tensor([5, 3, 1])) % 6
    return new_value * (1 - new_saturation * torch.minimum(sectors, 4 - sectors).clamp(0, 1))
