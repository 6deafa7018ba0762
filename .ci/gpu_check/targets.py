"""One net's whole training steps against eager PyTorch, and the GPU's busy share with the loader.

Each figure comes from a process of its own, so that none inherits another's memory or cuDNN's
choices, and a crash costs only that figure.
"""

import itertools
import multiprocessing
import statistics
import sys
import tempfile
import time
import traceback
from collections import deque
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from pathlib import Path

import torch

from darknetpy.bench import images
from darknetpy.bench.eager import EagerTrainer
from darknetpy.loader.batches import Loader
from darknetpy.model.network import Network
from darknetpy.ops.devices import synchronise
from darknetpy.system import machine
from darknetpy.training.step.stepper import Stepper
from gpu_check.nets import TARGETS, backend_on, graph_of

WARM_STEPS, ROUNDS, ROUND_SECONDS = 3, 3, 0.4
BUSY_STEPS = 10  # at least, and a second's worth
IMAGES = 32  # the cache holds a few hundred just as well, and these are quick to make


def speed(step, graph, device):
    """Img/s: the median of a few rounds, each of which ends when the device has."""

    def seconds(steps):
        start = time.perf_counter()
        for _ in range(steps):
            step()
        synchronise(device)
        return (time.perf_counter() - start) / steps

    if device.type == "cpu":
        return graph.net.batch / seconds(2)
    seconds(WARM_STEPS)
    steps = max(3, round(ROUND_SECONDS / seconds(1)))
    return graph.net.batch / statistics.median(seconds(steps) for _ in range(ROUNDS))


def show(title, rate, device, remark=""):
    peak = torch.cuda.max_memory_allocated(device) / 1e9 if device.type == "cuda" else 0
    print(f"{title:<40}{rate:>9.1f}{peak:>9.1f}   {remark}".rstrip())


def eager(name, device, subdivisions, compiles=False):
    graph = graph_of(name, device, subdivisions=subdivisions)
    backend = backend_on(device, "torch", tune_allocator=False)
    peer = "torch.compile" if compiles else "eager PyTorch"
    title = f"{peer}, {graph.net.batch // subdivisions} images at once"
    try:
        trainer = EagerTrainer(graph, backend.device, backend.dtype)
        if compiles:  # which takes minutes for a CPU, and so a rehearsal only traces
            trainer.network.compile(backend="inductor" if backend.on_gpu else "eager")
        rate = speed(trainer.step, graph, backend.device)
    except torch.OutOfMemoryError:
        print(f"{title:<40}  does not fit")
        return 0
    show(title, rate, backend.device, backend.precision)
    return rate


class Ours:
    """Steps as `detector train` takes them: a loss is read once the next step is launched."""

    def __init__(self, graph, backend, dataset, cuda_graphs=False, augments=True):
        network = Network(graph, seed=0).to(backend.device)
        self.stepper = Stepper(network, backend, 0, cuda_graphs=cuda_graphs)
        self.loader = Loader(graph, dataset, 0, machine.cores())
        if augments:
            self.stepper.augment_for(self.loader)
        self.graph, self.device = graph, backend.device
        self.iterations, self.pending, self.outcomes = itertools.count(1), deque(), []

    def step(self, batch):
        self.pending.append(self.stepper.start(next(self.iterations), batch))
        if len(self.pending) > self.stepper.lag:
            self.outcomes.append((self.pending.popleft().result(), time.perf_counter()))

    def time(self, title, batches):
        rate = speed(lambda: self.step(next(batches)), self.graph, self.device)
        show(title, rate, self.device, " ".join(self.stepper.notices()))
        assert all(outcome.loss >= 0 for outcome, _ in self.outcomes), "a loss is not finite"
        return rate

    def time_on_device(self, title):
        # Twice, so that both are padded to the same number of boxes, as one CUDA graph needs.
        batches = list(self.loader.batches([1, 2])) * 2
        self.loaded = [self.stepper.load(batch) for batch in batches][2:]
        return self.time(title, itertools.cycle(self.loaded))

    def time_with_loader(self, title):
        batches = self.loader.batches(itertools.count(1), None, self.stepper.allocate)
        with closing(batches):
            return self.time(title, batches)

    def with_loader(self):
        """Img/s as a user gets them, and the GPU's busy share as the log has it."""
        batches = self.loader.batches(itertools.count(1), None, self.stepper.allocate)
        with closing(batches):
            rate = self.time("auto, with the loader", batches)
            if self.outcomes[-1][0].busy is None:  # a CPU
                return rate, None
            for _ in range(2 * WARM_STEPS):  # which uses up what the loader had made ahead
                self.step(next(batches))
            self.outcomes = self.outcomes[-1:]
            for _ in range(max(BUSY_STEPS, round(rate / self.graph.net.batch))):
                self.step(next(batches))
        shares = [
            (b.busy, end - start) for (_, start), (b, end) in itertools.pairwise(self.outcomes)
        ]
        return rate, statistics.fmean(*zip(*shares, strict=True))

    def profile(self):
        """Shows where a step goes, and returns its seconds in kernels."""
        on_gpu, kinds = self.device.type == "cuda", torch.profiler.ProfilerActivity
        activities = [kinds.CUDA if on_gpu else kinds.CPU]
        with torch.profiler.profile(activities=activities, acc_events=True) as profiler:
            self.step(self.loaded[0])
            synchronise(self.device)
        rows = [
            (x.self_device_time_total if on_gpu else x.self_cpu_time_total, x.count, x.key)
            for x in profiler.key_averages()
        ]
        rows = sorted((row for row in rows if row[0]), reverse=True)
        total, launches = (sum(row[column] for row in rows) for column in (0, 1))
        print(f"  {total / 1000:>8.2f} ms in {launches} launches of one step, of which:")
        for microseconds, count, kernel in rows[:16]:
            print(f"  {microseconds / 1000:>8.2f} ms{count:>6}  {kernel[:110]}")
        return total / 1e6


def ours(name, device, dataset, way):
    backend = backend_on(device, "native" if way == "native" else "auto")
    run = Ours(graph_of(name, device), backend, dataset, cuda_graphs=backend.on_gpu)
    on_device = run.time_on_device(way)
    rate, busy = run.with_loader() if way == "auto" else (on_device, None)
    try:
        in_kernels = run.profile()
    except RuntimeError as error:  # some containers forbid profiling
        print(f"  no profile, so the busy share is an upper bound: {error}")
    else:
        # The log's share counts the gaps between a step's kernels as busy. They are taken out.
        busy = busy and busy * min(in_kernels * on_device / run.graph.net.batch, 1)
    return rate, busy


def apart(function, *arguments):
    """None if it failed. Forking is safe, since this process never touches the GPU."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        try:
            return pool.submit(function, *arguments).result()
        except Exception:
            traceback.print_exc()
            return None


def best_eager(name, device):
    """Halves the mini-batch from the whole batch down, until that makes it slower.

    Returns the best speed, and its subdivisions.
    """
    best = 0, 1
    for subdivisions in (1, 2) if device == "cpu" else (1, 2, 4, 8, 16, 32):
        rate = apart(eager, name, device, subdivisions) or 0
        if rate < best[0]:
            break
        best = rate, subdivisions
    return best


def verdict(name, auto, native, baseline, busy):
    _, times, least_busy = TARGETS[name]
    words = {True: "met", False: "MISSED"}
    parts = [f"eager {baseline:.0f} img/s"]
    if auto and baseline:
        met = words[auto >= times * baseline]
        parts.append(f"auto {auto:.0f}, {auto / baseline:.2f}x (an H100's {times}x: {met})")
    if native and baseline:
        parts.append(f"native {native:.0f}, {native / baseline:.2f}x")
    if busy is not None:
        goal = f" ({least_busy:.0%}: {words[busy >= least_busy]})" if least_busy else ""
        parts.append(f"busy {busy:.1%} with the loader{goal}")
    return "; ".join(parts)


def main(device, name):
    graph = graph_of(name, device)
    net, title = graph.net, f"{name} at {graph.net.width}, batch={graph.net.batch}"
    print(f"{title:<40}{'img/s':>9}{'peak GB':>9}   ours has subdivisions={net.subdivisions}")
    with tempfile.TemporaryDirectory() as folder:
        count, classes = 2 if device == "cpu" else IMAGES, graph.last_head.classes
        dataset = apart(images.generate, Path(folder), count, (640, 480), classes)
        # In the order of their worth, in case the time runs out.
        auto, busy = apart(ours, name, device, dataset, "auto") or (None, None)
        baseline, subdivisions = best_eager(name, device)
        native, _ = apart(ours, name, device, dataset, "native") or (None, None)
    line = verdict(name, auto, native, baseline, busy)
    print(line)  # now, since compiling may take the rest of the time
    if compiled := apart(eager, name, device, subdivisions, True):
        print(f"{line}; torch.compile {compiled:.0f}, and auto {(auto or 0) / compiled:.2f}x that")
    return int(not all([auto, baseline, native, compiled]))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
