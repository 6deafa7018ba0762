"""darknetpy review"""

from argparse import Namespace

from darknetpy.api.reviewing import review
from darknetpy.cli.calling import call
from darknetpy.cli.compute import device


def run(values: Namespace) -> None:
    automatic, show = not values.manual, not values.dont_show
    call(review, values, values.source, automatic=automatic, show=show, device=device(values))
