"""darknetpy detector recall"""

from argparse import Namespace

from darknetpy.api.validating import print_recall
from darknetpy.cli.compute import options


def run(values: Namespace) -> None:
    keywords = {name: getattr(values, name) for name in ("valid", "skip_bad")}
    print_recall(values.data, values.cfg, values.weights, **keywords, **options(values))
