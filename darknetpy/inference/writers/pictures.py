"""Crops of the objects, and images and videos with their boxes drawn."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import cv2
import numpy as np

from darknetpy import progress
from darknetpy.formats.image import Image, write_image
from darknetpy.formats.outputs import PICTURE, prepare_output
from darknetpy.formats.paths import as_file_name
from darknetpy.formats.video import USUAL_RATE, video_writer
from darknetpy.inference.results import Detections

DRAWN = "_predictions.jpg"  # how the names of drawn images end
LONGEST_STEM = 60  # characters, so that a file's name stays within 255 bytes


class PictureFiles:
    """Names the pictures of each source apart, and writes none over an image that is being read."""

    def __init__(self) -> None:
        self.inputs: set[str] = set()  # by their real paths
        self._stems: dict[str | None, str] = {}
        self._taken: set[str] = set()
        self._spared: list[Path] = []

    def stem(self, found: Detections) -> str:
        if found.source is None or found.source not in self._stems:
            stem = as_file_name(Path(found.source or "image").stem)[:LONGEST_STEM] or "image"
            while stem.casefold() in self._taken:
                stem += f"_{len(self._taken) + 1}"
            self._taken.add(stem.casefold())
            self._stems[found.source] = stem
        return self._stems[found.source] + (f"_{found.frame:06}" if found.frame else "")

    def write(self, path: Path, picture: Image) -> None:
        if os.path.realpath(path) in self.inputs:
            self._spared.append(path)
        else:
            write_image(prepare_output(path, PICTURE), picture)

    def write_crops(self, folder: Path, found: Detections) -> None:
        """In a folder for each class. Each has its track's id, or else its place in the image."""
        stem = self.stem(found)
        for number, (each, crop) in enumerate(zip(found, found.crops(), strict=True), 1):
            name = as_file_name(each.name)[:LONGEST_STEM].strip(". ") or str(each.class_id)
            self.write(folder / name / f"{stem}_{each.track or number}.jpg", crop)

    def close(self) -> None:
        if self._spared:
            progress.warn(
                f"{self._spared[0]} is one of the images, so no picture is drawn over it, nor over "
                "any other. Leave it out, or add -pictures with a new folder."
            )


@contextmanager
def drawn_video(path: str) -> Iterator[Callable[[Detections, Image], None]]:
    """Gives a function that adds a frame, in RGB."""
    write: Callable[[Image], None] | None = None
    last = 0

    def add(found: Detections, picture: Image) -> None:
        nonlocal write, last
        if write is None:
            rate = found.video.rate if found.video else USUAL_RATE
            write = stack.enter_context(video_writer(path, rate))
        # It stands in for the live frames that were passed over, so that the video keeps time.
        repeats = max(found.frame - last, 1) if found.frame and last else 1
        last = found.frame or 0
        bgr = np.asarray(cv2.cvtColor(picture, cv2.COLOR_RGB2BGR), np.uint8)
        for _ in range(repeats):
            write(bgr)

    with ExitStack() as stack:
        yield add
