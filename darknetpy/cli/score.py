"""darknetpy detector map"""

import json
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path

from darknetpy import progress
from darknetpy.api.scoring import evaluate
from darknetpy.cli.compute import options
from darknetpy.cli.inputs import output_file
from darknetpy.formats.atomic import write_atomically
from darknetpy.formats.outputs import SCORES


def run(values: Namespace) -> None:
    flags = (
        "valid",
        "split",
        "iou_thresh",
        "thresh",
        "points",
        "coco",
        "plots",
        "report",
        "skip_bad",
    )
    settings = {name: getattr(values, name) for name in flags} | options(values)
    if values.json:
        output_file(values, values.json, SCORES)
    result = evaluate(values.data, values.cfg, values.weights, **settings)
    if values.json:
        write_atomically(Path(values.json), f"{json.dumps(asdict(result), indent=1)}\n".encode())
        progress.aside(f"Wrote {values.json}.")
