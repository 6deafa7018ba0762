"""darknetpy add"""

from argparse import Namespace

from darknetpy.api.projects import add

FLAGS = ("valid", "names", "format", "shapes", "link", "copy", "seed", "skip_bad", "dry_run")


def run(values: Namespace) -> None:
    add(values.project, values.source, **{x: getattr(values, x) for x in FLAGS}, verbose=True)
