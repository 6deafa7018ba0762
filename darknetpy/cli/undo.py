"""darknetpy undo"""

from argparse import Namespace

from darknetpy.api.projects import undo
from darknetpy.cli.calling import call


def run(values: Namespace) -> None:
    call(undo, values)
