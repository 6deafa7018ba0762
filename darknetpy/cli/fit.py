"""darknetpy fit"""

from argparse import Namespace

from darknetpy import progress
from darknetpy.api.fitting import fit
from darknetpy.cli.compute import options
from darknetpy.system import shell
from darknetpy.training.interrupts import Interrupted, owning_the_process

SAME_NAMES = (
    *("out", "minutes", "pretrained", "random_weights", "model", "width", "height", "recipe"),
    *("valid", "names", "format", "shapes", "link", "copy", "seed", "skip_bad"),
)


def run(values: Namespace) -> int:
    keywords = {name: getattr(values, name) for name in SAME_NAMES}
    try:
        with owning_the_process():
            fit(values.source, latency_ms=values.latency, **keywords, **options(values))
    except Interrupted as stop:
        command = shell.join(["darknetpy", *values.arguments])
        progress.say(f"Stopped and saved. To go on, run the same command again:\n  {command}")
        return 128 + stop.signal
    return 0
