"""Telling a run that has diverged (blown up) from one whose loss is only noisy."""

import math

import torch

from darknetpy.errors import TrainingError
from darknetpy.graph.graph import Graph
from darknetpy.model.network import Network

MOST_BAD_STEPS = 10  # in a row
# No sound run comes near these, and one that blows up passes them within a few steps.
WILD_LOSS = 1e8
WILD_WEIGHT = 1e6
RISE = 10  # times the run's lowest average loss
CURE = (
    "The likely causes are too high a learning_rate or too short a burn_in, or in [yolo] heads, "
    "anchors far from the boxes' sizes or no max_delta. Change one, and add -resume to go on."
)


class DivergedError(TrainingError):
    pass


class DivergenceWatch:
    """A step is bad if its loss is not finite, wild, or exactly 0, as that of dead heads is."""

    def __init__(self, graph: Graph, average_loss: float | None) -> None:
        self.bad_steps = 0  # in a row, up to now
        self._loss = math.nan
        self._average = math.nan
        self._lowest = math.inf if average_loss is None else average_loss
        # A head that saw an object in every cell and anchor would lose about 1 for each.
        shapes = graph.shapes_at(graph.net.width, graph.net.height)
        slots = sum(math.prod(shapes[head.index][1:]) * head.layout.slots for head in graph.heads)
        self._all_wrong = slots / len(graph.heads)

    def observe(self, loss: float, average_loss: float | None) -> None:
        self._loss = loss
        self.bad_steps = 0 if 0 < abs(loss) < WILD_LOSS else self.bad_steps + 1
        if average_loss is not None:
            self._average = average_loss
            self._lowest = min(self._lowest, average_loss)
        if self.bad_steps >= MOST_BAD_STEPS:
            raise DivergedError(self._describe_bad_steps())

    def check_end(self) -> None:
        """One step that is not finite left no trace, so a run may end with it."""
        if self.bad_steps > 1 or (math.isfinite(self._loss) and self._loss >= WILD_LOSS):
            raise DivergedError(self._describe_bad_steps())
        limit = max(RISE * self._lowest, self._all_wrong)
        if self._loss > limit and self._average > limit:
            raise DivergedError(
                f"the average loss has risen from {self._lowest:.3g} to {self._average:.3g}, "
                "which is worse than an untrained net's."
            )

    def _describe_bad_steps(self) -> str:
        if self._loss == 0:
            return f"the loss is stuck at exactly 0, for the last {self.bad_steps} iterations."
        if math.isfinite(self._loss):
            return f"the loss has blown up to {self._loss:.3g}."
        return f"the last {self.bad_steps} iterations were not finite, or had a huge loss."


@torch.no_grad()
def check_weights(network: Network) -> None:
    """A step's loss comes before its update, so it says nothing of the weights that it leaves."""
    largest = torch.stack([part.abs().max() for part in network.parameters()]).max()
    statistics = sum(part.sum() for part in network.buffers())
    if not math.isfinite(largest + statistics):
        raise DivergedError("the weights are not finite.")
    if largest > WILD_WEIGHT:
        raise DivergedError(f"the weights have blown up to {float(largest):.3g}.")
