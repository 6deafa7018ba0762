"""Decoded images, kept in memory up to a bound. Cached or not, an image has the same pixels."""

import threading
import time
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2

from darknetpy.formats.image import Image, decode_image, read_bytes


class Decoded(NamedTuple):
    pixels: Image
    mean: tuple[float, ...]  # the colour that a crop is padded with


@dataclass
class Effort:
    """What the loader's threads have done so far, for explaining a slow run."""

    files: int = 0
    pixels: int = 0
    read_seconds: float = 0
    decode_seconds: float = 0
    total_seconds: float = 0


class ImageCache:
    """Keeps the first images that fit. With shuffled epochs, evicting would gain nothing."""

    def __init__(self, channels: int, enough: int, limit: int) -> None:
        """JPEGs are decoded at reduced size while their sides stay `enough`. `limit` is bytes."""
        self.channels, self.enough, self.limit = channels, enough, limit
        self.used = 0
        self.is_full = limit == 0
        self._effort = Effort()
        self._images: dict[str, Decoded] = {}
        self._lock = threading.Lock()

    def get(self, path: str) -> Decoded:
        if image := self._images.get(path):
            return image
        start = time.perf_counter()
        content = read_bytes(path)
        read = time.perf_counter()
        pixels = decode_image(content, path, self.channels, self.enough)
        pixels.flags.writeable = False
        image = Decoded(pixels, tuple(cv2.mean(pixels)))
        with self._lock:
            self._effort.files += 1
            self._effort.pixels += pixels.shape[0] * pixels.shape[1]
            self._effort.read_seconds += read - start
            self._effort.decode_seconds += time.perf_counter() - read
            if self.used + pixels.nbytes > self.limit:
                self.is_full = True
            elif self._images.setdefault(path, image) is image:
                self.used += pixels.nbytes
        return image

    def add_time(self, seconds: float) -> None:
        with self._lock:
            self._effort.total_seconds += seconds

    def effort(self) -> Effort:
        with self._lock:
            return replace(self._effort)
