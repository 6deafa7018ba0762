"""darknetpy detector map"""

import json
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path

from darknetpy import progress
from darknetpy.api.inputs import make_folder
from darknetpy.api.scoring import evaluate
from darknetpy.cli.compute import options
from darknetpy.formats.atomic import write_atomically


def run(values: Namespace) -> None:
    flags = "iou_thresh", "thresh", "points", "coco", "plots", "skip_bad"
    settings = {name: getattr(values, name) for name in flags} | options(values)
    if values.json:
        make_folder(Path(values.json).parent)
    result = evaluate(values.data, values.cfg, values.weights, **settings)
    if values.json:
        write_atomically(Path(values.json), f"{json.dumps(asdict(result), indent=1)}\n".encode())
        progress.say(f"Wrote {values.json}.")
