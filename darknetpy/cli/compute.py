"""From the flags of a command that runs a network to the API's arguments. No torch until needed."""

from argparse import Namespace
from typing import Any

from darknetpy import progress
from darknetpy.cli.inputs import overrides
from darknetpy.system import machine, usage
from darknetpy.system.hardware import Hardware


def _gpu(values: Namespace) -> int | None:
    gpu: int | None = -1 if values.nogpu else values.gpus[0] if values.gpus else values.i
    if len(values.gpus or ()) > 1 and not values.nogpu:
        progress.notice(f"-gpus: only training uses several GPUs, so this uses GPU {gpu}.")
    return gpu


def options(values: Namespace) -> dict[str, Any]:
    """The keywords that the API's functions share. The process is ours, so malloc is tuned too."""
    usage.keep_freed_memory()
    gpu = _gpu(values)
    return {
        "device": None if gpu is None else "cpu" if gpu < 0 else f"cuda:{gpu}",
        "threads": values.threads or machine.physical_cores(),
        "precision": values.precision,
        "kernels": values.kernels,
        "overrides": overrides(values),
        "verbose": True,
    }


def hardware(values: Namespace) -> Hardware:
    return Hardware(_gpu(values), values.threads, values.precision, values.kernels)
