"""Timing trainers against each other. Short turns in rotation cancel most of a machine's noise."""

import math
import statistics
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from darknetpy import progress
from darknetpy.bench.trainers import Trainer

TURN_SECONDS = 0.25
LEAST_ROUNDS = 5


@dataclass(frozen=True)
class Ratio:
    """Our speed over another trainer's, from one ratio per round."""

    median: float
    low: float  # the quartiles
    high: float
    error: float  # the standard error of the median's logarithm

    @staticmethod
    def of(ours: Sequence[float], theirs: Sequence[float]) -> "Ratio":
        ratios = [first / second for first, second in zip(ours, theirs, strict=True)]
        low, median, high = statistics.quantiles(ratios, n=4)
        # Normal noise has quartiles 1.35 sigma apart, and a median errs 1.25 times a mean.
        sigma = math.log(high / low) / 1.35
        return Ratio(median, low, high, 1.25 * sigma / math.sqrt(len(ratios)))


def race(trainers: Mapping[str, Trainer], batch: int, seconds: float) -> dict[str, list[float]]:
    """Each trainer's img/s in each round."""
    turns = {}
    for name, trainer in trainers.items():
        # The first iteration builds caches and takes its memory, and is never typical.
        trainer.train(1)
        turns[name] = math.ceil(min(TURN_SECONDS, seconds / 10) / trainer.train(1))
    speeds: dict[str, list[float]] = {name: [] for name in trainers}
    order, start = list(trainers), time.monotonic()
    with progress.bar("timing", math.ceil(seconds), unit="s") as bar:
        shown = 0
        while len(speeds[order[0]]) < LEAST_ROUNDS or time.monotonic() - start < seconds:
            for name in order:
                speeds[name].append(batch * turns[name] / trainers[name].train(turns[name]))
            order.append(order.pop(0))
            passed = int(min(time.monotonic() - start, seconds))
            bar.advance(passed - shown)
            shown = passed
    return speeds
