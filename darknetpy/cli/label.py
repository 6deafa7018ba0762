"""darknetpy label"""

from argparse import Namespace

from darknetpy.api.labelling import label
from darknetpy.cli.calling import call


def run(values: Namespace) -> None:
    call(label, values, values.project, values.source)
