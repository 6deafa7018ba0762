"""Finding objects in images."""

import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import TYPE_CHECKING, Any, overload

import cv2
import numpy as np
from numpy.typing import NDArray

from darknetpy import progress
from darknetpy.api.inputs import (
    ModelFacts,
    Overrides,
    PathLike,
    check_shares,
    read_names,
)
from darknetpy.api.models import read_model
from darknetpy.errors import FileError, UsageError
from darknetpy.formats.image import Image
from darknetpy.inference.results import Detections, named

if TYPE_CHECKING:
    import torch

Picture = PathLike | NDArray[Any]


class Detector:
    """A trained network that finds objects in images.

    Give it a cfg and its weights, or an exported model alone, which needs no torch. `names` is a
    list, a names file or a .data file. Without it they are the export's, or the classes' numbers.
    """

    def __init__(
        self,
        cfg: PathLike,
        weights: PathLike | None = None,
        names: PathLike | Sequence[str] | None = None,
        *,
        device: "str | torch.device | None" = None,
        threads: int | None = None,
        precision: str = "auto",
        kernels: str = "auto",
        overrides: Overrides | None = None,
        verbose: bool = False,
    ) -> None:
        with progress.quiet(not verbose):
            model = read_model(cfg, weights, overrides, threads)
            facts = ModelFacts(model.names, model.place, model.framing, model.selection.thresh)
            self.names: list[str] = read_names(names, facts)
            self._threading: Callable[[], AbstractContextManager[None]] = nullcontext
            with model.running(device, threads, precision, kernels) as self._predictor:
                if model.graph:
                    from darknetpy.api.compute import using_threads

                    self._threading = partial(using_threads, threads)

    @overload
    def __call__(  # type: ignore[overload-overlap]
        self,
        images: Picture,
        *,
        thresh: float | None = ...,
        nms_thresh: float | None = ...,
        nms_agnostic: bool | None = ...,
        bgr: bool = ...,
    ) -> Detections: ...

    @overload
    def __call__(
        self,
        images: Sequence[Picture],
        *,
        thresh: float | None = ...,
        nms_thresh: float | None = ...,
        nms_agnostic: bool | None = ...,
        bgr: bool = ...,
    ) -> list[Detections]: ...

    def __call__(
        self,
        images: Picture | Sequence[Picture],
        *,
        thresh: float | None = None,
        nms_thresh: float | None = None,
        nms_agnostic: bool | None = None,
        bgr: bool = False,
    ) -> Detections | list[Detections]:
        """The objects that score over `thresh` in an image, or in each image of a list.

        An image is a path, or an array of bytes of any size: height x width x 3, or height x width
        for grey. Its colours are in RGB order. Pass `bgr=True` for OpenCV's arrays. If the cfg
        has a `pixel_range`, an array may also hold the 16-bit numbers or floats that it maps.

        `thresh`, `nms_thresh` and `nms_agnostic` are by default the model's own.
        """
        check_shares(thresh=thresh, nms_thresh=nms_thresh)
        selection = self._predictor.selection.overruled(thresh, nms_thresh, nms_agnostic)
        with self._threading():
            if isinstance(images, str | bytes) or not isinstance(images, Sequence):
                image = self._checked(images, bgr)
                pixels = self._predictor.reader.read(image) if isinstance(image, str) else image
                return named(self._predictor.detect(pixels, selection), self.names)
            sources = [self._checked(image, bgr) for image in images]
            results = []
            for found in self._predictor.detect_many(sources, selection):
                if isinstance(found, FileError):
                    raise found
                results.append(named(found, self.names))
            return results

    def _checked(self, image: object, bgr: bool) -> str | Image:
        """A path, or an array with the network's channels."""
        if isinstance(image, str | os.PathLike):
            return os.fspath(image)
        if not isinstance(image, np.ndarray):
            hint = ""
            if image is None:
                hint = " cv2.imread gives None for a file that it cannot read."
            raise UsageError(
                f"an image is a path or a numpy array, not {type(image).__name__}.{hint} "
                "For a Pillow image, pass numpy.asarray(image.convert('RGB'))."
            )
        pixels = image[..., None] if image.ndim == 2 else image
        if pixels.shape[2:] == (4,):
            pixels = pixels[..., :3]  # alpha is dropped, as it is from files
        reader = self._predictor.reader
        is_deep = pixels.dtype.kind in "iuf" and pixels.itemsize > 1
        if is_deep and reader.pixel_range and pixels.shape[2:] in ((1,), (3,)) and pixels.size:
            pixels = reader.to_bytes(pixels)
        if pixels.dtype != np.uint8 or pixels.shape[2:] not in ((1,), (3,)) or pixels.size == 0:
            raise UsageError(
                "an image must be uint8, of height x width x 3 or of height x width, but this is "
                f"{image.dtype} of shape {image.shape}. Put several images in a list. "
                "For values of more than 8 bits, the cfg needs a pixel_range."
            )
        if pixels.shape[2] == 1:
            return np.broadcast_to(pixels, (*pixels.shape[:2], reader.channels))
        if reader.channels == 1:
            grey = cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY if bgr else cv2.COLOR_RGB2GRAY)
            return np.asarray(grey[..., None], np.uint8)
        return pixels[..., ::-1] if bgr else pixels
