"""Finding objects in images and videos."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypedDict, TypeGuard, Unpack, overload

import numpy as np

from darknetpy import progress
from darknetpy.api.inputs import Overrides, PathLike, check_shares
from darknetpy.api.models import ClassNames, ModelName, StoredModel, read_model
from darknetpy.errors import FileError, UsageError, suggestion
from darknetpy.formats.image import read_image
from darknetpy.formats.names import match_classes
from darknetpy.inference.results import Detections, named
from darknetpy.inference.selection import Selection
from darknetpy.inference.sources import (
    Picture,
    Source,
    SourceImage,
    SourceReader,
    is_folder,
    is_moving,
    sequence_of,
    with_channels,
)
from darknetpy.inference.tracking import Tracker

if TYPE_CHECKING:
    import torch


class CallOptions(TypedDict, total=False):
    thresh: float | None
    nms_thresh: float | None
    nms_agnostic: bool | None
    classes: Sequence[str | int] | None
    track: bool
    bgr: bool
    skip_bad: bool


class Detector:
    """A trained model that finds objects in images and videos.

    Give it a project, an export, or a cfg and its weights. `names` is a
    list, a names file or a .data file. Without it they are the model's own, or else numbers.
    """

    def __init__(
        self,
        cfg: ModelName | StoredModel,
        weights: PathLike | None = None,
        names: ClassNames | None = None,
        *,
        device: str | torch.device | None = None,
        threads: int | None = None,
        precision: str = "auto",
        kernels: str = "auto",
        overrides: Overrides | None = None,
        verbose: bool = False,
    ) -> None:
        with progress.quiet(not verbose):
            model = (
                cfg
                if isinstance(cfg, StoredModel)
                else read_model(cfg, weights, overrides, threads)
            )
            self.names, numbering = model.naming(names)
            self._warn = progress.warner()
            self._threading: Callable[[], AbstractContextManager[None]] = nullcontext
            with model.running(device, threads, precision, kernels, classes=numbering) as predictor:
                self._predictor = predictor
            if model.graph and "torch" in sys.modules:
                from darknetpy.api.compute import using_threads

                self._threading = partial(using_threads, threads)

    @overload
    def __call__(  # type: ignore[overload-overlap]
        self, images: Picture, **options: Unpack[CallOptions]
    ) -> Detections: ...

    @overload
    def __call__(  # type: ignore[overload-overlap]
        self, images: Sequence[Picture], **options: Unpack[CallOptions]
    ) -> list[Detections]: ...

    @overload
    def __call__(
        self, images: int | Iterable[Source], **options: Unpack[CallOptions]
    ) -> Iterator[Detections]: ...

    def __call__(
        self, images: Source | Iterable[Source], **options: Unpack[CallOptions]
    ) -> Detections | list[Detections] | Iterator[Detections]:
        """The objects in an image, or a list of those in each image of a list.

        A folder, a video, a stream, a camera's number or a generator gives what `stream` gives.
        The options are that method's too.
        """
        sources = images if _is_several(images) else [images]
        results = self.stream(images, **options)
        if not isinstance(sources, Sequence) or any(is_moving(x) or is_folder(x) for x in sources):
            return results
        if sources is images:
            return list(map(self._without_pixels, results))
        with closing(results):
            if (found := next(results, None)) is None:
                raise UsageError("skip_bad is for several images, and this one cannot be read.")
            return found

    def stream(
        self,
        sources: Source | Iterable[Source],
        *,
        thresh: float | None = None,
        nms_thresh: float | None = None,
        nms_agnostic: bool | None = None,
        classes: Sequence[str | int] | None = None,
        track: bool = False,
        bgr: bool = False,
        skip_bad: bool = False,
        should_stop: Callable[[], bool] = lambda: False,
    ) -> Generator[Detections, None, None]:
        """The objects in each image or frame, one at a time, so that memory stays flat.

        An image is a path, a Pillow image, or an array of bytes: height x width x 3, or height x
        width for grey. Its colours are in RGB order. Pass `bgr=True` for OpenCV's arrays. If the
        cfg has a `pixel_range`, an array may also hold the 16-bit numbers or floats that it maps.

        `thresh`, `nms_thresh` and `nms_agnostic` are by default the model's own. `classes` keeps
        only some, by name or number. `track` gives each object an id, and takes images as frames.
        """
        check_shares(thresh=thresh, nms_thresh=nms_thresh)
        predictor = self._predictor
        selection = predictor.selection.overruled(thresh, nms_thresh, nms_agnostic)
        wanted = None if classes is None else class_numbers(self.names, classes)
        tracker = Tracker(selection) if track else None
        with self._threading():
            threads = predictor.runtime.threads
        batch = 1 if predictor.framing.tile else predictor.runtime.batch
        reader = SourceReader(
            predictor.reader, batch, threads, self._warn, bgr, skip_bad, track, should_stop
        )
        batches = reader.batches(sources if _is_several(sources) else [sources])

        def results() -> Generator[Detections, None, None]:
            sequence = None
            with closing(batches):
                for images in filter(None, batches):
                    for found in self._detect(images, tracker.selection if tracker else selection):
                        if wanted is not None:
                            found = found[np.isin(found.classes, wanted)]
                        if tracker and (sequence_of(found) != sequence or found.frame == 1):
                            sequence = sequence_of(found)
                            tracker.restart()
                        yield tracker.update(found) if tracker else found

        return results()

    def _detect(self, images: list[SourceImage], selection: Selection) -> list[Detections]:
        start = time.perf_counter()
        pixels = [with_channels(x.pixels, self._predictor.framing.channels) for x in images]
        with self._threading():
            results = list(self._predictor.detect_many(pixels, selection))
        milliseconds = 1000 * (time.perf_counter() - start) / len(images)
        detections = []
        for image, found in zip(images, results, strict=True):
            assert not isinstance(found, FileError)
            origin = image._asdict()
            origin["_pixels"] = origin.pop("pixels")
            detections.append(
                replace(named(found, self.names), milliseconds=milliseconds, **origin)
            )
        return detections

    def _without_pixels(self, found: Detections) -> Detections:
        """A list of thousands of photos must not hold them, so each is read again when wanted."""
        if found.source is None:
            return found
        path = os.path.abspath(found.source)
        return replace(
            found, _pixels=partial(read_image, path, 3, self._predictor.framing.pixel_range)
        )


def class_numbers(names: list[str], classes: Sequence[str | int]) -> list[int]:
    """Of classes that are given by name or by number."""
    numbers = []
    for each in [classes] if isinstance(classes, str | int) else classes:
        number = match_classes(names, [each])[0] if isinstance(each, str) else None
        if number is not None:
            numbers += [label for label, name in enumerate(names) if name == names[number]]
        elif str(each).isdecimal() and int(each) < len(names):
            numbers.append(int(each))
        else:
            hint = suggestion(str(each), names) or f" Its first are {', '.join(names[:8])}."
            raise UsageError(f"the model has no class {each}.{hint}")
    return sorted(set(numbers))


def _is_several(sources: Any) -> TypeGuard[Iterable[Any]]:
    return isinstance(sources, Iterable) and not isinstance(sources, str | bytes | np.ndarray)
