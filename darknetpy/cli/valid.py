"""darknetpy detector valid"""

from argparse import Namespace

from darknetpy.api.validating import write_results
from darknetpy.cli.calling import call


def run(values: Namespace) -> None:
    call(write_results, values)
