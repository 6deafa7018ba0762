"""What a run will do, in numbers and in plain words. Nothing here has a side effect."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

from darknetpy.dataset.index import Dataset
from darknetpy.formats.datafile import DataFile
from darknetpy.graph.graph import Graph
from darknetpy.loader.windows import epoch_size

ROW_BYTES = 300  # an iteration's lines in the log and in metrics.csv


@dataclass(frozen=True)
class Plan:
    images: int
    boxes: int
    samples: int  # in an epoch: the images, or their windows
    batch: int
    iterations: int
    last_every: int
    numbered_every: int
    weights_bytes: int
    state_bytes: int  # of the side file
    unit: str = "images"  # what a sample is

    @property
    def iterations_per_epoch(self) -> float:
        return self.samples / self.batch

    @property
    def epochs(self) -> float:
        return self.iterations / self.iterations_per_epoch

    def backups_due(self, iteration: int) -> list[str]:
        intervals = {str(iteration): self.numbered_every, "last": self.last_every}
        return [name for name, interval in intervals.items() if iteration % interval == 0]

    def disk_bytes(self, start: int = 0, keep: int | None = None, scoring: bool = True) -> int:
        """The most that the backup folder gains from iteration `start` on."""
        numbered = self.iterations // self.numbered_every - start // self.numbered_every
        numbered = numbered if keep is None else min(numbered, keep + 1)
        weights = self.weights_bytes * (numbered + len(("last", "final")) + scoring)
        # The side file is there twice while it is replaced.
        return weights + 2 * self.state_bytes + ROW_BYTES * (self.iterations - start)

    def summary(self) -> list[str]:
        windows = f", as {self.samples} {self.unit}" * (self.unit != "images")
        return [
            f"Training on {self.images} images with {self.boxes} boxes{windows}, for "
            f"{self.iterations} iterations of {self.batch} {self.unit}.",
            f"An epoch is {_round(self.iterations_per_epoch)} iterations, so that is "
            f"{_round(self.epochs)} epochs in all.",
        ]


def plan_of(data: DataFile, graph: Graph, dataset: Dataset) -> Plan:
    net, last = graph.net, graph.net.schedule.max_batches
    weights_bytes = 4 * graph.stored_floats()
    return Plan(
        images=len(dataset),
        boxes=len(dataset.boxes),
        samples=epoch_size(dataset, net),
        batch=net.batch,
        iterations=last,
        last_every=data.count("savelast", 100),
        numbered_every=data.count("saveweights", 1000 if last < 10000 else 10000),
        weights_bytes=weights_bytes,
        # The weights, their momentum, Adam's second moments and the weights' average.
        state_bytes=weights_bytes * (2 + net.adam + bool(net.ema_alpha)),
        unit="windows" if net.tile else "images",
    )


def with_epochs(graph: Graph, epochs: float, samples: int, kept: Collection[str] = ()) -> Graph:
    """The same schedule, stretched to this length. The keys in `kept` stay as they are."""
    old = graph.net.schedule
    last = max(math.ceil(round(epochs * samples / graph.net.batch, 6)), 1)
    ratio = last / old.max_batches
    scaled: dict[str, Any] = {
        "max_batches": last,
        "burn_in": round(old.burn_in * ratio),
        "steps": tuple(round(step * ratio) for step in old.steps),
        "step": max(round(old.step * ratio), 1),
        "sgdr_cycle": max(round(old.sgdr_cycle * ratio), 1),
    }
    if old.policy in ("exp", "sigmoid"):
        scaled["gamma"] = old.gamma ** (1 / ratio) if old.policy == "exp" else old.gamma / ratio
    schedule = replace(old, **{key: value for key, value in scaled.items() if key not in kept})
    return replace(graph, net=replace(graph.net, schedule=schedule))


def _round(number: float) -> str:
    return f"{number:.0f}" if number >= 100 else f"{number:.3g}"
