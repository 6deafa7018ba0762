"""Starting training runs, steering them, and reading what they leave."""

import csv
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from darknetpy.training import validation
from darknetpy.training.step.stepper import Stepper

TRAIN = "detector train shapes.data tiny.cfg -nogpu"
RUN = "-seed 1 -threads 1 -set max_batches=12"


def saved(folder="backup"):
    return {path.name: path.read_bytes() for path in Path(folder).glob("*.weights")}


def metrics(folder="backup"):
    """Without the speed, which no two runs share."""
    with open(f"{folder}/metrics.csv") as file:
        return [row | {"images_per_second": None} for row in csv.DictReader(file)]


def unbroken(project, flags=RUN):
    project.train(f"{flags} -backup unbroken")
    return saved("unbroken")


def plant_scores(monkeypatch, *means):
    """Each scoring in turn gives the next of these."""
    figures = iter(means)

    def planted(original):
        def scored(*given):
            scores = original(*given)
            scores.classes[:] = [type(scores.classes[0])(next(figures), 0, 0)] * 3
            return scores

        return scored

    for name in ("validate", "summarise"):
        monkeypatch.setattr(validation, name, planted(getattr(validation, name)))


def first_iteration(out):
    return int(re.findall(r"^ (\d+): ", out, re.M)[0])


@contextmanager
def running(flags, until=" 2: "):
    command = [sys.executable, "-m", "darknetpy", *f"{TRAIN} {flags}".split()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert any(line.startswith(until) for line in process.stdout)
            yield process
        finally:
            process.kill()


def after_step(monkeypatch, number, action):
    start = Stepper.start

    def then_act(self, iteration, batch):
        pending = start(self, iteration, batch)
        if iteration == number:
            action()
        return pending

    monkeypatch.setattr(Stepper, "start", then_act)
