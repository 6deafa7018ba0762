"""Video files, streams and cameras, as frames of height x width x 3 bytes in BGR order."""

import math
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from darknetpy.errors import FileError, without_secrets
from darknetpy.formats.image import Image, opencv_silent
from darknetpy.formats.outputs import OutputKind
from darknetpy.formats.paths import broken_link
from darknetpy.formats.signature import is_signed, sign_video

CODECS = {".avi": "DIVX", ".mp4": "mp4v", ".mkv": "mp4v", ".mov": "mp4v", ".m4v": "mp4v"}
USUAL_RATE = 25
POLL_SECONDS = 0.2


class Frame(NamedTuple):
    number: int  # in the source, from 1
    pixels: Image
    seconds: float  # from the start


class VideoInfo(NamedTuple):
    rate: float  # frames a second
    length: int | None  # in frames
    is_live: bool


class Video:
    """A file's path, a stream's address or a camera's number. Frames are read in a thread."""

    def __init__(self, source: str | int, ahead: int) -> None:
        is_stream = isinstance(source, str) and "://" in source
        self.name = f"camera {source}" if isinstance(source, int) else source
        if is_stream:
            self.name = without_secrets(self.name.replace(" ", "%20"))
            silence_ffmpeg()
        if isinstance(source, str) and not is_stream and not os.path.exists(source):
            problem = broken_link(source) or "there is no such video. Check the name."
            raise FileError(source, problem)
        with opencv_silent():
            self._capture = cv2.VideoCapture(source)
        if not self._capture.isOpened():
            raise FileError(self.name, _why_closed(source, is_stream))
        rate, count = (
            self._capture.get(key) for key in (cv2.CAP_PROP_FPS, cv2.CAP_PROP_FRAME_COUNT)
        )
        self.rate = rate if 0 < rate <= 1000 else USUAL_RATE
        self.length = int(count) if math.isfinite(count) and count > 0 else None
        # What is live does not wait, so only its newest frame is kept. Anything else gives all.
        self.is_live = self.length is None and not (
            isinstance(source, str) and os.path.isfile(source)
        )
        self._waiting: deque[Frame] = deque(maxlen=1 if self.is_live else ahead)
        self._changed, self._is_over = threading.Condition(), False

    def batches(self, should_stop: Callable[[], bool]) -> Generator[list[Frame], None, None]:
        """The frames that have come since the last batch."""
        reader = threading.Thread(target=self._read, name="video", daemon=True)
        reader.start()
        try:
            while not should_stop():
                with self._changed:
                    self._changed.wait_for(lambda: self._waiting or self._is_over, POLL_SECONDS)
                    frames, is_over = list(self._waiting), self._is_over
                    self._waiting.clear()
                    self._changed.notify_all()
                if frames:
                    yield frames
                if is_over:
                    return
        finally:
            self._end()
            reader.join(timeout=2)  # a stalled stream holds its read for half a minute

    def _read(self) -> None:
        def has_room() -> bool:
            return self.is_live or self._is_over or len(self._waiting) != self._waiting.maxlen

        try:
            number = 0
            start = time.monotonic()
            while not self._is_over:
                is_read, pixels = self._capture.read()
                if not is_read:
                    break
                number += 1
                seconds = time.monotonic() - start if self.is_live else self._position(number)
                with self._changed:
                    self._changed.wait_for(has_room)
                    self._waiting.append(
                        Frame(number, np.asarray(pixels, np.uint8), round(seconds, 3))
                    )
                    self._changed.notify_all()
        finally:
            self._end()
            self._capture.release()

    def _position(self, number: int) -> float:
        """By the frame's own time stamp where it has one, since a phone's frame rate varies."""
        stamp = self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
        return stamp if stamp > 0 else (number - 1) / self.rate

    def _end(self) -> None:
        with self._changed:
            self._is_over = True
            self._changed.notify_all()


def silence_ffmpeg() -> None:
    """Its log has whole addresses. OpenCV reads this setting once, as it opens its first video."""
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")


def _why_closed(source: str | int, is_stream: bool) -> str:
    if isinstance(source, int):
        return (
            "cannot open it. Check that it is plugged in and not in use, choose another with "
            "-c N, or name a video file or a stream."
        )
    if is_stream:
        return "cannot open the stream. Check the address and the password, and that it is on."
    return "this is damaged or not a video that OpenCV reads. Convert it to MP4."


VIDEO = OutputKind("a video that darknetpy wrote", is_signed)


def codec_for(path: str) -> str:
    if (codec := CODECS.get(Path(path).suffix.lower())) is None:
        raise FileError(path, f"a video's name must end in {' or '.join(CODECS)}.")
    return codec


@contextmanager
def video_writer(path: str, rate: float) -> Iterator[Callable[[Image], None]]:
    """Gives a function that adds a frame. The first one sets the video's size."""
    codec = codec_for(path)
    problem = "cannot write the video. Check that its folder exists, is writable and has room."
    writer, size, count = cv2.VideoWriter(), (0, 0), 0
    target = Path(path).resolve()
    draft = target.with_name(f".{target.stem}.{os.getpid()}.tmp{Path(path).suffix}")

    def add(pixels: Image) -> None:
        nonlocal size, count
        if count == 0:
            size = pixels.shape[1], pixels.shape[0]
            # MPEG-4 takes only a rate whose fraction has a small denominator.
            fourcc, rounded = cv2.VideoWriter.fourcc(*codec), round(rate, 2)
            if not writer.open(str(draft), cv2.CAP_FFMPEG, fourcc, rounded, size):
                raise FileError(path, problem)
        # A stream may change its size, and OpenCV would drop such frames without a word.
        writer.write(pixels if pixels.shape[1::-1] == size else cv2.resize(pixels, size))
        count += 1

    try:
        yield add
    finally:
        writer.release()
        # Nor does it report a full disk. Some formats only estimate their length.
        if count and cv2.VideoCapture(str(draft)).get(cv2.CAP_PROP_FRAME_COUNT) < 0.99 * count - 1:
            draft.unlink(missing_ok=True)
            raise FileError(path, problem)
        if count:
            sign_video(draft)
            draft.replace(target)
