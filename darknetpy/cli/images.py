"""The images and videos that `detect` is given: as operands, in folders, or on standard input."""

import os
import stat
import sys
from collections.abc import Iterable, Iterator, Sequence

from darknetpy import progress
from darknetpy.dataset.listing import path_on
from darknetpy.errors import FileError
from darknetpy.formats.media import find_media, is_video
from darknetpy.formats.paths import Base, choose_base, existing, surroundings
from darknetpy.formats.text import read_list
from darknetpy.inference.sources import in_frame_order
from darknetpy.inference.writers.pictures import DRAWN

PROMPT = "Enter Image Path: "  # in a pipe too: scripts split Darknet's output at it


class Finder:
    """Reads a path as an image list's line is read, trying each of `folders` as its start."""

    def __init__(
        self,
        folders: Sequence[str],
        own_output: Iterable[str],
        takes_videos: bool,
        are_frames: bool,
    ) -> None:
        """The last two say whether a folder's videos count, and its images are a sequence."""
        self.folders, self.base = ["", *folders], Base()
        self.own_output = set(map(os.path.realpath, own_output))
        self.takes_videos = takes_videos
        self.are_frames = are_frames
        self.lists: list[str] = []  # those that have been read

    def images(self, words: Iterable[str]) -> list[str]:
        """For each word: an image, every image under a folder, or those of a .txt list."""
        paths = (path for word in words for path in self._expand(word, self.folders))
        lists = (self.listed(path) if path.lower().endswith(".txt") else [path] for path in paths)
        return [image for images in lists for image in images]

    def listed(self, path: str) -> list[str]:
        folders = [*self.folders, *surroundings(os.path.realpath(path))]
        lines = read_list(path, "image list")
        self.lists.append(path)
        return [image for _, line in lines for image in self._expand(line, folders)]

    def _expand(self, word: str, folders: list[str]) -> list[str]:
        if "://" in word:
            return [word]
        path = word if os.path.exists(word) else path_on(word.removeprefix("\ufeff").strip())
        if not path:
            return []
        return self._under(path) if os.path.isdir(path) else [self._locate(path, folders)]

    def _locate(self, path: str, folders: list[str]) -> str:
        if found := existing(path) or existing(self.base.apply(path)):
            return found
        base = choose_base([path], folders)
        if found := existing(base.apply(path)):
            self.base = base
            progress.notice(f"the images' paths start from {base}.")
        return found or path

    def _under(self, top: str) -> list[str]:
        def is_wanted(path: str) -> bool:
            is_drawn = path.endswith(DRAWN)
            return (
                os.path.realpath(os.path.dirname(path) if is_drawn else path) not in self.own_output
            )

        paths = [x for x in find_media(top, is_wanted) if self.takes_videos or not is_video(x)]
        if not paths:
            raise FileError(
                top, "this folder has no image. For its videos, use `darknetpy detect`."
            )
        return in_frame_order(paths) if self.are_frames else paths


def redirected_file() -> str | None:
    """A path for standard input, if it is a file. That can be read as any list is."""
    if sys.platform == "win32":  # which has no such path, so it is read line by line
        return None
    try:
        descriptor = sys.stdin.fileno()
        status = os.fstat(descriptor)
    except OSError:
        return None
    return f"/dev/fd/{descriptor}" if stat.S_ISREG(status.st_mode) and status.st_size else None


def asked_lines() -> Iterator[str]:
    while True:
        try:
            yield input(PROMPT)
        except EOFError:
            return
        except UnicodeDecodeError:
            raise FileError("standard input", "this is not UTF-8. Name the list instead.") from None
