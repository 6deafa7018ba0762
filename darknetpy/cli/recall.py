"""darknetpy detector recall"""

from argparse import Namespace

from darknetpy.api.validating import print_recall
from darknetpy.cli.calling import call


def run(values: Namespace) -> None:
    call(print_recall, values)
