"""From the flags of a command that runs a network to the API's arguments. No torch until needed."""

from argparse import Namespace
from typing import Any

from darknetpy import progress
from darknetpy.cli.inputs import overrides
from darknetpy.system import machine, usage
from darknetpy.system.hardware import Hardware


def _gpu(values: Namespace) -> int | None:
    gpus = getattr(values, "gpus", None) or [values.i]
    gpu: int | None = -1 if values.nogpu else gpus[0]
    if len(gpus) > 1 and not values.nogpu:
        progress.notice(f"-gpus: only training uses several GPUs, so this uses GPU {gpu}.")
    return gpu


def device(values: Namespace) -> str | None:
    gpu = _gpu(values)
    return None if gpu is None else "cpu" if gpu < 0 else f"cuda:{gpu}"


def options(values: Namespace) -> dict[str, Any]:
    """The keywords that the API's functions share. The process is ours, so malloc is tuned too."""
    usage.keep_freed_memory()
    return {
        "device": device(values),
        "threads": values.threads or machine.physical_cores(),
        "precision": values.precision,
        "kernels": values.kernels,
        "overrides": overrides(values),
        "verbose": True,
    }


def hardware(values: Namespace) -> Hardware:
    return Hardware(_gpu(values), values.threads, values.precision, values.kernels)
