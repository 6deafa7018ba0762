"""Darknet's augmentations of one image. OpenCV does the pixels, without the GIL."""

from typing import NamedTuple, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from darknetpy.formats.image import Image
from darknetpy.formats.labels import Boxes
from darknetpy.loader.plan import Draw
from darknetpy.loader.windows import Size

_LEVELS = np.arange(256, dtype=np.float32)


class Crop(NamedTuple):
    """The pixels cut from each side of an image. Negative ones are padding."""

    left: int
    right: int
    top: int
    bottom: int

    def size_in(self, image: Size) -> Size:
        return image[0] - self.left - self.right, image[1] - self.top - self.bottom

    def is_valid_in(self, image: Size) -> bool:
        return (
            min(self.size_in(image)) > 0
            and max(self.left, self.right) < image[0]
            and max(self.top, self.bottom) < image[1]
        )


def choose_crop(draw: Draw, image: Size, jitter: float, resize: float) -> Crop:
    cuts = []
    for number, amount in enumerate(draw.sides):
        side = image[number // 2]
        reach, zoom = int(side * jitter), max(resize, 1 / resize)
        # A resize below 1 only zooms out.
        out, into = int(side * (1 - zoom) / 2), int(side * (1 - 1 / zoom) / 2) * (resize >= 1)
        cut = int(reach * (2 * amount - 1))
        cuts.append(int(cut + out + (into - out) * draw.zooms[number % 2]))
    return Crop(*cuts)


def letter_boxed(crop: Crop, image: Size, net: Size) -> Crop:
    """Adds the padding that would give the whole image the network's proportions."""
    across = max(image[1] * net[0] / net[1] - image[0], 0) / 2
    down = max(image[0] * net[1] / net[0] - image[1], 0) / 2
    return Crop(
        *(int(cut - pad) for cut, pad in zip(crop, (across, across, down, down), strict=True))
    )


def turned_crop(crop: Crop, image: Size, net: Size, shift: tuple[float, ...]) -> Crop:
    """The crop that fills a net turned on its side, with objects as large as they were."""
    width, height = crop.size_in(image)
    across, down = width - width * net[1] // net[0], height - height * net[0] // net[1]
    left, top = int(across * shift[0]), int(down * shift[1])
    return Crop(
        crop.left + left, crop.right + across - left, crop.top + top, crop.bottom + down - top
    )


def window_crop(draw: Draw, image: Size, window: Size, jitter: Crop, overlap: float) -> Crop:
    """A window, resized by `jitter` and moved up to half way to its neighbours."""
    assert draw.window is not None
    cuts = []
    sides = jitter.size_in(window) if jitter.is_valid_in(window) else window
    for axis, side in enumerate(sides[::-1] if draw.transpose else sides):
        spare, shift = image[axis] - side, draw.shift[axis]
        reach = window[axis] * (1 - overlap)
        start = draw.window[axis] + (window[axis] - side) / 2 + (shift - 0.5) * reach
        # An image smaller than the window lies anywhere in it, at its own size.
        first = min(max(round(start), 0), spare) if spare > 0 else round(spare * shift)
        cuts += [first, spare - first]
    return Crop(*cuts)


def crop_boxes(boxes: Boxes, crop: Crop, image: Size, flip: bool, net: Size) -> Boxes:
    """The boxes as they lie in the crop: clipped, and dropped if under one network pixel."""
    size = np.array(crop.size_in(image), np.float32)
    scale, shift = (
        np.array(image, np.float32) / size,
        np.array([crop.left, crop.top], np.float32) / size,
    )
    centres, halves = boxes[:, 1:3] * scale - shift, boxes[:, 3:] * (scale / 2)
    if flip:
        centres[:, 0] = 1 - centres[:, 0]
    return clip_boxes(boxes[:, :1], centres - halves, centres + halves, net)


def clip_boxes(
    labels: Boxes, low: NDArray[np.floating], high: NDArray[np.floating], net: Size
) -> Boxes:
    low, high = np.maximum(low, 0), np.minimum(high, 1)
    sizes = high - low
    boxes = np.concatenate([labels, (low + high) / 2, sizes], axis=1, dtype=np.float32)
    return boxes.compress((sizes * net >= 1).all(axis=1), axis=0)


def crop_pixels(pixels: Image, fill: tuple[float, ...], crop: Crop, flip: bool, net: Size) -> Image:
    height, width, channels = pixels.shape
    left, right, top, bottom = (max(cut, 0) for cut in crop)
    part: cv2.typing.MatLike = pixels[top : height - bottom, left : width - right]
    if min(crop) < 0:
        left, right, top, bottom = (max(-cut, 0) for cut in crop)
        part = cv2.copyMakeBorder(part, top, bottom, left, right, cv2.BORDER_CONSTANT, value=fill)
    part = cv2.resize(part, net, interpolation=cv2.INTER_LINEAR)
    return cast(Image, (cv2.flip(part, 1) if flip else part).reshape(net[1], net[0], channels))


def turn(pixels: Image, boxes: Boxes, draw: Draw) -> tuple[Image, Boxes]:
    channels = pixels.shape[2]
    if draw.flip_vertical:
        pixels = cast(Image, cv2.flip(pixels, 0))
        boxes[:, 2] = 1 - boxes[:, 2]
    if draw.transpose:
        pixels, boxes = cast(Image, cv2.transpose(pixels)), boxes.take([0, 2, 1, 4, 3], axis=1)
    return pixels.reshape(*pixels.shape[:2], channels), boxes


def recolour(pixels: Image, draw: Draw) -> None:
    # With nothing to change there is no round trip through HSV, which would lose precision.
    if (draw.hue, draw.saturation, draw.exposure) == (0, 1, 1):
        return
    if pixels.shape[2] == 1:
        cv2.convertScaleAbs(pixels, dst=pixels, alpha=draw.exposure)
        return
    table = np.empty((1, 256, 3), np.uint8)
    table[0, :, 0] = (_LEVELS + round(179 * draw.hue)) % 180
    table[0, :, 1:] = np.minimum(np.rint(np.outer(_LEVELS, (draw.saturation, draw.exposure))), 255)
    hsv = cv2.cvtColor(pixels, cv2.COLOR_RGB2HSV)
    cv2.cvtColor(cv2.LUT(hsv, table, dst=hsv), cv2.COLOR_HSV2RGB, dst=pixels)


def blur(pixels: Image, boxes: Boxes, amount: int) -> Image:
    net = np.array(pixels.shape[1::-1], np.float32)
    if amount > 1:
        # The blur is limited to an eighth of the smallest box, and to none without boxes.
        amount = min(amount, int((boxes[:, 3:] * net).min()) // 8 if len(boxes) else 0)
    if amount == 0:
        return pixels
    side = 17 if amount == 1 else amount // 2 * 2 + 1
    blurred = cast(Image, cv2.GaussianBlur(pixels, (side, side), 0).reshape(pixels.shape))
    if amount == 1:
        cv2.copyTo(pixels, _box_mask(boxes, pixels.shape[1], pixels.shape[0]), blurred)
    return blurred


def _box_mask(boxes: Boxes, width: int, height: int) -> Image:
    """Non-zero inside any box: the outer products of their rows and columns, summed."""
    low = ((boxes[:, 1:3] - boxes[:, 3:] / 2) * (width, height)).astype(int)
    high = low + (boxes[:, 3:] * (width, height)).astype(int)
    columns, rows = (
        ((span >= low[:, axis, None]) & (span < high[:, axis, None])).astype(np.float32)
        for axis, span in enumerate((np.arange(width), np.arange(height)))
    )
    return cast(Image, (np.einsum("by,bx->yx", rows, columns) > 0).view(np.uint8))


def add_noise(pixels: Image, draw: Draw) -> None:
    # Darknet draws its noise into unsigned bytes, so noise only ever brightens.
    noise = np.empty((pixels.shape[0], pixels.shape[1] * pixels.shape[2]), np.uint8)
    cv2.setRNGSeed(draw.seed)  # this thread's generator
    cv2.randn(noise, np.zeros(1), np.full(1, float(draw.noise)))
    cv2.add(pixels, noise.reshape(pixels.shape), dst=pixels)
