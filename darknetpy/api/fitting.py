"""darknetpy.fit"""

import math
import os
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from darknetpy import progress
from darknetpy.api.inputs import Overrides, PathLike, as_text, import_of
from darknetpy.errors import UsageError
from darknetpy.fitting.opening import opened
from darknetpy.fitting.results import FitResult, result_of
from darknetpy.fitting.runs import finished_run, next_run
from darknetpy.recipe.options import ModelOptions
from darknetpy.system import shell

if TYPE_CHECKING:
    import torch

MINUTES = 20


def fit(
    source: PathLike,
    out: PathLike | None = None,
    *,
    minutes: float | None = None,
    pretrained: PathLike | None = None,
    random_weights: bool = False,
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
    link: bool = False,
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
    `source` is a project that has a model, it trains that further. If `source` has changed since
    the project was made from it, the project takes in the change.
    """
    began = time.monotonic()
    if minutes is not None and not 0 < minutes < math.inf:
        raise UsageError(f"minutes must be a number above 0, not {minutes!r}.")
    options = ModelOptions(
        model=None if model is None else os.fspath(model),
        width=width,
        height=height,
        tile=tile or None,
        recipe=recipe,
        latency_ms=latency_ms,
        pretrained=None if pretrained is None else os.path.abspath(pretrained),
        keys=as_text(overrides),
        random_weights=random_weights,
    ).checked()
    given = import_of(source, valid, names, format, shapes, seed, skip_bad)
    folder = None if out is None else Path(out)
    with (
        progress.quiet(not verbose),
        opened(given, folder, link and not copy) as (project, is_in_place),
    ):
        if not is_in_place and (finished := finished_run(project)):
            command = shell.join(["darknetpy", "fit", str(project.folder)])
            progress.say(f"This fit has finished already. To train its model further: {command}")
            return result_of(project, finished)
        record = next_run(project, options, is_in_place)
        record.minutes = minutes or record.minutes or MINUTES

        import torch

        from darknetpy.api.compute import backend_for, parse_hardware
        from darknetpy.fitting.run import FitRun

        with (
            torch.inference_mode(False),
            backend_for(parse_hardware(device, threads, precision, kernels), True) as backend,
        ):
            return FitRun(project, record, backend, began, skip_bad).run(seed)
