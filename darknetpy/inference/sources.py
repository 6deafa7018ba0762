"""From images, folders, videos, streams and cameras to batches of pixels, read ahead in threads."""

import os
import re
import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import groupby
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from darknetpy.errors import FileError, UsageError
from darknetpy.formats.image import Image, ImageReader
from darknetpy.formats.media import find_media, is_video
from darknetpy.formats.video import Video, VideoInfo, silence_ffmpeg
from darknetpy.inference.prefetch import prefetch
from darknetpy.inference.results import Detections

if TYPE_CHECKING:
    import PIL.Image

Picture: TypeAlias = "str | os.PathLike[str] | NDArray[Any] | PIL.Image.Image"
Source: TypeAlias = "Picture | int"  # a number is a camera's

FRAMES_AHEAD = 8


class SourceImage(NamedTuple):
    pixels: Image  # RGB or grey
    source: str | None = None
    frame: int | None = None
    seconds: float | None = None
    video: VideoInfo | None = None


class VideoPath(str):
    """A file that is to be read as a video, whatever its name ends in."""


def is_moving(source: object) -> bool:
    """Whether it is a video, a stream or a camera."""
    if isinstance(source, int | VideoPath):
        return True
    path = os.fspath(source) if isinstance(source, str | os.PathLike) else ""
    return "://" in path or is_video(path) or path.startswith("/dev/video")


def is_folder(source: object) -> bool:
    return isinstance(source, str | os.PathLike) and os.path.isdir(source)


def sequence_of(found: Detections) -> str:
    """The name of what it is a frame of: a video, or the folder of an image."""
    return found.source or "" if found.video else os.path.dirname(found.source or "") or "."


def in_frame_order(paths: Iterable[str]) -> list[str]:
    """So that frame_2 comes before frame_10."""
    return sorted(paths, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), path))


class SourceReader(NamedTuple):
    reader: ImageReader
    batch: int
    threads: int
    warn: Callable[[str], None]
    bgr: bool = False  # of the arrays
    skip_bad: bool = False
    are_frames: bool = False  # whether a folder's images are a sequence
    should_stop: Callable[[], bool] = lambda: False

    def batches(self, sources: Iterable[Any]) -> Generator[list[SourceImage], None, None]:
        """A list is read ahead. Any other iterable is asked for an item when the last is done."""
        if not isinstance(sources, Sequence):
            for item in sources:
                yield from self.batches([item])
            return
        if any(isinstance(source, str) and "://" in source for source in sources):
            silence_ffmpeg()
        for moves, group in groupby(self._without_folders(sources), is_moving):
            if moves:
                for source in group:
                    yield from self._video(source if isinstance(source, int) else os.fspath(source))
            else:
                yield from self._images(list(group))

    def _without_folders(self, sources: Sequence[Any]) -> Iterator[Any]:
        for source in sources:
            if not is_folder(source):
                yield source
            elif self.are_frames:
                yield from in_frame_order(find_media(os.fspath(source), warn=self.warn))
            else:
                yield from find_media(os.fspath(source), warn=self.warn)

    def _images(self, images: list[Any]) -> Iterator[list[SourceImage]]:
        """A bad image raises after the results of those before it."""
        for loaded in prefetch(self._load, images, self.batch, self.threads):
            batch = []
            for item in loaded:
                if not isinstance(item, FileError):
                    batch.append(item)
                    continue
                if not self.skip_bad:
                    yield batch
                self._refuse(item)
            yield batch
            if self.should_stop():
                return

    def _video(self, source: str | int) -> Iterator[list[SourceImage]]:
        if self.should_stop():
            return
        try:
            video = Video(source, FRAMES_AHEAD)
        except FileError as error:
            return self._refuse(error)
        if self.reader.pixel_range:
            self.warn("a video is read with 8 bits, so pixel_range does not apply to its frames.")
        info = VideoInfo(video.rate, video.length, video.is_live)
        last = 0
        with closing(video.batches(self.should_stop)) as batches:
            for frames in batches:
                last = frames[-1].number
                yield [
                    SourceImage(x.pixels[..., ::-1], video.name, x.number, x.seconds, info)
                    for x in frames
                ]
        if self.should_stop():
            return
        if last == 0:
            problem = "it has no frame that OpenCV can read. Convert it to MP4."
            self._refuse(FileError(video.name, problem))
        elif last < 0.98 * (video.length or 0) - 1:
            self.warn(f"{video.name} broke off after {last} of {video.length} frames.")
        elif video.is_live:
            self.warn(f"{video.name} has ended, or the connection to it was lost.")

    def _refuse(self, error: FileError) -> None:
        if not self.skip_bad:
            raise error
        self.warn(f"{error} It is left out, because of -skip_bad.")

    def _load(self, image: object) -> SourceImage:
        if isinstance(image, str | os.PathLike):
            return SourceImage(self.reader.read(os.fspath(image)), os.fspath(image))
        if is_pillow(image):
            return SourceImage(self._checked(_array_of(image)))
        if not isinstance(image, np.ndarray):
            hint = " cv2.imread gives None for a file that it cannot read." * (image is None)
            raise UsageError(
                "an image is a path, a numpy array or a Pillow image, "
                f"not {type(image).__name__}.{hint}"
            )
        return SourceImage(self._checked(image)[..., :: -1 if self.bgr else 1])

    def _checked(self, array: NDArray[Any]) -> Image:
        pixels = array[..., None] if array.ndim == 2 else array
        if pixels.shape[2:] not in ((1,), (3,), (4,)) or pixels.size == 0:
            raise UsageError(
                "an image must be uint8, of height x width x 3 or of height x width, but this has "
                f"the shape {array.shape}. Put several images in a list."
            )
        pixels = pixels[..., :3]  # alpha is dropped, as it is from files
        if pixels.dtype == np.uint8:
            return pixels
        if pixels.dtype.kind in "iuf" and pixels.itemsize > 1 and self.reader.pixel_range:
            return self.reader.to_bytes(pixels)
        raise UsageError(
            f"an image must be uint8, but this is {array.dtype} of shape {array.shape}. "
            "For values of more than 8 bits, the cfg needs a pixel_range."
        )


def with_channels(pixels: Image, channels: int) -> Image:
    """As a network of that many takes them."""
    if pixels.shape[2] == 3 and channels == 1:
        return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)[..., None], np.uint8)
    return pixels if pixels.shape[2] == channels else pixels.repeat(channels, axis=2)


def is_pillow(image: object) -> bool:
    return "PIL.Image" in sys.modules and isinstance(image, sys.modules["PIL.Image"].Image)


def _array_of(image: Any) -> NDArray[Any]:
    """Upright, as its file would be read."""
    from PIL import ImageOps

    upright = ImageOps.exif_transpose(image)
    return np.asarray(upright if upright.mode[0] in "IF" else upright.convert("RGB"))
