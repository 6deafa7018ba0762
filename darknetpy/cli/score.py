"""darknetpy detector map"""

from argparse import Namespace

from darknetpy.api.scoring import evaluate
from darknetpy.cli.calling import call


def run(values: Namespace) -> None:
    call(evaluate, values)
