"""Timing trainers against each other. Short turns in rotation cancel most of a machine's noise."""

import math
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from darknetpy import progress
from darknetpy.bench.trainers import Contestant

TURN_SECONDS = 0.25
LEAST_ROUNDS = 5
# Two ratios with this error tell a fall of 10% from noise, 99 times in 100.
SURE_ERROR, SURE_ROUNDS = 0.015, 15
SETTLING = 4  # times the race's own length, at most


@dataclass(frozen=True)
class Ratio:
    """Our speed over another trainer's, from one ratio per round."""

    mean: float  # geometric, without the highest and lowest fifths
    low: float  # the quartiles
    high: float
    error: float  # the standard error of the mean's logarithm

    @staticmethod
    def of(ours: Sequence[float], theirs: Sequence[float]) -> "Ratio":
        logs = sorted(math.log(first / second) for first, second in zip(ours, theirs, strict=False))
        cut = len(logs) // 5
        middle = logs[cut : len(logs) - cut]
        # A trimmed mean's error comes from the spread with the trimmed values moved to the cut.
        spread = statistics.stdev([middle[0]] * cut + middle + [middle[-1]] * cut)
        low, _, high = map(math.exp, statistics.quantiles(logs, n=4))
        error = spread * math.sqrt(len(logs)) / len(middle)
        return Ratio(math.exp(statistics.mean(middle)), low, high, error)


def race(
    trainers: Mapping[str, Contestant], batch: int, seconds: float, settle: bool
) -> dict[str, list[float]]:
    """Each trainer's img/s in each round.

    With `settle`, ours and torch then go on alone until their ratio is sure enough to compare.
    """
    turns = {}
    for name, trainer in trainers.items():
        # Neither is typical: the first builds caches, and the second records the step.
        trainer.train(2)
        turns[name] = math.ceil(min(TURN_SECONDS, seconds / 10) / trainer.train(1))
    speeds: dict[str, list[float]] = {name: [] for name in trainers}

    def run(title: str, order: list[str], limit: float, is_settled: Callable[[], bool]) -> None:
        start, shown = time.monotonic(), 0
        with progress.bar(title, math.ceil(limit), unit="s") as bar:
            while len(speeds["ours"]) < LEAST_ROUNDS or not (
                time.monotonic() - start >= limit or is_settled()
            ):
                for name in order:
                    speeds[name].append(batch * turns[name] / trainers[name].train(turns[name]))
                order.append(order.pop(0))
                passed = int(min(time.monotonic() - start, limit))
                bar.advance(passed - shown)
                shown = passed

    def is_sure() -> bool:
        ours, theirs = speeds["ours"], speeds["torch"]
        return len(ours) >= SURE_ROUNDS and Ratio.of(ours, theirs).error <= SURE_ERROR

    run("timing", list(trainers), seconds, lambda: False)
    if settle:
        run("settling", ["ours", "torch"], SETTLING * seconds, is_sure)
    return speeds
