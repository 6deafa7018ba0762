"""A dataset's image files: the sizes that a batch is planned with, and the pixels that follow.

A batch is planned before its images are decoded. Where a file turns out to differ from what was
expected, the batch is planned again, so that it depends only on the files as they are.
"""

from functools import cached_property

import numpy as np

from darknetpy.dataset.index import Dataset
from darknetpy.errors import FileError
from darknetpy.formats.image import probe
from darknetpy.loader.cache import Decoded, ImageCache
from darknetpy.loader.windows import Integers

MOST_BAD_IN_A_ROW = 20
JPEG_SUFFIXES = (".jpg", ".jpeg", ".jfif", ".mpo")


class ImageFiles:
    def __init__(self, dataset: Dataset, cache: ImageCache) -> None:
        self.dataset = dataset
        self.cache = cache
        self.problems: dict[str, str] = {}  # by the path of each image that has gone bad

    @cached_property
    def sizes(self) -> Integers:
        """Each image's width and height in the cache: expected at first, and then as decoded."""
        paths = self.dataset.images
        sizes = self.dataset.sizes
        if sizes is None:
            sizes = np.array([probe(path)[:2] for path in paths])
        factors = np.ones(len(paths), np.int64)
        if self.cache.enough is not None:
            is_jpeg = np.array([path.lower().endswith(JPEG_SUFFIXES) for path in paths])
            for factor in (2, 4, 8):
                factors[is_jpeg & (sizes.min(axis=1) >= factor * self.cache.enough)] = factor
        return -(-sizes // factors[:, None])

    def decoded_bytes(self) -> int:
        """Of all the files. One that the list repeats counts once."""
        areas = dict(zip(self.dataset.images, self.sizes.prod(axis=1).tolist(), strict=True))
        return int(sum(areas.values())) * self.cache.channels

    def read(self, image: int) -> tuple[int, Decoded]:
        """This image or, if it has gone bad since the check, the next good one in the list."""
        paths = self.dataset.images
        for step in range(min(MOST_BAD_IN_A_ROW, len(paths))):
            candidate = (image + step) % len(paths)
            try:
                return candidate, self.cache.get(paths[candidate])
            except FileError as error:
                failure = error
                self.problems.setdefault(paths[candidate], f"{error} It is skipped.")
        raise FileError(
            self.dataset.path,
            f"{step + 1} images in a row have become unreadable. Is their disk still there? "
            f"Add -resume to go on once it is. ({failure})",
        )
