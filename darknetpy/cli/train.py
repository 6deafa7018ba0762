"""darknetpy detector train"""

from argparse import Namespace
from dataclasses import fields
from typing import Any

from darknetpy import progress
from darknetpy.api.training import train
from darknetpy.cli.compute import options
from darknetpy.errors import UsageError
from darknetpy.system import shell
from darknetpy.training.interrupts import Interrupted, owning_the_process
from darknetpy.training.options import TrainOptions

# Keywords, and their flags.
OTHER_NAMES = {"map_epochs": "mAP_epochs", "cache_gb": "cache", "write_limit_gb": "write_limit"}


def run(values: Namespace) -> int:
    try:
        with owning_the_process():
            train(values.data, values.cfg, **keywords(values))
    except Interrupted as stop:
        command = ["darknetpy", *values.arguments]
        if not values.resume:
            command.append("-resume")
        progress.say(f"To go on, run:\n  {shell.join(command)}")
        return 128 + stop.signal
    return 0


def keywords(values: Namespace) -> dict[str, Any]:
    """For `darknetpy.train`: each flag that was given goes to the option that has its name."""
    given = options(values)
    for option in fields(TrainOptions):
        value = getattr(values, OTHER_NAMES.get(option.name, option.name), None)
        if value is not None:
            given[option.name] = value
    given["cuda_graphs"] = _cuda_graphs(values)
    if getattr(values, "quiet", False):
        given["verbose"] = "brief"
    return given


def _cuda_graphs(values: Namespace) -> bool | None:
    turned_on = getattr(values, "cuda_graphs", False)
    turned_off = getattr(values, "no_cuda_graphs", False)
    if turned_on and turned_off:
        raise UsageError("-cuda_graphs and -no_cuda_graphs disagree. Leave one out.")
    return turned_on if turned_on or turned_off else None
