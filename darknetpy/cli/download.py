"""darknetpy download"""

from argparse import Namespace

from darknetpy import progress
from darknetpy.api.zoo import download


def run(values: Namespace) -> None:
    path = download(values.model, values.detector, values.url, values.out)
    progress.say(f"The weights for {values.model} are in:\n{path}")
