"""A Darknet binary as one more trainer. It is paused between its turns."""

import os
import pty
import re
import shutil
import signal
import subprocess
import time
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np

from darknetpy.bench.trainers import Job
from darknetpy.errors import FileError
from darknetpy.formats.cfg import read_cfg
from darknetpy.system import usage

MOST_IMAGES = 1000
SWITCHED_OFF = {"random", "stopbackward"}  # as for the other trainers


class DarknetTrainer:
    def __init__(self, binary: str, job: Job, overrides: Mapping[str, str], folder: Path) -> None:
        self.binary = binary
        _write_project(job, overrides, folder)
        program = os.path.abspath(shutil.which(binary) or binary)
        gpu = job.hardware.gpu
        device = [] if gpu is None else ["-i", str(gpu)]
        # On a terminal, every fork flushes each line as it is printed.
        ours, theirs = pty.openpty()
        self._output = open(ours, encoding="utf-8", errors="replace")  # noqa: SIM115
        try:
            self._process = subprocess.Popen(
                [program, "detector", "train", "bench.data", "bench.cfg", "-dont_show", *device],
                cwd=folder,
                env=os.environ | {"OMP_NUM_THREADS": str(job.loader_threads)},
                stdin=subprocess.DEVNULL,
                stdout=theirs,
                stderr=theirs,
            )
        except OSError as error:
            self._output.close()
            problem = (
                f"cannot run it ({error.strerror}). Give -darknet the path of a Darknet binary."
            )
            raise FileError(binary, problem) from error
        finally:
            os.close(theirs)

    def train(self, iterations: int) -> float:
        start, recent = time.perf_counter(), deque[str](maxlen=3)
        self._process.send_signal(signal.SIGCONT)
        with suppress(OSError):  # how a terminal says that the other side has gone
            for line in self._output:
                recent.extend(filter(None, [line.strip()]))
                iterations -= bool(re.search(r"\d+: .*avg loss", line))
                if iterations == 0:
                    self._process.send_signal(signal.SIGSTOP)
                    return time.perf_counter() - start
        raise FileError(self.binary, f"Darknet stopped. Its last words: {' '.join(recent)}")

    def peak_bytes(self) -> int:
        return usage.peak_bytes(self._process.pid)

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._output.close()


def _write_project(job: Job, overrides: Mapping[str, str], folder: Path) -> None:
    """The same cfg and images, in a folder that Darknet may litter."""
    lines = []
    for index, section in enumerate(read_cfg(job.graph.path)):
        keys = {key: entry.value for key, entry in section.entries.items()}
        keys |= overrides if index == 0 else dict.fromkeys(keys.keys() & SWITCHED_OFF, "0")
        lines += [f"[{section.name}]", *(f"{key}={value}" for key, value in keys.items())]
    images = []
    for number, image in enumerate(job.dataset.images[:MOST_IMAGES]):
        images.append(folder / f"{number}{Path(image).suffix}")
        images[-1].symlink_to(os.path.abspath(image))
        np.savetxt(folder / f"{number}.txt", job.dataset.boxes_of(number), "%g")
    classes = job.graph.last_head.classes
    files = {
        "bench.cfg": lines,
        "bench.list": list(map(str, images)),
        "bench.names": list(map(str, range(classes))),
        "bench.data": [
            *(f"classes={classes}", "train=bench.list", "valid=bench.list"),
            *("names=bench.names", "backup=."),
        ],
    }
    for name, content in files.items():
        (folder / name).write_text("\n".join(content) + "\n", encoding="utf-8")
