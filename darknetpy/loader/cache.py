"""Decoded images, kept in memory up to a bound. Cached or not, an image has the same pixels."""

import threading
import time
from collections import OrderedDict
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2

from darknetpy.formats.depth import PixelRange
from darknetpy.formats.image import Image, decode_image, read_bytes


class Decoded(NamedTuple):
    pixels: Image
    mean: tuple[int, ...]  # the colour that a crop is padded with


@dataclass
class Effort:
    """What the loader's threads have done so far, for explaining a slow run."""

    files: int = 0
    pixels: int = 0
    read_seconds: float = 0
    decode_seconds: float = 0
    total_seconds: float = 0


class ImageCache:
    """Keeps the first images that fit. With shuffled epochs, evicting would gain nothing.

    An image's windows come close together, so for them it also keeps the latest of the others.
    """

    def __init__(
        self,
        channels: int,
        enough: int | None,
        limit: int,
        latest: int = 0,
        pixel_range: PixelRange | None = None,
    ) -> None:
        """JPEGs are decoded at reduced size while their sides stay `enough`. The rest are bytes."""
        self.channels, self.enough, self.limit = channels, enough, limit
        self.pixel_range = pixel_range
        self.used = 0
        self.is_full = limit == 0
        self._effort = Effort()
        self._images: dict[str, Decoded] = {}
        self._latest: OrderedDict[str, Decoded] = OrderedDict()
        self._latest_room, self._keeps_latest = latest, latest > 0
        self._lock = threading.Lock()
        self._decoding: dict[str, threading.Lock] = {}

    def get(self, path: str) -> Decoded:
        if image := self._images.get(path):
            return image
        if not self._keeps_latest:
            return self._decode(path)
        # Threads that want windows of the same image wait for one of them to decode it.
        with self._decoding.setdefault(path, threading.Lock()):
            return self._recall(path) or self._decode(path)

    def forget(self, path: str) -> None:
        """Makes room for other images, since a GPU now holds this one."""
        with self._lock:
            if image := self._images.pop(path, None):
                self.used -= image.pixels.nbytes

    def _recall(self, path: str) -> Decoded | None:
        with self._lock:
            if path in self._latest:
                self._latest.move_to_end(path)
            return self._images.get(path) or self._latest.get(path)

    def _decode(self, path: str) -> Decoded:
        start = time.perf_counter()
        content = read_bytes(path)
        read = time.perf_counter()
        pixels = decode_image(content, path, self.channels, self.enough, self.pixel_range)
        pixels.flags.writeable = False
        image = Decoded(pixels, tuple(map(round, cv2.mean(pixels)[:3])))
        with self._lock:
            self._effort.files += 1
            self._effort.pixels += pixels.shape[0] * pixels.shape[1]
            self._effort.read_seconds += read - start
            self._effort.decode_seconds += time.perf_counter() - read
            if self.used + pixels.nbytes > self.limit:
                self.is_full = True
                self._latest[path] = image
                self._latest_room -= pixels.nbytes
                while self._latest_room < 0:
                    self._latest_room += self._latest.popitem(last=False)[1].pixels.nbytes
            elif self._images.setdefault(path, image) is image:
                self.used += pixels.nbytes
        return image

    def add_time(self, seconds: float) -> None:
        with self._lock:
            self._effort.total_seconds += seconds

    def effort(self) -> Effort:
        with self._lock:
            return replace(self._effort)
