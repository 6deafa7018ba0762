"""report.md, and log.txt with every line. Both are rewritten as the stages go."""

import platform
import shlex
import time
from importlib import metadata

from darknetpy.formats.atomic import write_atomically
from darknetpy.system import machine

TAIL = {"build": 15, "tests": 60, "sanitizer": 40, "demo": 40}  # lines; the others show all
LOG_CHARACTERS = 400_000  # of one task


class Report:
    def __init__(self, folder, waves, driver):
        folder.mkdir(parents=True, exist_ok=True)
        self.path, self.start = folder / "report.md", time.monotonic()
        self.tasks = [task for wave in waves for task in wave.tasks]
        hardware = "A rehearsal on the CPU, at small sizes: nothing here is a GPU's result"
        if driver:
            hardware = f"{', '.join(map(str, driver.cards))}, driver {driver.version}"
        self.heading = (
            f"{hardware}. {machine.processor_name()}, {machine.cores()} cores. Python "
            f"{platform.python_version()}, torch {metadata.version('torch')}. "
            f"{time.strftime('%Y-%m-%d %H:%M')}."
        )

    def summary(self):
        rows = ["| stage | result | seconds | last line |", "|---|---|---|---|"]
        for task in self.tasks:
            last = task.output.strip().rpartition("\n")[2].strip("= ").replace("|", "/")[:240]
            rows.append(f"| {task.name} | {task.state} | {task.seconds:.0f} | {last} |")
        return [*rows, "", f"{time.monotonic() - self.start:.0f} seconds in all."]

    def write(self):
        lines, log = ["# gpu-check", "", self.heading, "", *self.summary()], []
        for task in self.tasks:
            if output := task.output.rstrip():
                shown = output.splitlines()[-TAIL.get(task.stage, 400) :]
                lines += ["", f"## {task.name}: {task.state}", "", "```", *shown, "```"]
                log += [f"$ {shlex.join(task.command)}", _shortened(output), ""]
        for path, text in ((self.path, lines), (self.path.with_name("log.txt"), log)):
            write_atomically(path, "\n".join([*text, ""]).encode())


def _shortened(text):
    half = LOG_CHARACTERS // 2
    return text if len(text) <= 2 * half else f"{text[:half]}\n[...]\n{text[-half:]}"
