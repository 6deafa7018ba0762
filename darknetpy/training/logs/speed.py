"""Watches a run's speed, and says why when it waits for data or suddenly slows."""

import statistics
import time
from collections import deque
from dataclasses import astuple, dataclass

from darknetpy.loader.batches import Loader
from darknetpy.loader.cache import Effort
from darknetpy.system import machine, usage
from darknetpy.training.logs.console import Times

# Speed is judged over windows of at least this length, so that one slow step raises no alarm.
WINDOW_SECONDS = 3
WINDOW_ITERATIONS = 3
WAITING_SHARE = 0.3


@dataclass(frozen=True)
class Counters:
    clock: float
    own_cpu: float  # seconds
    all_cpu: float  # on the cores that we may use
    page_ins: int

    @staticmethod
    def now() -> "Counters":
        return Counters(
            time.monotonic(), time.process_time(), usage.busy_seconds(), usage.page_ins()
        )


@dataclass(frozen=True)
class Evidence:
    """What happened over one window."""

    images: int
    pixels: int
    seconds: float  # in data and compute
    waited: float
    other_cores: float  # kept busy by other processes
    page_ins: int
    swapped: int  # bytes
    effort: Effort


class SpeedWatch:
    def __init__(self, loader: Loader) -> None:
        self.loader = loader
        self._rates: deque[float] = deque(maxlen=100)  # pixels per second, as sizes may change
        self._told_of_data = self._is_slow = False
        self._open_window()

    def observe(self, images: int, pixels: int, times: Times) -> str | None:
        self._iterations.append((images, pixels, times.data + times.compute, times.waited))
        totals = [sum(column) for column in zip(*self._iterations, strict=True)]
        if totals[2] < WINDOW_SECONDS or len(self._iterations) < WINDOW_ITERATIONS:
            return None
        before = self._counters
        after = Counters.now()
        others = (after.all_cpu - before.all_cpu) - (after.own_cpu - before.own_cpu)
        efforts = zip(astuple(self.loader.cache.effort()), astuple(self._effort), strict=True)
        evidence = Evidence(
            *(int(totals[0]), int(totals[1]), totals[2], totals[3]),
            other_cores=others / (after.clock - before.clock),
            page_ins=after.page_ins - before.page_ins,
            swapped=usage.swapped_bytes(),
            effort=Effort(*(new - old for new, old in efforts)),
        )
        self._open_window()
        return self.judge(evidence)

    def judge(self, seen: Evidence) -> str | None:
        rate = seen.pixels / seen.seconds
        speed = seen.images / seen.seconds
        usual = statistics.median(self._rates) if len(self._rates) >= 2 else 0
        self._rates.append(rate)
        was_slow = self._is_slow
        # Once it has spoken, it waits for a real recovery before it speaks again.
        self._is_slow = rate <= usual * (0.8 if was_slow else 0.5)
        is_waiting = seen.waited > WAITING_SHARE * seen.seconds
        if self._is_slow and not was_slow:
            opening = f"Speed fell from {speed * usual / rate:.1f} to {speed:.1f} img/s."
        elif is_waiting and not self._told_of_data:
            opening = (
                f"Data is the bottleneck: at {speed:.1f} img/s, training waits for it "
                f"{seen.waited / seen.seconds:.0%} of the time."
            )
        else:
            return None
        self._told_of_data |= is_waiting
        return f"{opening} {self._cause(seen, is_waiting)}"

    def _open_window(self) -> None:
        self._iterations: list[tuple[int, int, float, float]] = []
        self._counters = Counters.now()
        self._effort = self.loader.cache.effort()

    def _cause(self, seen: Evidence, is_waiting: bool) -> str:
        cores = machine.cores()
        if seen.swapped and seen.page_ins > 20 * seen.seconds:
            return (
                f"The machine is swapping: {seen.swapped / 1e9:.1f} GB of this run is on disk, and "
                f"{seen.page_ins} pages were read back. Use -cache off, or raise subdivisions."
            )
        # One busy core is enough, since every step waits for its slowest thread.
        if seen.other_cores >= 0.4 and seen.other_cores + self.loader.threads > cores:
            fewer = max(cores - round(seen.other_cores + 0.1), 1)
            other_cure = f", or use -threads {fewer}" if fewer < self.loader.threads else ""
            return (
                f"Other processes are using {seen.other_cores:.1f} of the {cores} cores. Stop "
                f"them{other_cure}."
            )
        if is_waiting:
            return self._data_cause(seen, cores)
        return (
            "The time is in compute, with no swapping, other processes or waiting for data. "
            "Check for overheating, power saving, or another program on the GPU."
        )

    def _data_cause(self, seen: Evidence, cores: int) -> str:
        effort = seen.effort
        cache = self.loader.cache
        threads = self.loader.threads
        if cache.is_full:
            caching = f"Keep more in memory with -cache GB (now {cache.limit / 1e9:.3g})"
        else:
            caching = "This ends once -cache holds every image. If it cannot, raise it"
        if effort.read_seconds > 0.4 * effort.total_seconds:
            return (
                f"Reads are slow: {1000 * effort.read_seconds / effort.files:.0f} ms per file. "
                f"{caching}, or copy the images to a local disk."
            )
        if (
            effort.decode_seconds > 0.5 * effort.total_seconds
            and effort.pixels > 1e6 * effort.files
        ):
            return (
                f"The images are large: {effort.pixels / effort.files / 1e6:.1f} megapixels, and "
                f"{1000 * effort.decode_seconds / effort.files:.0f} ms each to decode. "
                f"{caching}, or shrink them."
            )
        cost = f"An image takes {1000 * effort.total_seconds / seen.images:.1f} ms to prepare"
        if threads < cores:
            return (
                f"{cost}, with too few threads: {threads} on {cores} cores. Use -threads {cores}."
            )
        if effort.files and cache.is_full:
            return f"{cost}, on all {cores} cores. {caching}."
        return f"{cost}, on all {cores} cores. Try -set mosaic=0 or -set blur=0, or more cores."
