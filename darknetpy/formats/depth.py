"""Images of more than 8 bits, and the cfg's `pixel_range`, which maps their values to 0..255."""

import math
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from darknetpy.errors import DarknetError

PixelRange = tuple[float, float]  # the values that become 0 and 255

SIXTEEN_BITS: PixelRange = (0, 65535)
UNIT: PixelRange = (0, 1)
NO_DATA = (0, 65535, -32768, -32767, -9999)  # what borders and gaps are filled with
MOST_PIXELS = 1 << 21  # of an image that are looked at
# An image with fewer grey levels than these gets a warning. A range is fitted to many images, so
# one of them may rightly fill little of it.
FEW_LEVELS_UNSTATED, FEW_LEVELS_STATED = 128, 8
FOURTEEN_BITS = 1 << 14  # values that span less are a camera's own, kept in a 16-bit file


class DepthError(DarknetError):
    """The cfg lacks the range that an image needs. The image is sound, so it is never skipped."""


class Levels(NamedTuple):
    """The values that an image of more than 8 bits holds."""

    low: float
    high: float
    is_16_bit: bool

    def usual_range(self) -> PixelRange | None:
        """What stands for a `pixel_range` that the cfg lacks, if anything does."""
        if self.is_16_bit:
            return SIXTEEN_BITS
        return UNIT if self.low >= -0.05 and self.high <= 1.05 else None


def levels_of(pixels: NDArray[Any]) -> Levels:
    """Dead pixels and no-data borders are left out, but not small bright objects."""
    step = math.ceil(math.sqrt(pixels.shape[0] * pixels.shape[1] / MOST_PIXELS))
    with np.errstate(over="ignore"):
        values = pixels[::step, ::step].astype(np.float32)
    is_16_bit = pixels.dtype.kind in "iu" and pixels.itemsize == 2
    is_void = ~(np.abs(values) < 1e30)  # NaN, and the no-data values of floats
    for filling in NO_DATA:
        is_filled = values == filling
        if filling < 0 or is_filled.mean() < 0.5:  # more than that is a background
            is_void |= is_filled
    if is_void.all():
        return Levels(0, 0, is_16_bit)
    if is_void.any():
        values[is_void] = np.median(values[~is_void])
    values = np.asarray(cv2.medianBlur(values, 3), np.float32)
    return Levels(float(values.min()), float(values.max()), is_16_bit)


def to_bytes(pixels: NDArray[Any], pixel_range: PixelRange) -> NDArray[np.uint8]:
    """round(255 x (value - low) / (high - low)), held within 0 and 255. NaN becomes 0."""
    low, high = pixel_range
    scaled: NDArray[Any] = pixels.astype(np.float32 if pixels.itemsize <= 2 else np.float64)
    with np.errstate(over="ignore"):
        scaled -= low
        scaled *= 255 / (high - low)
    np.fmin(np.fmax(scaled, 0, out=scaled), 255, out=scaled)
    return np.asarray(np.rint(scaled, out=scaled), np.uint8)


def range_text(low: float, high: float) -> str:
    """As a cfg takes it, rounded outwards to a hundredth of its span or finer."""
    high = high if high > low else low + 1
    decimals = 2 - math.floor(math.log10(high - low))
    scale = 10 ** max(decimals, 0)
    ends = math.floor(low * scale) / scale, math.ceil(high * scale) / scale
    return ",".join(f"{end:.12g}" for end in ends)


def usual_range_of(pixels: NDArray[Any], name: str) -> PixelRange:
    """For a cfg that states no range. Raises if these values have no usual one."""
    levels = levels_of(pixels)
    if found := levels.usual_range():
        return found
    raise DepthError(
        f"{name}: its values run from {levels.low:g} to {levels.high:g}, and the cfg does not say "
        f"how they map to 8 bits. {cure(levels.low, levels.high)}"
    )


def require_range(levels: Levels, name: str) -> None:
    """For a cfg that states no range. Raises if the top 8 of 16 bits would show next to nothing."""
    if levels.is_16_bit and 0 < levels.high - levels.low < FOURTEEN_BITS:
        raise DepthError(
            f"{name}: {loss_of_depth(levels, None)}. {cure(levels.low, levels.high)} For weights "
            "that were trained on 16-bit files without the key, that is pixel_range=0,65535."
        )


def loss_of_depth(levels: Levels, pixel_range: PixelRange | None) -> str | None:
    """What the mapping does to these values, if it spoils them."""
    low, high = pixel_range or levels.usual_range() or UNIT
    span = levels.high - levels.low
    inside = min(levels.high, high) - max(levels.low, low)
    values = f"values from {levels.low:g} to {levels.high:g}"
    stated = f"pixel_range={low:g},{high:g}" if pixel_range else f"the usual {low:g} to {high:g}"
    if inside < span / 2:
        return f"{values}, which are mostly outside {stated}"
    count = round(255 * inside / (high - low)) + 1
    if span and count < (FEW_LEVELS_STATED if pixel_range else FEW_LEVELS_UNSTATED):
        return f"{values}, which keep only {count} of 256 grey levels under {stated}"
    return None


def cure(low: float, high: float) -> str:
    return (
        "Set the values that become black and white in the cfg's [net], as in "
        f"pixel_range={range_text(low, high)}. Weights need the range that they were trained with."
    )
