"""Comparing images by content: thumbnails, their nearest neighbours, and a check at full size."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from darknetpy import progress
from darknetpy.errors import DarknetError
from darknetpy.formats.depth import DepthError
from darknetpy.formats.image import Image, decode_image, probe, read_bytes
from darknetpy.system import machine

Floats = NDArray[np.float32]
Rows = NDArray[np.intp]

SIDE = 32  # of a thumbnail
LEAF = 2048  # images that are compared each with each
TREES = 4
REMEMBERED = 8192  # thumbnails, of 6 KB each, since a command searches several times
DEEP_SUFFIXES = (".png", ".tif", ".tiff", ".pgm", ".ppm", ".jp2")  # may have more than 8 bits


class Fingerprint(NamedTuple):
    digest: bytes  # of the file
    aspect: float
    thumbnail: NDArray[np.float16]  # SIDE x SIDE x 3

    @classmethod
    def of(cls, image: Image, content: bytes = b"") -> "Fingerprint":
        # The last step is in floats, since rounding would hide a small object.
        small = _shrunk(image, 4 * SIDE, 4 * SIDE).astype(np.float32)
        smaller = cv2.resize(small, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
        thumbnail = np.broadcast_to(np.atleast_3d(smaller), (SIDE, SIDE, 3)).astype(np.float16)
        digest = hashlib.sha256(content or np.ascontiguousarray(image).data).digest()
        return cls(digest, image.shape[1] / image.shape[0], thumbnail)

    def detail(self) -> Floats:
        """In colour."""
        return _detail(self.thumbnail.astype(np.float32))

    def grey_detail(self) -> Floats:
        """Of the lightness, which a change of hue leaves as it is."""
        red, green, blue = cv2.split(self.thumbnail.astype(np.float32))
        return _detail(cv2.max(cv2.max(red, green), blue) + cv2.min(cv2.min(red, green), blue))

    def point(self) -> Floats:
        """What saving again changes least: fine brightness and coarse colour."""
        colours = self.thumbnail.astype(np.float32)
        coarse = cv2.resize(colours, (SIDE // 4, SIDE // 4), interpolation=cv2.INTER_AREA)
        return np.append(cv2.cvtColor(colours, cv2.COLOR_RGB2GRAY), coarse).astype(np.float32)

    def may_be(self, other: "Fingerprint") -> bool:
        """Whether the two are worth comparing at full size."""
        difference = self.thumbnail.astype(np.float32) - other.thumbnail
        grey = np.abs(cv2.cvtColor(difference, cv2.COLOR_RGB2GRAY))
        is_alike = bool(grey.mean() <= 4 and grey.max() <= 16)
        return is_alike and abs(self.aspect / other.aspect - 1) < 0.03


Prints = Sequence[Fingerprint | None]


def read_pixels(path: str, content: bytes | None = None, enough: int | None = None) -> Image:
    """In colour. An image of more than 8 bits is stretched over its own values."""
    content = content or read_bytes(path)
    try:
        image = decode_image(content, path, 3, enough)
        if not path.lower().endswith(DEEP_SUFFIXES) or np.ptp(image) >= 128:
            return image
    except DepthError:
        pass
    levels = probe(path).levels
    if levels is None:
        return image
    return decode_image(content, path, 3, enough, (levels.low, max(levels.high, levels.low + 1e-6)))


def read_fingerprints(paths: Sequence[str]) -> list[Fingerprint | None]:
    """None for a file that cannot be read. Whatever goes on to use that file reports it."""

    def attempt(path: str) -> Fingerprint | None:
        try:
            status = os.stat(path)
            return _fingerprint(
                path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
            )
        except (DarknetError, OSError, ValueError):
            return None

    unique = list(dict.fromkeys(paths))
    found = {}
    with (
        ThreadPoolExecutor(min(machine.cores(), 8)) as pool,
        progress.bar("comparing images", len(unique)) as bar,
    ):
        for path, fingerprint in zip(unique, pool.map(attempt, unique), strict=True):
            found[path] = fingerprint
            bar.advance()
    return [found[path] for path in paths]


@lru_cache(REMEMBERED)
def _fingerprint(path: str, *version: int) -> Fingerprint:
    content = read_bytes(path)
    return Fingerprint.of(read_pixels(path, content, 6 * SIDE), content)


def is_same_picture(first: Image, second: Image) -> bool:
    """Whether they differ only as saving again makes them: evenly, with no spot that stands out."""
    height, width = min(first.shape[:2], second.shape[:2])
    first, second = (_shrunk(image, width, height) for image in (first, second))
    if first.shape[2] != second.shape[2]:
        first, second = (x if x.shape[2] == 1 else _grey(x) for x in (first, second))
    # JPEG keeps brightness at a finer scale than colour.
    for ours, theirs, window in (_grey(first), _grey(second), 5), (first, second, 17):
        blurred = [cv2.blur(image, (window, window)) for image in (ours, theirs)]
        difference = cv2.absdiff(*blurred)
        noise = cv2.norm(difference) / difference.size**0.5
        if noise > 5 or difference.max() > min(8 + 8 * noise, 32):
            return False
    return True


def is_textured(detail: Floats) -> bool:
    """Else it is a few objects on a plain background, and moving it would line up any two."""
    return bool(np.count_nonzero(np.abs(detail) > 0.2 / detail.size**0.5) > 0.6 * detail.size)


def levelled(detail: Floats) -> Floats:
    """With its strongest edges cut down, so that lining up one bold shape is not enough."""
    limit = 2 * np.median(np.abs(detail))
    clipped = detail.clip(-limit, limit)
    return np.asarray(clipped / max(float(np.linalg.norm(clipped)), 1e-6), np.float32)


def nearest(points: Floats, count: int, among: int | None = None) -> list[Rows]:
    """For each point, up to `count` others of the first `among`, the nearest first.

    It is exact for up to LEAF points. More are halved at random until they fit, several times over.
    """
    rows = np.full((len(points), count), -1, np.intp)
    distances = np.full((len(points), count), np.inf, np.float32)
    random = np.random.default_rng(0)
    for _ in range(TREES if len(points) > LEAF else 1):
        for leaf in _leaves(points, np.arange(len(points)), random):
            targets = leaf if among is None else leaf[leaf < among]
            if len(targets) == 0:
                continue
            table = squared_distances(points[leaf], points[targets])
            table[leaf[:, None] == targets] = np.inf
            best = np.argpartition(table, min(count, len(targets)) - 1)[:, :count]
            found = np.take_along_axis(table, best, 1)
            found[(targets[best][:, :, None] == rows[leaf, None]).any(axis=2)] = np.inf
            joined = np.hstack([distances[leaf], found])
            order = np.argsort(joined, kind="stable")[:, :count]
            distances[leaf] = np.take_along_axis(joined, order, 1)
            rows[leaf] = np.take_along_axis(np.hstack([rows[leaf], targets[best]]), order, 1)
    return [row[np.isfinite(distance)] for row, distance in zip(rows, distances, strict=True)]


def _leaves(points: Floats, rows: Rows, random: np.random.Generator) -> Iterator[Rows]:
    if len(rows) <= LEAF:
        yield rows
        return
    # A direction along which these points differ, so that noise seldom parts a pair.
    sample = points[random.choice(rows, 64)]
    direction = sample[:32].sum(axis=0) - sample[32:].sum(axis=0)
    for half in np.array_split(rows[np.argsort(points[rows] @ direction, kind="stable")], 2):
        yield from _leaves(points, half, random)


def squared_distances(first: Floats, second: Floats) -> Floats:
    centre = second.mean(axis=0)  # a fixed camera's background would use up float32's digits
    first, second = first - centre, second - centre
    squares = np.square(first).sum(axis=1)[:, None] + np.square(second).sum(axis=1)
    return np.asarray((squares - 2 * first @ second.T).clip(0), np.float32)


def _detail(thumbnail: NDArray[Any]) -> Floats:
    """Less the shading that one camera's photos share. Its norm is 1, unless it is blank."""
    detail = thumbnail - cv2.GaussianBlur(thumbnail, (0, 0), 2)
    for axis in 0, 1:  # nor do black bars and banners count
        detail -= detail.mean(axis=axis, keepdims=True)
    return np.asarray(detail / max(float(np.linalg.norm(detail)), 1), np.float32)


def _shrunk(image: Image, width: int, height: int) -> Image:
    if image.shape[:2] != (height, width):
        image = np.asarray(cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA))
    return np.atleast_3d(image)


def _grey(image: Image) -> Image:
    return image if image.shape[2] == 1 else np.atleast_3d(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY))
