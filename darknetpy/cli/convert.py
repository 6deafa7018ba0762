"""darknetpy convert"""

from argparse import Namespace

from darknetpy.api.converting import convert


def run(values: Namespace) -> None:
    convert(values.model, values.out, threads=values.threads, verbose=True)
