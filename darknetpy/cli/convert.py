"""darknetpy convert"""

from argparse import Namespace

from darknetpy.api.converting import convert
from darknetpy.cli.calling import call


def run(values: Namespace) -> None:
    call(convert, values)
