"""darknetpy download"""

from argparse import Namespace

from darknetpy import progress
from darknetpy.api.zoo import download
from darknetpy.cli.calling import call


def run(values: Namespace) -> None:
    path = call(download, values)
    progress.say(f"The weights for {values.model} are in:\n{path}")
