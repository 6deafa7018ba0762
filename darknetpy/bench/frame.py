"""The time that one frame takes, here and in the other runtimes that are installed."""

import statistics
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch

from darknetpy.bench.race import LEAST_ROUNDS, Ratio
from darknetpy.bench.rivals import BF16_RIVALS, RIVALS, Infer, planes, write_model
from darknetpy.errors import FileError
from darknetpy.evaluation.latency import scene
from darknetpy.evaluation.untrained import stand_in_network
from darknetpy.formats.image import Image
from darknetpy.graph.graph import Graph
from darknetpy.graph.layers import IMAGE
from darknetpy.inference.network import make_predictor
from darknetpy.inference.results import named
from darknetpy.inference.selection import Selection
from darknetpy.model.layers import Pass
from darknetpy.model.network import Network
from darknetpy.model.parameters import load_network
from darknetpy.ops.backend import Backend
from darknetpy.ops.source import nchw, nhwc

OURS = "darknetpy"
TURN_SECONDS = 0.25
# Of a head's largest input. 16 bits do not keep to the first.
TOLERANCES = {"fp32": 1e-3, "bf16": 0.1}


@dataclass(frozen=True)
class FrameResults:
    seconds: dict[str, list[float]]  # the median frame of each round, by runtime
    boxes: int
    notes: list[str]
    precision: str

    def table(self) -> list[str]:
        lines = [f"{'One frame':<38}{'ms':>8}   our speed over it (quartiles)"]
        for name, seconds in self.seconds.items():
            line = f"  {name:<36}{1000 * statistics.median(seconds):>8.2f}"
            if name != OURS:
                ratio = Ratio.of(seconds, self.seconds[OURS])
                line += f"   {ratio.mean:.2f}x ({ratio.low:.2f} to {ratio.high:.2f})"
                line += f" in {len(seconds)} rounds"
            lines.append(line)
        return [
            *lines,
            f"  Ours resizes, runs the net, decodes and applies NMS. Boxes found: {self.boxes}.",
            f"  The others resize with OpenCV, run in {self.precision}, and skip decoding and NMS.",
            *(f"  {note}" for note in self.notes),
        ]


def time_frame(
    graph: Graph, weights: str | None, image: Image | None, backend: Backend, seconds: float
) -> FrameResults:
    network = load_network(graph, weights) if weights else stand_in_network(graph)
    network.requires_grad_(False)
    frame = scene(graph.net.channels) if image is None else image
    rivals, notes = _load_rivals(network, frame, backend.precision)
    predictor = make_predictor(network, backend)
    names = [str(label) for label in range(graph.last_head.classes)]

    def detect() -> int:
        return len(named(predictor.detect(frame, Selection(0.25)), names))

    runtimes: dict[str, Callable[[], object]] = {OURS: detect}
    runtimes |= {name: partial(infer, frame) for name, infer in rivals.items()}
    return FrameResults(_take_turns(runtimes, seconds), detect(), notes, backend.precision)


def _load_rivals(
    network: Network, frame: Image, precision: str
) -> tuple[dict[str, Infer], list[str]]:
    """Those that compute what the references do, and the reason for each one that is left out."""
    wanted = BF16_RIVALS if precision == "bf16" else RIVALS
    installed = [rival for rival in wanted if rival.is_installed]
    notes = [
        f"To time {rival.title} too: pip install onnx {' '.join(rival.packages)}"
        for rival in wanted
        if rival not in installed
    ]
    if not installed:
        return {}, notes
    shape = network.graph.shapes[IMAGE]
    references = Pass(Backend(torch.device("cpu"), torch.float32, None), shape.width, shape.height)
    heads = network(nhwc(torch.from_numpy(planes(frame, shape))), references)
    expected = [nchw(x)[0].numpy() for x in heads]
    rivals = {}
    with tempfile.TemporaryDirectory(prefix="darknetpy-", ignore_cleanup_errors=True) as folder:
        model = write_model(network, Path(folder))
        for rival in installed:
            try:
                infer = rival.load(model, shape, torch.get_num_threads())
            except FileError as error:
                notes.append(f"{rival.title} is left out: {error}")
                continue
            outputs = list(map(np.array, infer(frame)))
            agree = partial(_agree, TOLERANCES[precision])
            if len(outputs) == len(expected) and all(map(agree, outputs, expected)):
                rivals[f"{rival.title} {rival.version}"] = infer
            else:
                notes.append(f"{rival.title} is left out: its results differ from the net's.")
    return rivals, notes


def _agree(tolerance: float, actual: np.ndarray, expected: np.ndarray) -> bool:
    limit = tolerance * np.abs(expected).max()
    return actual.shape == expected.shape and bool(np.abs(actual - expected).max() <= limit)


def _take_turns(
    runtimes: Mapping[str, Callable[[], object]], seconds: float
) -> dict[str, list[float]]:
    """Short turns in a rotating order, so that the machine's drift cancels in each round."""
    rounds: dict[str, list[float]] = {name: [] for name in runtimes}
    order = list(runtimes)
    turn = min(TURN_SECONDS, seconds / (LEAST_ROUNDS * len(order)))
    deadline = time.monotonic() + seconds
    while len(rounds[OURS]) < LEAST_ROUNDS or time.monotonic() < deadline:
        for name in order:
            rounds[name].append(_median_seconds(runtimes[name], turn))
        order.append(order.pop(0))
    return rounds


def _median_seconds(run: Callable[[], object], turn: float) -> float:
    """The first frames warm the cache and outlast the last runtime's spinning threads."""
    laps: list[float] = []
    while len(laps) < 3 or sum(laps) < turn:
        start = time.perf_counter()
        run()
        laps.append(time.perf_counter() - start)
    return statistics.median(laps[len(laps) // 3 :])
