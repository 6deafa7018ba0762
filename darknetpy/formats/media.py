"""Which files are photos or videos, by their names, and finding those under a folder."""

import os
from collections.abc import Callable

import cv2

from darknetpy import progress
from darknetpy.errors import FileError
from darknetpy.formats.image import SUFFIXES, VIDEO_SUFFIXES

# Only some builds of OpenCV decode the first, and none the second.
OPTIONAL_SUFFIXES = (".avif", ".jp2", ".gif", ".jxl")
FOREIGN_SUFFIXES = (
    *(".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".orf", ".rw2", ".pef", ".srw"),
    *(".dcm", ".psd", ".tga", ".exr"),
)


IMAGE_SUFFIXES = SUFFIXES + OPTIONAL_SUFFIXES + FOREIGN_SUFFIXES


def is_image(path: str) -> bool:
    return path.lower().endswith(IMAGE_SUFFIXES)


def is_video(path: str) -> bool:
    return path.lower().endswith(VIDEO_SUFFIXES)


def is_decodable(image: str) -> bool:
    """Whether there is a decoder for the image's format."""
    suffix = os.path.splitext(image)[1].lower()
    if suffix in OPTIONAL_SUFFIXES:
        return cv2.haveImageWriter(suffix)  # a build has both directions of a codec, or neither
    return suffix not in FOREIGN_SUFFIXES


def find_media(
    top: str,
    is_wanted: Callable[[str], bool] = lambda path: True,
    warn: Callable[[str], None] = progress.warn,
) -> list[str]:
    """The images and videos at any depth, in order. It warns of photos that cannot be read."""

    def keeps(folder: str, name: str) -> bool:
        return not name.startswith((".", "__MACOSX")) and is_wanted(os.path.join(folder, name))

    def refuse(error: OSError) -> None:
        raise FileError(error.filename, f"cannot read the folder ({error.strerror}).") from error

    found = []
    seen = set()
    for folder, folders, names in os.walk(top, onerror=refuse, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if keeps(folder, name))
        media = (name for name in sorted(names) if is_image(name) or is_video(name))
        found += [os.path.join(folder, name) for name in media if keeps(folder, name)]
    if foreign := [path for path in found if not is_decodable(path)]:
        warn(
            f"Photos in a format that cannot be read: {len(foreign):,}, the first {foreign[0]}. "
            "They are left out. Convert them to JPEG or PNG."
        )
    if len(foreign) == len(found):
        raise FileError(top, "this folder has no image and no video that can be read.")
    return list(filter(is_decodable, found))
