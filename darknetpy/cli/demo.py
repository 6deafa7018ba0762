"""darknetpy detector demo"""

import math
import os
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from itertools import chain

from darknetpy import progress
from darknetpy.api.detector import Detector
from darknetpy.cli.compute import open_detector
from darknetpy.cli.inputs import class_names, input_files, peek_model, read_data
from darknetpy.cli.window import Window, why_no_window
from darknetpy.drawing.captions import class_captions
from darknetpy.errors import FileError
from darknetpy.formats.image import Image, write_image
from darknetpy.formats.outputs import DETECTIONS, PICTURE, prepare_output
from darknetpy.formats.paths import existing, tidy
from darknetpy.formats.video import VIDEO, Frame, Video, codec_for, video_writer
from darknetpy.inference import results
from darknetpy.inference.picture import draw
from darknetpy.training.interrupts import catching

BATCH = 8  # frames of a file that go through the network together


def run(values: Namespace) -> int:
    model = peek_model(values)
    names = class_names(read_data(values), model)
    source = _source(values)
    _prepare_outputs(values, source)
    if model.framing.pixel_range:
        progress.warn("a video is read with 8 bits, so pixel_range does not apply to its frames.")
    with ExitStack() as stack:
        video = Video(source, BATCH)
        detector = open_detector(values, names)
        screen = _Screen(values, names, video, stack)
        interrupt = stack.enter_context(catching())
        deadline = time.monotonic() + (values.time_limit_sec or math.inf)

        def should_stop() -> bool:
            return bool(interrupt.signal) or screen.is_closed or time.monotonic() > deadline

        batches = stack.enter_context(closing(video.batches(should_stop)))
        for frame, found, speed in _detect(detector, batches):
            screen.present(frame, found, speed)
            if should_stop():
                break
        was_stopped = should_stop()
        if screen.count == 0 and not was_stopped:
            raise FileError(video.name, "it has no frame that OpenCV can read. Convert it to MP4.")
    if not was_stopped and screen.number < 0.98 * (video.length or 0) - 1:
        progress.warn(f"{video.name} broke off after {screen.number} of {video.length} frames.")
    elif not was_stopped and video.is_live:
        progress.warn(f"{video.name} has ended, or the connection to it was lost.")
    progress.aside(screen.summary(video.length or screen.number))
    # Ctrl-C is the usual end of what is live.
    return 128 + interrupt.signal if interrupt.signal and not video.is_live else 0


def _source(values: Namespace) -> str | int:
    name: str | None = values.video
    if name is None or (name.isdecimal() and not os.path.exists(name)):
        return int(name or values.c)
    if "://" not in name:
        name = name if os.path.exists(name) else existing(tidy(name)) or name
    return name


def _prepare_outputs(values: Namespace, source: str | int) -> None:
    for name, kind in (values.out_filename, VIDEO), (values.json_file_output, DETECTIONS):
        if name:
            prepare_output(name, kind, chain([str(source)], input_files(values)))
    if values.out_filename:
        codec_for(values.out_filename)
    if values.prefix:
        prepare_output(_frame_name(values.prefix, 1), PICTURE, [str(source)])


def _frame_name(prefix: str, number: int) -> str:
    return f"{prefix}_{number:08}.jpg"


def _detect(
    detector: Detector, batches: Iterator[list[Frame]]
) -> Iterator[tuple[Frame, results.Detections, float]]:
    """Each frame with its objects, and the frames per second of late."""
    before = time.perf_counter()
    for frames in batches:
        found = detector([frame.pixels for frame in frames], bgr=True)
        now = time.perf_counter()
        speed, before = len(frames) / (now - before), now
        for frame, objects in zip(frames, found, strict=True):
            yield frame, results.shown(objects), speed


class _Screen:
    """Everywhere that a frame's result goes: the text, the window and the files."""

    def __init__(self, values: Namespace, names: list[str], video: Video, stack: ExitStack) -> None:
        self.values, self.count, self.number, self.is_closed = values, 0, 0, False
        self.add_json = stack.enter_context(results.json_frames(values.json_file_output))
        self.add_video: Callable[[Image], None] | None = None
        if values.out_filename:
            self.add_video = stack.enter_context(video_writer(values.out_filename, video.rate))
        self.window = None
        if not values.dont_show and not values.prefix:
            if reason := why_no_window():
                advice = " Or save the video, with -out_filename result.mp4."
                progress.notice(reason + advice * (not values.out_filename))
            else:
                self.window = stack.enter_context(closing(Window("Demo")))
                progress.notice("Esc or q in the window stops it.")
        self.bar = None
        if video.length and progress.on_terminal() and not values.ext_output:
            self.bar = stack.enter_context(progress.bar("demo", video.length, unit="frames"))
        self.is_shown = bool(self.add_video or self.window or values.prefix)
        self.captions = class_captions(names) if self.is_shown and not values.dontdraw_bbox else []
        self.start = time.perf_counter()

    def present(self, frame: Frame, found: results.Detections, speed: float) -> None:
        values, passed = self.values, frame.number - self.number if self.count else 1
        self.count, self.number = self.count + 1, frame.number
        self.add_json(results.json_frame(found, frame.number))
        if self.bar:
            self.bar.advance()
        else:
            lines = ["Objects:", "", *results.text_lines(found, values.ext_output), ""]
            progress.say("\n".join([*lines, f"FPS:{speed:.1f} \t AVG_FPS:{self._speed():.1f}"]))
        if not self.is_shown:
            return
        bgr = frame.pixels
        if not values.dontdraw_bbox:
            bgr = draw(found, bgr, self.captions, bgr=True)
        if values.prefix:
            path = prepare_output(_frame_name(values.prefix, frame.number), PICTURE)
            write_image(path, bgr[..., ::-1])
        # It stands in for the live frames that were passed over, so that the video keeps time.
        for _ in range(passed):
            if self.add_video:
                self.add_video(bgr)
        if self.window:
            self.is_closed = not self.window.show(bgr)

    def summary(self, frames: int) -> str:
        files = " and ".join(filter(None, (self.values.out_filename, self.values.json_file_output)))
        return (
            f"Ran {self.count} of {frames} frames, at {self._speed():.1f} frames a second."
            + f" Wrote {files}." * bool(files and self.count)
        )

    def _speed(self) -> float:
        return self.count / (time.perf_counter() - self.start)
