"""darknetpy detector train"""

from argparse import Namespace

from darknetpy import progress
from darknetpy.api.training import train
from darknetpy.cli.calling import call
from darknetpy.errors import UsageError
from darknetpy.system import shell
from darknetpy.training.interrupts import Interrupted, owning_the_process


def run(values: Namespace) -> int:
    verbose = "brief" if values.quiet else True
    try:
        with owning_the_process():
            call(train, values, cuda_graphs=_cuda_graphs(values), verbose=verbose)
    except Interrupted as stop:
        command = ["darknetpy", *values.arguments]
        if not values.resume:
            command.append("-resume")
        progress.say(f"To go on, run:\n  {shell.join(command)}")
        return 128 + stop.signal
    return 0


def _cuda_graphs(values: Namespace) -> bool | None:
    turned_on, turned_off = values.cuda_graphs, values.no_cuda_graphs
    if turned_on and turned_off:
        raise UsageError("-cuda_graphs and -no_cuda_graphs disagree. Leave one out.")
    return turned_on if turned_on or turned_off else None
