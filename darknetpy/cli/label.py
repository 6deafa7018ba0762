"""darknetpy label"""

from argparse import Namespace

from darknetpy.api.labelling import label
from darknetpy.cli.compute import options


def run(values: Namespace) -> None:
    settings = {x: getattr(values, x) for x in ("out", "count", "cfg", "weights", "skip_bad")}
    label(values.project, values.source, **settings, **options(values))
