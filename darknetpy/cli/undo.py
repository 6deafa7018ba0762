"""darknetpy undo"""

from argparse import Namespace

from darknetpy.api.projects import undo


def run(values: Namespace) -> None:
    undo(values.project, dry_run=values.dry_run, verbose=True)
