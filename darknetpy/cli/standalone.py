"""darknetpy standalone"""

from argparse import Namespace

from darknetpy.api.projects import standalone
from darknetpy.cli.calling import call


def run(values: Namespace) -> None:
    call(standalone, values)
