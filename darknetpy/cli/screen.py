"""What a run of `detect` shows: Darknet's lines or a progress bar, a window, and a summary."""

import time
from argparse import Namespace
from collections import deque
from collections.abc import Sequence
from contextlib import ExitStack, closing
from functools import cached_property
from pathlib import Path

from darknetpy import progress
from darknetpy.api.detecting import DetectionRun
from darknetpy.cli.window import Window, why_no_window
from darknetpy.formats.image import Image
from darknetpy.inference.darknet_output import shown, text_lines
from darknetpy.inference.results import Detections
from darknetpy.inference.sources import is_moving

PICTURE = Path("predictions.jpg")
RECENT_FRAMES = 17  # over which the speed is measured: two batches


class Screen(ExitStack):
    def __init__(
        self, values: Namespace, run: DetectionRun, sources: Sequence[str | int], thresh: float
    ) -> None:
        super().__init__()
        self._values = values
        self._run = run
        self._thresh = thresh
        self._is_demo = "video" in values
        self._is_darknets = self._is_demo or not run.options.gives_answers
        self._total = len(sources)  # a video counts as one until its length is known
        self._videos = sum(map(is_moving, sources))
        self._start = time.perf_counter()
        self._times = deque([self._start], RECENT_FRAMES)
        self._last: Detections | None = None
        self._undrawn: Detections | None = None
        self._picture: Image | None = None
        self._bar = progress.Bar(None)
        if sources:
            unit = "frames" if self._videos else "img"
            self._bar = self.enter_context(progress.bar("detecting", self._total, unit=unit))
        self.callback(self.draw_last)
        self.is_closed = False

    @property
    def is_live(self) -> bool:
        return self._last is not None and bool(self._last.video and self._last.video.is_live)

    def present(self, found: Detections, prompt: str = "") -> None:
        if found.video and (self._last is None or self._last.video is not found.video):
            self._total += (found.video.length or 1) - 1
        self._last = found
        self._total = max(self._total, self._run.images)
        self._bar.set_total(self._total)
        self._bar.advance()
        if found.video:
            self._present_frame(found)
        elif self._is_darknets or self._values.ext_output:
            self._present_image(found, prompt)

    def draw_last(self) -> None:
        if self._undrawn is not None:
            self._picture = self._run.picture(self._undrawn)
            self._undrawn = None
            self._run.pictures.write(PICTURE, self._picture)

    def conclude(self) -> None:
        """Once the files are closed."""
        if self._last is None and not self._videos:
            progress.warn("no image was read. Name some, or give their paths on standard input.")
            return
        if not self._is_darknets:
            progress.say("\n".join(self._answers()))
        if self._videos or not self._is_darknets:
            progress.aside(self._summary())
        is_wanted = not self._values.dont_show and progress.on_terminal()
        if self._picture is not None and is_wanted and not why_no_window():
            with closing(Window("predictions")) as window:
                window.show(self._picture[..., ::-1])
                window.wait_for_key()

    def _present_image(self, found: Detections, prompt: str) -> None:
        lines = text_lines(shown(found), self._values.ext_output)
        heading = f"{prompt}{found.source}: Predicted in {found.milliseconds:f} milli-seconds."
        progress.say("\n".join([heading, *lines]))
        if not len(found) and not self._run.options.classes:
            name, score = found.highest
            outvoted = ", before box voting" if score > self._thresh else ""
            progress.aside(
                f"No detections above -thresh {self._thresh:g} in {found.source}. "
                f"The highest score is {score:.3g}, for {name}{outvoted}."
            )
        if self._is_darknets:
            self._undrawn = found

    def _present_frame(self, found: Detections) -> None:
        self._times.append(time.perf_counter())
        has_bar = self._is_demo and not self.is_live and progress.on_terminal()
        if self._values.ext_output or (self._is_darknets and not has_bar):
            lines = ["Objects:", "", *text_lines(shown(found), self._values.ext_output), ""]
            recent = (len(self._times) - 1) / (self._times[-1] - self._times[0])
            progress.say("\n".join([*lines, f"FPS:{recent:.1f} \t AVG_FPS:{self._speed():.1f}"]))
        if self._window:
            self.is_closed = not self._window.show(self._run.picture(found)[..., ::-1])

    @cached_property
    def _window(self) -> Window | None:
        options = self._run.options
        if self._values.dont_show or options.prefix or not self._is_darknets:
            return None
        if reason := why_no_window():
            advice = " Or save the video, with -out_filename result.mp4."
            progress.notice(reason + advice * (not options.out_filename))
            return None
        progress.notice("Esc or q in the window stops it.")
        return self.enter_context(closing(Window("Demo")))

    def _answers(self) -> list[str]:
        run = self._run
        if run.crossings:
            totals = sorted(run.crossings.totals.items())
            lines = [
                f"{where}, {name}: {n['in']} in, {n['out']} out" for (where, name), n in totals
            ]
            return lines or ["Nothing was counted."]
        counts = ", ".join(f"{count:,} {name}" for name, count in run.objects.most_common())
        return [f"{'Boxes, over all frames' if self._videos else 'Found'}: {counts or 'none'}."]

    def _summary(self) -> str:
        run = self._run
        options = run.options
        files = options.out, options.counts, options.crops, options.pictures
        written = [x for x in (*files, options.out_filename, options.json_file_output) if x]
        total = self._total
        if self._last is not None and self.is_live:
            total = self._last.frame or total
        unit = "frames" if self._videos else "images"
        summary = f"Ran {run.images} of {total} {unit}, at {self._speed():.1f} {unit} a second."
        return summary + f" Wrote {' and '.join(written)}." * bool(written and run.images)

    def _speed(self) -> float:
        return self._run.images / (time.perf_counter() - self._start)
