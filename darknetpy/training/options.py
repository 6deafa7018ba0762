"""What a user can ask of a run, beside its cfg. No torch, so that a mistake shows at once."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Literal, Self, cast

from darknetpy.errors import UsageError
from darknetpy.training.results import Iteration

if TYPE_CHECKING:
    from darknetpy.loader.custom import Augment

Freeze = int | Literal["backbone"]


@dataclass(frozen=True)
class TrainOptions:
    """Each field is the keyword of `darknetpy.train` that has its name."""

    weights: str | None = None
    finetune: bool = False
    transfer: bool = False
    transfer_cfg: str | None = None
    transfer_names: str | Sequence[str] | None = None  # a file, or the names themselves
    freeze: Freeze = 0
    seed: int | None = None
    clear: bool = False
    resume: bool = False
    epochs: float | None = None
    overrides: Mapping[str, object] | None = None
    map: bool = False
    map_epochs: float = 4
    iou_thresh: float = 0.5
    thresh: float | None = None  # by default the cfg's detect_thresh
    patience: int | None = None  # for early stopping
    backup: str | None = None
    keep: int | None = None
    write_limit_gb: float | None = None
    skip_bad: bool = False
    threads: int | None = None
    cache_gb: float | None = None
    at_once: int | None = None  # subdivisions; by default as many as fit a GPU, and one on a CPU
    cuda_graphs: bool | None = None  # by default, where they suit the run and pass their check
    cudnn_benchmark: bool = False
    augment: "Augment | None" = None
    on_iteration: Callable[[Iteration], object] | None = None
    show_imgs: bool = False
    tensorboard: bool = False
    verbose: bool | Literal["brief"] = False

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> Self:
        """Takes the keywords that are fields, and adds the options that others imply."""
        given = {x.name: keywords[x.name] for x in fields(cls) if x.name in keywords}
        for name, value in given.items():
            if isinstance(value, os.PathLike):
                given[name] = os.fspath(value)
        if given.get("transfer_cfg") is not None or given.get("transfer_names") is not None:
            given["transfer"] = True
        if given.get("patience") or given.get("finetune"):
            given["map"] = True
        return cls(**given)

    def __post_init__(self) -> None:
        _check_numbers(int, 0, seed=self.seed, keep=self.keep)
        _check_numbers(int, 1, patience=self.patience, at_once=self.at_once)
        _check_numbers(float, 0, epochs=self.epochs, map_epochs=self.map_epochs)
        _check_numbers(float, 0, cache_gb=self.cache_gb, write_limit_gb=self.write_limit_gb)
        if self.freeze != "backbone":
            _check_numbers(int, 0, freeze=self.freeze)
        if self.epochs == 0:
            raise UsageError("-epochs must be more than 0.")
        if self.epochs and "max_batches" in self.overridden:
            raise UsageError("-epochs and -set max_batches both set the length. Leave one out.")
        if (self.transfer or self.finetune) and self.weights is None:
            flag = "-finetune" if self.finetune else "-transfer"
            raise UsageError(f"{flag} needs the detector's weights, after the .data and the cfg.")

    @property
    def overridden(self) -> set[str]:
        """The keys of [net] that -set gave."""
        return {key.lower() for key in self.overrides or ()}


def _check_numbers(kind: type[float], least: int, **values: object) -> None:
    wanted = "a whole number" if kind is int else "a number"
    for name, value in values.items():
        if value is None:
            continue
        is_number = isinstance(value, Integral if kind is int else Real)
        if isinstance(value, bool) or not is_number or not least <= cast(float, value) < 2**63:
            other = " or 'backbone'" if name == "freeze" else ""
            raise UsageError(f"{name} must be {wanted} from {least} up{other}, not {value!r}.")
