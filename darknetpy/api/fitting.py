"""darknetpy.fit"""

import math
import os
import time
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING

from darknetpy import progress
from darknetpy.api.inputs import Overrides, PathLike, as_text, names_of
from darknetpy.errors import FileError, UsageError
from darknetpy.fitting.opening import opened
from darknetpy.fitting.record import FitRecord
from darknetpy.fitting.results import FitResult, result_of
from darknetpy.importers.importing import Import
from darknetpy.recipe.choices import Wishes
from darknetpy.system import shell
from darknetpy.zoo.starting import check_model

if TYPE_CHECKING:
    import torch

MINUTES = 20


def fit(
    source: PathLike,
    out: PathLike | None = None,
    *,
    minutes: float | None = None,
    pretrained: PathLike | None = None,
    latency_ms: float | None = None,
    model: PathLike | None = None,
    width: int | None = None,
    height: int | None = None,
    tile: bool = False,
    recipe: str = "tuned",
    valid: float | PathLike | None = None,
    names: PathLike | Sequence[str] | None = None,
    format: str | None = None,
    shapes: str | None = None,
    copy: bool = False,
    seed: int | None = None,
    skip_bad: bool = False,
    overrides: Overrides | None = None,
    device: "str | torch.device | None" = None,
    threads: int | None = None,
    precision: str = "auto",
    kernels: str = "auto",
    verbose: bool = False,
) -> FitResult:
    """From a labelled dataset to a model, as `darknetpy fit` does. The keywords are its flags.

    It takes about `minutes`, by default 20. Called again after an interruption, it goes on. If
    `source` is a project that has a model, it trains that further.
    """
    began = time.monotonic()
    wishes = Wishes(
        model=None if model is None else os.fspath(model),
        width=width,
        height=height,
        tile=tile,
        recipe=recipe,
        latency_ms=latency_ms,
        pretrained=None if pretrained is None else os.path.abspath(pretrained),
        keys=as_text(overrides),
    )
    wishes = _checked(wishes, minutes)
    share_or_path = os.fspath(valid) if isinstance(valid, os.PathLike) else valid
    reading = Import(
        os.fspath(source), share_or_path, names_of(names), format, shapes, seed or 0, skip_bad, copy
    )
    with (
        progress.quiet(not verbose),
        opened(reading, None if out is None else Path(out)) as project,
    ):
        folder, record, is_in_place = project
        if record.phase == "finished" and not is_in_place:
            command = shell.join(["darknetpy", "fit", str(folder)])
            progress.say(f"This fit has finished already. To train its model further: {command}")
            return result_of(folder, record)
        record = _to_go_on_with(record, wishes, is_in_place)
        record.minutes = minutes or record.minutes or MINUTES

        import torch

        from darknetpy.api.compute import backend_for, parse_hardware
        from darknetpy.fitting.run import FitRun

        with (
            torch.inference_mode(False),
            backend_for(parse_hardware(device, threads, precision, kernels), True) as backend,
        ):
            return FitRun(folder, record, backend, began, skip_bad).run(wishes, seed)


def _checked(wishes: Wishes, minutes: float | None) -> Wishes:
    """The keys that have flags of their own become those, since other choices follow them."""
    keys = dict(wishes.keys)
    sides = wishes.sides
    for key in keys.keys() & {"width", "height"}:
        if not keys[key].isdecimal():
            raise UsageError(f"{key} must be a whole number, not {keys[key]!r}.")
        sides[key] = int(keys.pop(key))
    tile = wishes.tile or (keys.get("tile") == "1" and bool(keys.pop("tile")))
    wishes = replace(
        wishes, width=sides.get("width"), height=sides.get("height"), tile=tile, keys=keys
    )
    for name, value in ("minutes", minutes), ("latency_ms", wishes.latency_ms):
        if value is not None and not 0 < value < math.inf:
            raise UsageError(f"{name} must be a number above 0, not {value!r}.")
    if wishes.recipe not in ("tuned", "darknet"):
        raise UsageError(f"recipe must be tuned or darknet, not {wishes.recipe!r}.")
    check_model(wishes.model or "yolo-fastest", wishes.sides)
    if wishes.pretrained and not os.path.isdir(wishes.pretrained):
        problem = "there is no such folder. -pretrained names a folder that holds weights."
        raise FileError(wishes.pretrained, problem)
    return wishes


def _to_go_on_with(record: FitRecord, wishes: Wishes, is_in_place: bool) -> FitRecord:
    """An unfinished run goes on, unless it is now asked for something else."""
    if record.phase == "finished":
        return FitRecord("imported", record.imported)
    is_same = asdict(wishes) == record.wishes or (is_in_place and wishes == Wishes())
    if record.phase == "imported" or is_same:
        return record
    progress.notice("the flags differ from the unfinished run's, so this one starts afresh.")
    return FitRecord("imported", record.imported, record.wishes, record.minutes)
