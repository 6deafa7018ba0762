"""darknetpy detector valid"""

from argparse import Namespace

from darknetpy.api.validating import write_results
from darknetpy.cli.compute import options


def run(values: Namespace) -> None:
    keywords = {name: getattr(values, name) for name in ("out", "valid", "skip_bad")}
    write_results(values.data, values.cfg, values.weights, **keywords, **options(values))
