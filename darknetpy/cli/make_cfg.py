"""darknetpy cfg"""

import sys
from argparse import Namespace

from darknetpy import progress
from darknetpy.api.zoo import make_cfg
from darknetpy.cli.calling import call


def run(values: Namespace) -> None:
    text = call(make_cfg, values)
    if values.out is not None:
        progress.say(f"Wrote {values.out}.")
        return
    with progress.writing_to(sys.stdout):
        print(text, end="", flush=True)
    if progress.on_terminal():
        progress.notice("add -out FILE to save this.")
