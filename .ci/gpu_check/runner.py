"""Running the stages so that none, by failing or hanging, costs the later ones their turn."""

import os
import signal
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass, field

from gpu_check import ROOT

POLL_SECONDS, REPORT_SECONDS = 0.1, 2
FAILURE_LINES = 12


@dataclass
class Task:
    stage: str
    title: str
    command: list
    environment: dict = field(default_factory=dict)
    state: str = "not run"
    seconds: float = 0
    output: str = ""

    @property
    def name(self):
        return f"{self.stage} {self.title}".strip()


@dataclass
class Wave:
    """Tasks that run side by side. One that measures speed has a wave to itself."""

    weight: float
    tasks: list


def run_waves(waves, seconds, work, on_change):
    """Each wave may take its weight's share of the time left, so what one saves, the rest get."""
    end = time.monotonic() + seconds
    for index, wave in enumerate(waves):
        share = wave.weight / sum(later.weight for later in waves[index:])
        _run_wave(wave.tasks, share * (end - time.monotonic()), work, on_change)


def _run_wave(tasks, limit, work, on_change):
    start, reported = time.monotonic(), -REPORT_SECONDS
    running = [_Running(task, work / f"{number}.log") for number, task in enumerate(tasks)]
    try:
        while running and (passed := time.monotonic() - start) < limit:
            running = [one for one in running if not one.has_ended()]
            if passed - reported >= REPORT_SECONDS:
                for one in running:
                    one.look()
                on_change()
                reported = passed
            time.sleep(POLL_SECONDS)
    finally:
        state = "interrupted" if time.monotonic() - start < limit else "OUT OF TIME"
        for one in running:
            if not one.has_ended():
                one.end(state)
        on_change()


class _Running:
    def __init__(self, task, log):
        self.task, self.log, self.start, self.process = task, log, time.monotonic(), None
        task.state = "running"
        with log.open("w") as file:
            try:
                self.process = subprocess.Popen(
                    task.command,
                    cwd=ROOT,
                    env=os.environ | task.environment,
                    stdin=subprocess.DEVNULL,
                    stdout=file,
                    stderr=file,
                    start_new_session=True,
                )
            except OSError as error:
                print(f"cannot run {task.command[0]}: {error.strerror}", file=file)

    def look(self):
        self.task.seconds = time.monotonic() - self.start
        self.task.output = self.log.read_text(errors="replace")

    def has_ended(self):
        status = self.process.poll() if self.process else 1
        if status is not None and self.task.state == "running":
            self.end("passed" if status == 0 else f"FAILED ({status})")
        return self.task.state != "running"

    def end(self, state):
        if self.process:
            # Its children too: one left on the GPU would spoil the later timings. ninja puts each
            # compiler in a group of its own, and stops them when it is asked to.
            for request in (signal.SIGTERM, signal.SIGKILL):
                with suppress(ProcessLookupError):
                    os.killpg(self.process.pid, request)
                with suppress(subprocess.TimeoutExpired):
                    self.process.wait(0.5)
        self.task.state = state
        self.look()
        last = self.task.output.strip().splitlines()[-1 if state == "passed" else -FAILURE_LINES :]
        heading = f"{self.task.name}: {state} after {self.task.seconds:.0f} s"
        print(heading, *last, sep="\n    ", flush=True)
