"""The command of the wheel for devices, which has no torch and so runs only exports."""

import sys
from collections.abc import Sequence

from darknetpy import cli, progress


def main(arguments: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if arguments is None else arguments)
    if words in ([], ["-help"], ["--help"], ["-h"]):
        words = ["detect", "-help"]
    try:
        return cli.main(words)
    except ModuleNotFoundError as error:
        progress.error(
            f"that needs the whole of darknetpy, with {error.name}. Here, `detect` runs a model "
            "that `darknetpy export` has written."
        )
        return 2
