"""darknetpy fit"""

from argparse import Namespace

from darknetpy import progress
from darknetpy.api.fitting import fit
from darknetpy.cli.calling import call
from darknetpy.system import shell
from darknetpy.training.interrupts import Interrupted, owning_the_process


def run(values: Namespace) -> int:
    try:
        with owning_the_process():
            call(fit, values)
    except Interrupted as stop:
        command = shell.join(["darknetpy", *values.arguments])
        progress.say(f"Stopped and saved. To go on, run the same command again:\n  {command}")
        return 128 + stop.signal
    return 0
