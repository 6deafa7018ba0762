"""Benchmarks of accuracy on real datasets. The manual has their tables."""

import json
import os
from argparse import ArgumentParser
from pathlib import Path

SOURCES = {
    "aquarium": "datasets/aquarium",
    "circuits": "datasets/circuits",
    "raccoon": "datasets/raccoon",
    "potholes": "datasets/potholes",
    "helmets": "datasets/helmets",
    "bccd": "bccd/obj.data",
}


def parser(description, seeds):
    flags = ArgumentParser(description=description)
    flags.add_argument("--shared", type=Path, default=os.environ.get("DARKNETPY_SHARED"))
    flags.add_argument("--out", type=Path, default=Path("build/benchmarks"))
    flags.add_argument("--seeds", type=int, nargs="*", default=seeds)
    flags.add_argument("--threads", type=int)
    return flags


def remembered(path, measure):
    """Each figure is measured once, so that a long benchmark can be stopped and started again."""
    if not path.is_file():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(measure()))
    return json.loads(path.read_text())
