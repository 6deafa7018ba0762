"""darknetpy detector demo"""

import os
from argparse import Namespace

from darknetpy.cli.detect import detect_in
from darknetpy.cli.inputs import read_data
from darknetpy.formats.paths import existing, tidy
from darknetpy.inference.sources import VideoPath


def run(values: Namespace) -> int:
    return detect_in([_source(values.video, values.c)], values, read_data(values))


def _source(name: str | None, camera: int) -> str | int:
    if name is None or (name.isdecimal() and not os.path.exists(name)):
        return int(name or camera)
    is_as_written = "://" in name or os.path.exists(name)
    return VideoPath(name if is_as_written else existing(tidy(name)) or name)
