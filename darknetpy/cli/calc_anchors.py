"""darknetpy detector calc_anchors"""

from argparse import Namespace

from darknetpy.api.anchors import calc_anchors
from darknetpy.cli.calling import call


def run(values: Namespace) -> None:
    call(calc_anchors, values, out=".", plot="anchors.png" if values.show else None)
