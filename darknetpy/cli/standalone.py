"""darknetpy standalone"""

from argparse import Namespace

from darknetpy.api.projects import standalone


def run(values: Namespace) -> None:
    standalone(values.project, dry_run=values.dry_run, verbose=True)
