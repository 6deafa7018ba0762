"""darknetpy detector train"""

import shlex
from argparse import Namespace
from dataclasses import fields
from typing import Any

from darknetpy import progress
from darknetpy.api.training import train
from darknetpy.cli.compute import options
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
        progress.say(f"To go on, run:\n  {shlex.join(command)}")
        return 128 + stop.signal
    return 0


def keywords(values: Namespace) -> dict[str, Any]:
    """For `darknetpy.train`: each flag that was given goes to the option that has its name."""
    given = options(values)
    for option in fields(TrainOptions):
        value = getattr(values, OTHER_NAMES.get(option.name, option.name), None)
        if value is not None:
            given[option.name] = value
    if getattr(values, "quiet", False):
        given["verbose"] = "brief"
    return given
