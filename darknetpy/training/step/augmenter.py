"""Augmentation on a GPU: drawing the batches that the loader has staged (see loader/staging.py)."""

from collections.abc import Sequence
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from darknetpy.loader.staging import Arrival, ResidentImages, StagedImages
from darknetpy.ops.augment import augment
from darknetpy.ops.backend import Backend
from darknetpy.ops.patches import as_words
from darknetpy.training.step.streams import Streams


class GpuAugmenter:
    """Keeps up to `capacity` bytes of decoded images on the GPU, as they first come by."""

    def __init__(self, backend: Backend, streams: Streams, capacity: int) -> None:
        self.residents = ResidentImages(capacity)
        self._backend = backend
        self._streams = streams
        self._pool: Tensor | None = None  # made within a step, which can retreat if it does not fit

    @property
    def keeps_images(self) -> bool:
        return self.residents.capacity > 0

    def drop_images(self) -> None:
        """Frees their memory for good. From now on, each batch brings all its bytes."""
        self.residents.close()
        self._pool = None

    def draw(self, staged: StagedImages, others: Sequence[NDArray[Any]]) -> list[Tensor]:
        """The batch's images, and then `others`, which travel in the same copy as its plan."""
        if staged.reads_residents and not self.keeps_images:
            staged = staged.restage()
        if self.keeps_images and self._pool is None:
            self._pool = self._bytes((self.residents.capacity,))
        arrays: list[NDArray[Any]] = [as_words(staged.patches), staged.starts, *others]
        if staged.pixels is None:
            patches, starts, *uploaded = self._streams.upload(arrays)
            pixels = None
        else:
            patches, starts, *uploaded, pixels = self._streams.upload([*arrays, staged.pixels])
            self._keep(staged.arrivals, pixels)
        images = self._bytes(staged.shape)
        augment(self._backend, [self._pool, pixels], patches, starts, images)
        return [images, *uploaded]

    def _keep(self, arrivals: Sequence[Arrival], pixels: Tensor) -> None:
        for arrival in arrivals:
            if (offset := self.residents.admit(arrival)) is not None:
                assert self._pool is not None
                image = pixels.narrow(0, arrival.offset, arrival.size)
                self._pool.narrow(0, offset, arrival.size).copy_(image)

    def _bytes(self, shape: tuple[int, ...]) -> Tensor:
        assert self._backend.kernels is not None
        return self._backend.kernels.empty(shape, torch.uint8)
