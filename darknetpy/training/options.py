"""What a user can ask of a run, beside its cfg."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Literal

from darknetpy.evaluation.precision import Scoring
from darknetpy.loader.custom import Augment
from darknetpy.training.results import Iteration
from darknetpy.training.step import Launching

Freeze = int | Literal["backbone"]
OnIteration = Callable[[Iteration], object]


@dataclass(frozen=True)
class Options:
    weights: str | None = None
    transfer: bool = False
    transfer_cfg: str | None = None
    freeze: Freeze = 0
    seed: int | None = None
    clear: bool = False
    resume: bool = False
    epochs: float | None = None
    overridden: Collection[str] = ()  # the keys that -set gave, which -epochs leaves alone
    map_epochs: float | None = None  # None never scores
    scoring: Scoring = field(default_factory=Scoring)
    patience: int | None = None
    backup: str | None = None
    keep: int | None = None
    skip_bad: bool = False
    threads: int | None = None
    cache_bytes: int | None = None
    launching: Launching = field(default_factory=Launching)
    augment: Augment | None = None
    on_iteration: OnIteration | None = None
    show_imgs: bool = False
    tensorboard: bool = False
    quiet: bool = False
