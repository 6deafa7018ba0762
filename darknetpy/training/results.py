"""What a run tells its caller."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Ending = Literal["max_batches", "patience", "on_iteration"]


@dataclass(frozen=True)
class Iteration:
    """One training step. `map` and `valid_loss` are there only if the weights were then scored."""

    number: int  # from 1
    total: int  # max_batches
    epoch: float
    images: int  # in all, so far
    loss: float  # NaN if the step was skipped
    average_loss: float
    rate: float
    images_per_second: float
    map: float | None = None  # from 0 to 1
    valid_loss: float | None = None


# Is shown each step, and answers with the max_batches that the run is to have from then on.
Pace = Callable[[Iteration], int]


@dataclass(frozen=True)
class TrainingResult:
    weights: Path  # the file to use: _best if the run was scored, or else its newest
    iterations: int
    average_loss: float | None
    best_map: float | None  # from 0 to 1
    ended_by: Ending
    starting_map: float | None = None  # of the weights that finetune began with
