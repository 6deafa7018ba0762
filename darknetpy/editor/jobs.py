"""A command that runs beside the editor, in a process of its own, so that the page stays quick."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from darknetpy.formats.outputs import make_folder
from darknetpy.system import child

GRACE_SECONDS = 5
LOW_PRIORITY = getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", 5)  # Windows has classes


class BackgroundJob:
    def __init__(self, arguments: list[str], log: Path, seconds: float | None) -> None:
        """`arguments` follow `darknetpy`, and `seconds` is about how long that takes."""
        self.name = arguments[0]
        self._log = log
        self._seconds = seconds
        self._began = time.monotonic()
        make_folder(log.parent)
        environment = {"PYTHONPATH": os.pathsep.join(sys.path), "PYTHONIOENCODING": "utf-8"}
        with log.open("wb") as output:
            self._process = subprocess.Popen(
                child.module("darknetpy", *arguments),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=os.environ | environment,
            )
        with suppress(psutil.Error):
            psutil.Process(self._process.pid).nice(LOW_PRIORITY)

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    @property
    def progress(self) -> float | None:
        if self._seconds is None:
            return None
        return min((time.monotonic() - self._began) / self._seconds, 0.99)

    def last_line(self) -> str:
        return self._output().strip().rpartition("\n")[2]

    def failure(self) -> str | None:
        """Once it has ended."""
        if self._process.returncode == 0:
            return None
        _, found, message = self._output().rpartition("error: ")
        return message.strip() if found else f"{self.name} stopped early. {self._log} says why."

    def stop(self) -> None:
        self._process.terminate()
        try:
            self._process.wait(GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()

    def _output(self) -> str:
        return self._log.read_text("utf-8", "replace")
