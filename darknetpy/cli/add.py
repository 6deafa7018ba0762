"""darknetpy add"""

from argparse import Namespace

from darknetpy.api.projects import add
from darknetpy.cli.calling import call


def run(values: Namespace) -> None:
    call(add, values)
